// Recorded exchanges with a real calendar and node: our calls must read them, and the sandbox must answer alike.

import { deepStrictEqual, equal, rejects } from "node:assert/strict";
import { createServer } from "node:http";
import { toHex } from "../../src/core/base/encoding.js";
import { decodeProof, decodeTimestamp, encodeProof } from "../../src/core/ots/codec.js";
import { graft, nodesOf, pendingClaimsOf } from "../../src/core/ots/timestamp.js";
import { headerSource } from "../../src/net/bitcoin.js";
import { collectBranch, submitDigest } from "../../src/net/calendars.js";
import { upgradeBranch } from "../../src/net/upgrade.js";
import { SandboxCalendar } from "../../src/sandbox/calendar.js";
import { SimulatedChain } from "../../src/sandbox/chain.js";
import { serveOnLoopback } from "../../src/sandbox/loopback.js";
import { call } from "../support/http.js";

const bodyIn = ({ body_base64 }) => Buffer.from(body_base64, "base64");

export async function calendarCases(data) {
  const [stamped, pending, confirming, , confirmed, hash, header] = data.json(
    "calendar-real",
    "exchanges.json",
  );
  const [lost, , unknownHeight, wrongPassword] = data.json("calendar-real", "exchanges-errors.json");
  let queue = [];
  const replay = await serveOnLoopback(createServer(), (_, response) => {
    const recorded = queue.shift().response;
    response.writeHead(recorded.status, recorded.headers.flat()).end(bodyIn(recorded));
  });
  const [calendar, chain] = await Promise.all([SandboxCalendar.start(), SimulatedChain.start()]);
  const uri = `http://127.0.0.1:${replay.port}`;
  const headerAt = headerSource({ network: "regtest", rpcUrl: uri });
  const proof = decodeProof(data.bytes("calendar-real", "pending.ots"));
  const claim = { ...pendingClaimsOf(proof.timestamp)[0], uri };
  const replaying = (exchanges, check) => () => {
    queue = [...exchanges];
    return check();
  };

  /** Apart from the id of a transaction. */
  const answersAlike = async ({ response }, url, init) => {
    const { status, text, headers } = await call(url, init);
    const recorded = new Headers(response.headers);
    const summary = (code, body, fields) => [
      code,
      body.replace(/[0-9a-f]{64}/, ""),
      fields.get("cache-control"),
    ];
    deepStrictEqual(
      summary(status, text, headers),
      summary(response.status, `${bodyIn(response)}`, recorded),
    );
  };
  const shapeOf = (timestamp) =>
    nodesOf(timestamp).map(({ message, steps }) => [message.length, steps[0]?.operation.name]);

  const cases = [
    ["a pending commitment", replaying([pending], async () => equal(await collectBranch(claim), "pending"))],
    [
      "one that awaits confirmations",
      replaying([confirming], async () => equal(await collectBranch(claim), "pending")),
    ],
    ["a lost one", replaying([lost], async () => equal(await collectBranch(claim), "lost"))],
    [
      "the upgrade gives the stock client's bytes",
      replaying([confirmed, hash, header], async () => {
        const timestamp = graft(proof.timestamp, (await upgradeBranch(claim, headerAt)).branch);
        equal(
          toHex(encodeProof({ ...proof, timestamp })),
          toHex(data.bytes("calendar-real", "record.json.ots")),
        );
      }),
    ],
    [
      "an unknown height",
      replaying([unknownHeight], () => rejects(headerAt(5000), /Block height out of range/)),
    ],
    ["a wrong password", replaying([wrongPassword], () => rejects(headerAt(111), /user name and password/))],
    [
      "the sandbox's calendar answers alike",
      async () => {
        const digest = bodyIn(stamped.request);
        const promised = await submitDigest(calendar.url, digest);
        deepStrictEqual(shapeOf(promised), shapeOf(decodeTimestamp(bodyIn(stamped.response), digest)));
        const url = `${calendar.url}/timestamp/${toHex(pendingClaimsOf(promised)[0].message)}`;
        await answersAlike(pending, url);
        calendar.awaitConfirmations();
        await answersAlike(confirming, url);
        calendar.forget();
        await answersAlike(lost, url);
      },
    ],
    [
      "the sandbox's node answers alike",
      async () => {
        const asked = { method: "POST", body: bodyIn(unknownHeight.request) };
        await answersAlike(unknownHeight, chain.url, asked);
        chain.rpcLogin = "user:password";
        await answersAlike(wrongPassword, chain.url, asked);
      },
    ],
  ];
  return Object.assign(cases, {
    close: () => Promise.all([replay, calendar, chain].map((server) => server.close())),
  });
}
