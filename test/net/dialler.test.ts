import { once } from "node:events";
import { createServer } from "node:net";
import { brotliCompressSync, deflateSync, gzipSync } from "node:zlib";
import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { Connections, proxyFor } from "../../src/net/connections.js";
import { guardedDialler, guardedResolver, isPublicAddress } from "../../src/net/dialler.js";
import { keyFetcher } from "../../src/net/key-fetcher.js";
import { download, request } from "../../src/net/request.js";
import { withoutPasswords } from "../../src/net/urls.js";
import { KeyHost } from "../../src/sandbox/key-host.js";
import { run } from "../support/command.js";
import { ROOT } from "../support/examples.js";
import { serverForTest, silentServerForTest } from "../support/loopback.js";
import { proxyForTest } from "../support/proxy.js";
import { until } from "../support/waiting.js";

const URL_ASKED = "https://party.example/document";
let host;
const diallerTo = (port) =>
  guardedDialler({
    connectTo: port ? [{ pattern: "*.example", host: "127.0.0.1", port: String(port) }] : [],
    resolve: async () => [],
    ca: host.certificate,
  });
const textIn = ({ body }) => Buffer.from(body).toString();
const answeredWith = async (handler, options = {}) => {
  host.routes.set(URL_ASKED, handler);
  return diallerTo(host.port).request(URL_ASKED, { limit: 1000, ...options });
};
const encoded = (encoding, bytes) => (_, response) =>
  response.setHeader("content-encoding", encoding).end(bytes);

beforeAll(async () => {
  host = await KeyHost.start();
});
afterEach(() => vi.unstubAllEnvs());
afterAll(() => host.close());

describe("the body", () => {
  test.each([
    ["gzip", gzipSync],
    ["GZIP", gzipSync],
    ["br", brotliCompressSync],
    ["deflate", deflateSync],
  ])("in %s is decompressed up to the limit, and no further", async (encoding, compress) => {
    const text = "a".repeat(1000);
    expect(textIn(await answeredWith(encoded(encoding, compress(text))))).toBe(text);
    await expect(answeredWith(encoded(encoding, compress(`${text}a`)))).rejects.toThrow("over 1,000 bytes");
    await expect(answeredWith(encoded(encoding, compress(text).subarray(0, 6)))).rejects.toThrow(
      "cannot be decompressed",
    );
  });

  test("in an unknown encoding is refused by name", async () => {
    await expect(answeredWith(encoded("zstd", "x"))).rejects.toThrow('unknown Content-Encoding, "zstd"');
  });

  test("of a long error page gives way to its status, and a long web page is called one", async () => {
    const page = (status) => (_, response) =>
      response.writeHead(status, { "content-type": "text/html" }).end("x".repeat(2000));
    expect((await answeredWith(page(404))).status).toBe(404);
    await expect(answeredWith(page(200))).rejects.toThrow("a web page of over 1,000 bytes");
  });

  test("is not waited for with a limit of 0, and is never taken when cut short", async () => {
    expect((await answeredWith((_, response) => response.write("x"), { limit: 0 })).status).toBe(200);
    const cut = (request, response) =>
      response.setHeader("content-length", 9).write("x", () => request.socket.destroy());
    await expect(answeredWith(cut)).rejects.toThrow("cut short");
  });
});

describe("aborting closes the socket", () => {
  const abortOnce = async (spokenTo, call) => {
    const controller = new AbortController();
    const outcome = call(controller.signal).catch((error) => error);
    const socket = await spokenTo;
    const closed = new Promise((resolve) => socket.once("close", resolve));
    controller.abort(new Error("enough"));
    expect((await outcome).message).toBe("enough");
    await closed;
  };
  const patient = (signal) => ({ limit: 1000, seconds: 3600, signal });

  test("during the TLS handshake", async () => {
    const { port, spokenTo } = await silentServerForTest();
    await abortOnce(spokenTo, (signal) => diallerTo(port).request(URL_ASKED, patient(signal)));
  });

  test("while a proxy is silent", async () => {
    const { port, spokenTo } = await silentServerForTest();
    vi.stubEnv("HTTPS_PROXY", `127.0.0.1:${port}`);
    await abortOnce(spokenTo, (signal) => diallerTo().request(URL_ASKED, patient(signal)));
  });

  test("before the answer, and in the middle of it", async () => {
    const { port, spokenTo } = await silentServerForTest();
    await abortOnce(spokenTo, (signal) => download(`http://127.0.0.1:${port}`, patient(signal)));
    const halfAnswered = new Promise((resolve) =>
      host.routes.set(URL_ASKED, ({ socket }, response) => response.write("{", () => resolve(socket))),
    );
    await abortOnce(halfAnswered, (signal) => diallerTo(host.port).request(URL_ASKED, patient(signal)));
  });
});

test.each([
  ["a name server", async () => guardedDialler({ connectTo: [], resolve: () => new Promise(() => {}) })],
  ["a TLS handshake", async () => diallerTo((await silentServerForTest()).port)],
  ["a body", async () => diallerTo(host.port)],
])("the time limit ends the wait for %s", async (_, dialler) => {
  host.routes.set(URL_ASKED, (_, response) => response.write("{"));
  await expect((await dialler()).request(URL_ASKED, { limit: 10, seconds: 0.1 })).rejects.toThrow(
    "no answer in 0.1 seconds",
  );
});

test("a connection is kept only on request, and one that the server drops is replaced", async () => {
  const sockets = [];
  let dropsNext = false;
  host.routes.set(URL_ASKED, ({ socket }, response) => {
    sockets.push(socket);
    if (dropsNext) socket.destroy();
    else response.end("ok");
    dropsNext = false;
  });
  const dialler = diallerTo(host.port);
  const ask = (keepAlive) => dialler.request(URL_ASKED, { limit: 10, keepAlive });
  for (const keepAlive of [false, false, true, true]) await ask(keepAlive);
  dropsNext = true;
  expect(textIn(await ask(true))).toBe("ok");
  expect(sockets.map((socket) => sockets.indexOf(socket))).toEqual([0, 1, 2, 2, 2, 5]);
  const closed = once(sockets[5], "close");
  dialler.close();
  await closed;
});

test("only so many idle connections are kept, and one that closes makes room", async () => {
  const connections = new Connections({ ca: host.certificate, maxIdle: 2 });
  const route = () => ({ address: { host: "127.0.0.1", port: String(host.port) } });
  const socketOf = async (name) => {
    const url = new URL(`https://${name}.example/`);
    let used;
    host.routes.set(url.href, ({ socket }, response) => {
      used = socket;
      response.end("ok");
    });
    await request(connections, route, url, { limit: 10, keepAlive: true });
    return used;
  };
  const isKept = async (name) => new Set([await socketOf(name), await socketOf(name)]).size === 1;
  expect([await isKept("a"), await isKept("b"), await isKept("c"), await isKept("a")]).toEqual([
    true,
    true,
    false,
    true,
  ]);
  (await socketOf("a")).destroy();
  await until(() => isKept("c"));
  connections.close();
});

test("the fetch-shaped call sends a request whole, and is guarded too", async () => {
  host.routes.set(URL_ASKED, ({ method, headers }, response, body) =>
    encoded("gzip", gzipSync(JSON.stringify([method, headers["a2a-version"], `${body}`])))(null, response),
  );
  const fetch = diallerTo(host.port).fetcher({ limit: 1000 });
  const response = await fetch(URL_ASKED, { method: "POST", headers: { "A2A-Version": "1.0" }, body: "é" });
  expect(await response.json()).toEqual(["POST", "1.0", "é"]);
  await expect(fetch(`https://127.0.0.1:${host.port}/`)).rejects.toThrow("names an address");
  await expect(fetch("http://party.example/")).rejects.toThrow("not an https URL");
});

test("the program's own fetch is left alone", async () => {
  const url = await serverForTest((_, response, body) => response.end(body));
  const script = `const { download } = await import("./dist/src/net/request.js");
    const dispatcher = () => globalThis[Symbol.for("undici.globalDispatcher.1")];
    const before = dispatcher();
    await download(process.argv[1], { limit: 10 });
    console.log(dispatcher() === before);`;
  const args = ["--input-type=module", "-e", script, url];
  // That the process ends also shows that its idle connection did not keep it running.
  expect(await run(process.execPath, args, { cwd: ROOT })).toMatchObject({ stdout: "true\n", status: 0 });
});

describe("a proxy", () => {
  test.each(["HTTPS_PROXY", "https_proxy"])("in %s carries guarded calls, with its login", async (name) => {
    const proxy = await proxyForTest({ "party.example": host.port }, { login: "me:50%/off" });
    host.publish(URL_ASKED, "through");
    vi.stubEnv(name, proxy.url.replace("//", "//me:50%/off@"));
    expect(textIn(await diallerTo().request(URL_ASKED, { limit: 10 }))).toBe("through");
    for (const local of ["localhost", "a.localhost", "127.0.0.1", "[::1]"])
      await expect(diallerTo().request(`https://${local}/`, { limit: 10 })).rejects.toThrow(/public|address/);
    await diallerTo(host.port).request(URL_ASKED, { limit: 10 });
    expect(proxy.asked).toEqual(["CONNECT party.example:443"]);

    vi.stubEnv(name, proxy.url.replace("//", "//me:secret@"));
    await expect(diallerTo().request(URL_ASKED, { limit: 10 })).rejects.toThrow(
      /answered with 407, through the proxy 127\.0\.0\.1:\d+$/,
    );
  });

  test("cannot stand in for the host, whose certificate is still checked", async () => {
    vi.stubEnv("HTTPS_PROXY", (await proxyForTest({ "party.example": host.port })).url);
    await expect(download(URL_ASKED, { limit: 10 })).rejects.toThrow("certificate");
  });

  test.each(["HTTP_PROXY", "http_proxy"])(
    "in %s carries plain calls, unless NO_PROXY names the host",
    async (name) => {
      const url = await serverForTest((request, response) => response.end(request.headers.host));
      const proxy = await proxyForTest({ "log.example": new URL(url).port });
      vi.stubEnv(name, proxy.url);
      vi.stubEnv("no_proxy", "127.0.0.1");
      expect(textIn(await download("http://log.example/a?b", { limit: 100 }))).toBe("log.example");
      await download(url, { limit: 100 });
      expect(proxy.asked).toEqual(["GET http://log.example/a?b"]);
    },
  );

  test.each([
    ["*", "https://a.example", true],
    ["x.test, .Example", "https://a.example.", true],
    ["*.example x.test", "https://a.b.example", true],
    ["a.example", "https://ba.example", false],
    ["a.example:443", "https://a.example", true],
    ["a.example:8443", "https://a.example", false],
    ["10.0.0.0/8", "https://10.1.2.3", true],
    ["10.0.0.0/8,10.0.0.0/99,/", "https://11.1.2.3", false],
    ["2.3", "https://10.1.2.3", false],
    ["::1", "https://[::1]:8080", true],
    ["[::1]:8080", "https://[::1]:8080", true],
  ])("with NO_PROXY=%s, %s is reached directly: %s", (exemptions, url, isDirect) => {
    vi.stubEnv("HTTPS_PROXY", "proxy.example:3128");
    vi.stubEnv("NO_PROXY", exemptions);
    expect(proxyFor(new URL(url))?.url.href).toBe(isDirect ? undefined : "http://proxy.example:3128/");
  });
});

describe("a password in a URL", () => {
  test.each(["hunter2", "a/b", "50%", "1234/x#y?z", "p@ss"])(
    "such as %s is sent, and never shown",
    async (password) => {
      const url = await serverForTest(({ headers, url, socket }, response) =>
        url === "/drop" ? socket.destroy() : response.end(atob(headers.authorization.slice(6))),
      );
      const withLogin = url.replace("//", `//me:${password}@`);
      expect(textIn(await download(withLogin, { limit: 100 }))).toBe(`me:${password}`);
      await expect(download(`${withLogin}/drop`, { limit: 100 })).rejects.toThrow(new RegExp(`^${url}: `));
      expect(withoutPasswords(`Bad: ${withLogin}/x.`)).toBe(`Bad: ${url.replace("//", "//me:***@")}/x.`);
      for (const mistyped of [withLogin.replace("http", "htp"), withLogin.slice("http://".length)])
        await expect(download(mistyped, { limit: 1 })).rejects.toThrow(
          /^(htp:\/\/)?me:\*\*\*@127\S+ is not an http/,
        );
    },
  );

  test("does not follow a redirect to another origin", async () => {
    const other = await serverForTest(({ headers }, response) =>
      response.end(headers.authorization ?? "none"),
    );
    const url = await serverForTest((_, response) => response.writeHead(302, { location: other }).end());
    const options = { limit: 100, redirects: { atMost: 1 } };
    expect(textIn(await download(url.replace("//", "//me:hunter2@"), options))).toBe("none");
  });
});

describe("the address guard", () => {
  // Judged as text only: nothing here is dialled.
  test.each(
    `0.0.0.0 10.1.2.3 100.64.0.1 127.0.0.1 127.255.0.9 169.254.1.1 172.16.0.1 192.0.0.8 192.0.2.1 192.168.1.1 198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255
     :: ::1 ::ffff:127.0.0.1 ::ffff:8.8.8.8 ::10.0.0.1 64:ff9b::a00:1 fc00::1 fe80::1 fec0::1 ff02::1 2001::1 2001:db8::1 2002:a00:1::1 4000::1 nonsense`.split(
      /\s+/,
    ),
  )("%s is not public", (address) => expect(isPublicAddress(address)).toBe(false));

  test("a name is refused if any of its addresses is not public", async () => {
    const check = (...addresses) => guardedResolver(async () => addresses)("party.test");
    const found = ["93.184.216.34", "2606:2800:220:1::1"];
    expect(await check(...found)).toEqual(found);
    await expect(check(...found, "10.0.0.1")).rejects.toThrow("not public");
    await expect(check()).rejects.toThrow("does not resolve");
  });

  test("a connection resolves its name once, and dials what it was given", async () => {
    const { port } = new URL(await serverForTest((_, response) => response.end("here")));
    const resolve = vi.fn(async () => ["127.0.0.1"]);
    const url = new URL(`http://localhost:${port}/`);
    expect(textIn(await request(new Connections(), () => ({ resolve }), url, { limit: 10 }))).toBe("here");
    expect(resolve.mock.calls).toEqual([["localhost"]]);
  });

  test("no connection reaches a loopback server, however it is named", async () => {
    let connections = 0;
    const server = createServer((socket) => {
      connections++;
      socket.destroy();
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    const { port } = server.address();
    onTestFinished(() => void server.close());
    const addresses = {
      "plain.localhost": "127.0.0.1",
      "mapped.localhost": "::ffff:127.0.0.1",
      localhost: "127.0.0.1",
    };
    const connectTo = [{ pattern: "allowed.localhost", host: "127.0.0.1", port: String(port) }];
    const fetchKeys = keyFetcher({ connectTo, resolve: async (host) => [addresses[host]] });

    for (const host of [
      ...Object.keys(addresses),
      "127.0.0.1",
      "0x7f.1",
      "2130706433",
      "127.0.0.1.",
      "[::ffff:127.0.0.1]",
    ]) {
      await expect(fetchKeys("agreement", `https://${host}:${port}/key`)).rejects.toThrow(
        /not public|names an address/,
      );
    }
    expect(connections).toBe(0);
    await expect(fetchKeys("agreement", "https://allowed.localhost/key")).rejects.toThrow();
    expect(connections).toBe(1);
  });
});
