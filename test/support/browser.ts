// Real browsers that can reach loopback addresses and nothing else.
import { createServer } from "node:http";
import axe from "axe-core";
import { chromium, firefox } from "playwright-core";
import { afterAll, beforeAll, onTestFinished } from "vitest";
import { serveOnLoopback } from "../../src/sandbox/loopback.js";
import { lacks, requireProgram } from "./programs.js";

export const launchChromium = () =>
  chromium.launch({
    executablePath: requireProgram("chromium"),
    args: [
      "--disable-gpu",
      "--disable-quic",
      "--disable-background-networking",
      "--disable-component-update",
      "--disable-sync",
      "--no-proxy-server",
      "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ],
  });

/** Debian's own Firefox, over WebDriver BiDi. It calls its maker at start, so all but loopback goes to a proxy that refuses. */
async function launchFirefox() {
  const proxy = await serveOnLoopback(createServer(), (_, response) => response.writeHead(403).end());
  const browser = await firefox.launch({
    channel: "moz-firefox",
    executablePath: requireProgram("firefox-esr"),
    firefoxUserPrefs: {
      "network.proxy.type": 1,
      "network.proxy.http": "127.0.0.1",
      "network.proxy.http_port": proxy.port,
      "network.proxy.ssl": "127.0.0.1",
      "network.proxy.ssl_port": proxy.port,
      "network.proxy.failover_direct": false,
      "network.proxy.allow_bypass": false,
      "network.dns.disabled": true,
      "network.trr.mode": 5,
    },
  });
  return browser.on("disconnected", proxy.close);
}

export const BROWSERS = [
  { name: "Chromium", program: "chromium", launch: launchChromium },
  { name: "Firefox", program: "firefox-esr", launch: launchFirefox },
].filter(({ program }) => !lacks(program));

/**
 * Starts a browser for the enclosing suite. Returns a function that opens a page for one test. With `isShared`, the
 * page is loaded afresh in a tab that other tests have used, which takes half the time.
 */
export function browserForSuite(launch) {
  let browser;
  let sharedTab;
  beforeAll(async () => {
    browser = await launch();
  });
  afterAll(() => browser?.close());

  return async function open(url, { isShared, ...options } = {}) {
    if (isShared) sharedTab ??= await browser.newPage(options);
    const page = isShared ? sharedTab : await browser.newPage(options);
    onTestFinished(() => (isShared ? void page.removeAllListeners() : page.close()));
    const [requests, errors] = [[], []];
    page.on("request", (request) => requests.push(request.url()));
    page.on("pageerror", (error) => errors.push(error.message));
    page.on(
      "console",
      (message) => /Content.Security.Policy/.test(message.text()) && errors.push(message.text()),
    );
    const response = await page.goto(url);
    return { page, response, requests, errors, text: () => page.locator("main").innerText() };
  };
}

/** Applies every rule of axe, or only those named. */
export async function accessibilityFaults(page, ...rules) {
  if (!(await page.evaluate("'axe' in window"))) await page.evaluate(axe.source);
  // Describing the nodes that passed takes most of a run.
  const options = { resultTypes: ["violations"], ...(rules.length > 0 && { runOnly: rules }) };
  const violations = await page.evaluate(`axe.run(${JSON.stringify(options)}).then((run) => run.violations)`);
  return violations
    .filter(({ impact }) => ["serious", "critical"].includes(impact))
    .map(({ id, nodes }) => `${id}: ${nodes[0].html}`);
}
