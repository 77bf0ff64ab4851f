import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { auditLog } from "../../src/auditor/log-audit.js";
import { describeAudit } from "../../src/cli/commands/audit.js";
import { EXIT } from "../../src/cli/output.js";
import { parseCheckpoint } from "../../src/core/log/checkpoint.js";
import { cosign } from "../../src/core/log/cosignature.js";
import { verifierKeyOf } from "../../src/core/log/signed-note.js";
import { newAgent } from "../../src/sandbox/samples.js";
import { desk, saying } from "../cli/desk.js";
import { serverForTest } from "../support/loopback.js";
import { logFiles, newLogKey } from "../support/static-log.js";
import { folderForTest } from "../support/world.js";

const KEY = newLogKey();
const PAGE = "<!DOCTYPE html><title>Sign in</title>";
const TILE = "tile/0/000.p/2";

/** A file is its content, a status, or a function of the request that gives either. */
async function auditor() {
  const stateFile = join(folderForTest(), "state.json");
  let served = {};
  const url = await serverForTest((request, response) => {
    const file = served[request.url.replace(/^\/log\/|\?.*/g, "")] ?? 404;
    const content = typeof file === "function" ? file(request) : file;
    if (typeof content === "number") response.writeHead(content).end();
    else response.end(content);
  });
  return {
    url,
    state: () => readFileSync(stateFile, "utf8"),
    serve(files) {
      served = files;
    },
    /** The exit status that the command would have, and what it would say. */
    async audit(files, trust = { logKey: KEY.text }, target = url) {
      served = files;
      return auditLog(target, { ...trust, stateFile }).then(
        (audit) => [
          EXIT[audit.result],
          [...describeAudit(audit).filter(Boolean), ...audit.unused_keys.map((key) => `unused ${key}`)].join(
            "\n",
          ),
        ],
        (error) => [error.code === "log_fault" ? 1 : 2, error.message],
      );
    },
  };
}

describe("only what the log signed, or what contradicts it, is evidence", () => {
  test.each([
    ["a web page as the checkpoint", () => ({ checkpoint: PAGE }), 2, "web page in place of a checkpoint"],
    ["an empty checkpoint", () => ({ checkpoint: "" }), 2, "empty body"],
    [
      "a checkpoint with CRLF",
      (log) => ({ checkpoint: log.checkpoint.replaceAll("\n", "\r\n") }),
      2,
      "line feed",
    ],
    [
      "an altered checkpoint",
      (log) => ({ checkpoint: log.checkpoint.replace("\n2\n", "\n1\n") }),
      2,
      "does not verify",
    ],
    ["a web page as long as a tile", () => ({ [TILE]: PAGE.padEnd(64) }), 2, "web page in place of a tile"],
    ["half a tile", (log) => ({ [TILE]: log[TILE].subarray(32) }), 2, "32 bytes in place of a tile"],
    ["a tile with other hashes", (log) => ({ [TILE]: log[TILE].toReversed() }), 1, "does not match"],
    [
      "an unknown key's line first",
      (log) => ({ checkpoint: log.checkpoint.replace("\n\n", `\n\n— w.example ${btoa("x".repeat(76))}\n`) }),
      0,
      "2 entries give",
    ],
  ])("%s", async (_, changesTo, status, words) => {
    const log = await logFiles(KEY, 2);
    expect(await (await auditor()).audit({ ...log, ...changesTo(log) })).toEqual(saying(status, words));
  });

  test("the full tile stands in for a partial one that answers 403 or 404", async () => {
    const { audit } = await auditor();
    const files = { ...(await logFiles(KEY, 256)), checkpoint: (await logFiles(KEY, 2)).checkpoint };
    expect(await audit({ ...files, [TILE]: 403 })).toEqual(saying(0, "2 entries give"));
  });

  test("a password in the URL is sent, and never printed", async () => {
    const { audit, url } = await auditor();
    const checkpoint = ({ headers }) =>
      headers.authorization === `Basic ${btoa("me:se/cret")}` ? PAGE : 401;
    expect(await audit({ key: KEY.text, checkpoint }, {}, url.replace("//", "//me:se/cret@"))).toEqual([
      2,
      `${url}/log/checkpoint sent a web page in place of a checkpoint. That says nothing against the log.`,
    ]);
  });
});

test("an older checkpoint is asked for again past the cache, and a rewritten log leaves the evidence alone", async () => {
  const { audit, state } = await auditor();
  const [older, current, fork] = [
    await logFiles(KEY, 1),
    await logFiles(KEY, 2),
    await logFiles(KEY, 1, "fork"),
  ];
  expect(await audit(await logFiles(KEY, 0))).toEqual(saying(0, "0 entries"));
  expect(await audit(current, {})).toEqual(saying(0, "extends the saved checkpoint of 0"));
  const saved = state();
  const cached = ({ url }) => (url.includes("?") ? current : older).checkpoint;
  expect(await audit({ ...current, checkpoint: cached })).toEqual(saying(0, "2 entries give"));
  expect(await audit({ ...current, ...older })).toEqual(saying(1, /shrank.* is a prefix.*cache/));
  expect(await audit({ ...current, ...fork })).toEqual(saying(1, /shrank.* not a prefix.*two histories/));
  expect(await audit(older)).toEqual(saying(1, /shrank.*could not be checked/));
  expect(await audit(await logFiles(KEY, 3, "fork"))).toEqual(saying(1, "rewritten"));
  expect(state()).toBe(saved);
});

test("a new key is never followed by itself, and with both keys the history must still agree", async () => {
  const { audit, state } = await auditor();
  const next = newLogKey();
  const both = { logKey: [`${KEY.text}@100`, next.text] };
  await audit(await logFiles(KEY, 2));
  const [saved, rotated] = [state(), await logFiles(next, 3)];
  const [status, said] = await audit(rotated, {});
  expect([status, said, said]).toEqual([
    2,
    expect.stringContaining(next.text),
    expect.stringContaining("Confirm"),
  ]);
  expect(await audit(await logFiles(KEY, 3), both)).toEqual(saying(2, "only up to block 100"));
  expect(await audit(await logFiles(next, 3, "fork"), both)).toEqual(saying(1, "rewritten"));
  expect(await audit(rotated, { logKey: newLogKey("other.example").text })).toEqual(saying(2, "another log"));
  expect(state()).toBe(saved);
  expect(await audit(rotated, both)).toEqual(saying(0, "key has changed"));
  expect(await audit(rotated, {})).toEqual(saying(0, "extends the saved checkpoint of 3"));
  expect(await audit(rotated, both)).toEqual(saying(0, "unused records.example"));
});

test("a policy passes only a log that its quorum has cosigned", async () => {
  const { audit } = await auditor();
  const [ann, bob] = ["ann", "bob"].map((name) => {
    const { signer } = newAgent(`${name}.example`);
    return { signer, key: verifierKeyOf("witness", `${name}.example`, signer.publicKey) };
  });
  let policy = `log ${KEY.text}\nwitness ann ${ann.key.text}\nwitness bob ${bob.key.text}\ngroup both all ann bob\nquorum both\n`;
  const cosigned = async ({ checkpoint }, ...witnesses) => {
    const { body } = parseCheckpoint(checkpoint);
    const lines = witnesses.map(({ key, signer }) =>
      cosign(body, key, signer, new Date("2026-10-01T09:30:00Z")),
    );
    return checkpoint + (await Promise.all(lines)).join("");
  };
  const [older, log, fork] = [await logFiles(KEY, 2), await logFiles(KEY, 3), await logFiles(KEY, 2, "fork")];
  const auditWith = (changes) => audit({ ...log, ...changes }, { policy });

  expect(await auditWith({ checkpoint: await cosigned(log, ann, ann) })).toEqual(
    saying(2, "not met: 1 witness cosigned"),
  );
  expect(await auditWith({ checkpoint: await cosigned(log, ann, { ...bob, signer: ann.signer }) })).toEqual(
    saying(1, "witness bob"),
  );
  expect(await auditWith({ witnessed: await cosigned(fork, ann, bob) })).toEqual(saying(1, "rewritten"));
  expect(await auditWith({ witnessed: await cosigned(older, ann, bob) })).toEqual(
    saying(0, /of 2 entries meets.*bob at 2026-10-01T09:30:00Z\nNot checked: .* after the first 2/s),
  );
  expect(await auditWith({ checkpoint: await cosigned(log, bob, ann) })).toEqual(
    saying(0, /of 3 entries meets.*Z$/s),
  );
  policy = "quorum nobody\n";
  expect(await auditWith({})).toEqual(saying(2, "policy: Line 1"));
});

test("the command exits 0 for a sound log, 1 for a rewritten one, and 2 for a mistake in a flag", async () => {
  const { serve, url } = await auditor();
  const at = desk({}, { "mine.txt": "quorum nobody\n" });
  const run = (...flags) => at.run(["audit", url, "--state", "state.json", "--json", ...flags]);
  serve(await logFiles(KEY, 2));
  expect(await run("--log-key", KEY.text)).toMatchObject({
    status: 0,
    json: { size: 2, key_source: "given" },
  });
  serve(await logFiles(KEY, 3, "fork"));
  expect(await run()).toMatchObject({ status: 1, json: { error: "does_not_hold" } });
  expect(await run("--policy", "mine.txt")).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("mine.txt: Line 1"),
  });
});
