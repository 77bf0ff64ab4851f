// Reading another party's documents: what is fetched again, and what is not.

import { setMaxListeners } from "node:events";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { isWalkedBy } from "../../../src/agent/profile/conduct.js";
import { Counterparties } from "../../../src/agent/profile/counterparties.js";
import { randomHex, toBase64, toUtf8 } from "../../../src/core/base/encoding.js";
import { sha256Hex } from "../../../src/core/base/platform.js";
import { guardedDialler } from "../../../src/net/dialler.js";
import { KeyHost } from "../../../src/sandbox/key-host.js";
import { newAgent } from "../../../src/sandbox/samples.js";
import { until } from "../../support/waiting.js";

let host;
beforeAll(async () => {
  host = await KeyHost.start();
});
afterAll(() => host.close());

const { signal } = new AbortController();
setMaxListeners(0, signal);
const newKey = () => newAgent("any.example").signer;

function reader() {
  const connectTo = [{ pattern: "*.example", host: "127.0.0.1", port: host.port }];
  const dialler = guardedDialler({ connectTo, ca: host.certificate, resolve: async () => [] });
  onTestFinished(dialler.close);
  return new Counterparties(dialler, signal);
}

/** A party on a static host. `present` changes its conduct record and card, and gives the card's hash. */
function staticParty() {
  const domain = `s${randomHex(4)}.example`;
  const party = {
    domain,
    key: newKey().publicKey,
    asked: [],
    sockets: new Set(),
    files: new Map(),
    held: undefined,
  };
  host.routes.set(domain, async ({ url, socket }, response) => {
    const name = url.replace("/.well-known/", "");
    const body =
      name === "key" ? JSON.stringify({ public_key_ed25519_b64: party.key }) : party.files.get(name);
    party.asked.push(name);
    party.sockets.add(socket);
    await party.held;
    response.writeHead(body ? 200 : 404).end(body);
  });
  const present = (conduct, declared = {}, key_url = `https://${domain}/.well-known/key`) => {
    const conduct_record = {
      url: "https://ratings.example/1",
      sha256: sha256Hex(conduct),
      measured_by_domain: "ratings.example",
      ...declared,
    };
    const params = { key_url, conduct_record, recorders: [] };
    const card = JSON.stringify({
      capabilities: { extensions: [{ uri: "urn:chirograph:agreement:v1", params }] },
    });
    party.files.set("agent-card.json", card).set("conduct-record", conduct);
    return sha256Hex(card);
  };
  return Object.assign(party, { present, card: present("First.") });
}

test("a pinned hash saves every download but the key's, which reuses a connection", async () => {
  const [others, party] = [reader(), staticParty()];
  await others.profile(party.domain, signal);
  party.key = newKey().publicKey;
  for (const _ of [1, 2, 3, 4])
    expect((await others.profile(party.domain, signal, party.card)).publicKey).toBe(party.key);
  expect(party.asked.slice(3)).toEqual(Array(4).fill("key"));
  expect(party.sockets.size).toBeLessThanOrEqual(2);
});

test("simultaneous readers share a download, but never one that began before they asked", async () => {
  const [others, party] = [reader(), staticParty()];
  await others.profile(party.domain, signal);
  const read = async () => (await others.profile(party.domain, signal, party.card)).publicKey;
  let release;
  party.held = new Promise((resolve) => {
    release = resolve;
  });
  const [withdrawn, early] = [party.key, read()];
  await until(() => party.asked.length === 4);
  party.key = newKey().publicKey;
  const late = Array.from({ length: 50 }, read);
  release();
  expect([await early, await Promise.all(late), party.asked.length]).toEqual([
    withdrawn,
    Array(50).fill(party.key),
    5,
  ]);
});

test("an earlier card is taken only while its domain serves it under its hash", async () => {
  const party = staticParty();
  const earlier = new Map(party.files);
  const current = party.present("Second.");
  expect((await reader().profile(party.domain, signal, party.card)).card.sha256).toBe(current);
  for (const [name, body] of earlier) party.files.set(`${name}?card=${party.card}`, body);
  const { card, conduct } = await reader().profile(party.domain, signal, party.card);
  expect([card.sha256, conduct.sha256]).toEqual([party.card, sha256Hex("First.")]);
});

test("a card never leads off its domain", async () => {
  const party = staticParty();
  party.present("First.", {}, `https://${party.domain}.elsewhere.example/key`);
  await expect(reader().profile(party.domain, signal)).rejects.toThrow("not an https URL on that domain");
  expect(host.requests.has(`${party.domain}.elsewhere.example`)).toBe(false);
});

const conductOf = async ({ domain }, others = reader()) =>
  others.conduct(await others.profile(domain, signal), "own.example", signal);

test("a conduct record that is no walk stays bytes, which its measurer may or may not serve", async () => {
  const [others, party] = [reader(), staticParty()];
  expect(await conductOf(party, others)).toEqual({
    text: "First.",
    sha256: sha256Hex("First."),
    url: "https://ratings.example/1",
    measured_by_domain: "ratings.example",
    self_measured: false,
    measurer_serves_same_bytes: false,
    why: "The measurer's host answered 404.",
  });
  for (const [document, isSame] of [
    ["First.", true],
    [{ record: { record_canonical: "First." } }, true],
    ["Other.", false],
  ]) {
    host.publish("https://ratings.example/1", document);
    expect((await conductOf(party, others)).measurer_serves_same_bytes).toBe(isSame);
  }
});

test("a walk counts for a measurer only if its own key signed it, for this party's domain and key", async () => {
  const [measurer, forger] = [newKey(), newKey()];
  const stored = `https://walks.example/agreement/${"a".repeat(63)}%61/pinned/${"b".repeat(63)}%62`;
  host.publish("https://walks.example/key", { public_key_ed25519_b64: measurer.publicKey });
  host.publish(stored, { public_key_ed25519_b64: forger.publicKey });
  const presenting = async ({
    signer = measurer,
    key_url = "https://walks.example/key",
    key,
    base,
    signed,
  } = {}) => {
    const party = staticParty();
    const walk = JSON.stringify({
      schema: "jidec-path-v1",
      purpose: "chirograph-party-walk-v1: https://any.example",
      walked_at: "2026-10-01T09:30:00Z",
      base: base ?? `https://${party.domain}`,
      witness: { name: "A measurer", key_url },
      agreement_key: {
        url: `https://${party.domain}/key`,
        public_key_ed25519_b64: key ?? party.key,
        first_seen: "2026-09-01T00:00:00Z",
      },
    });
    const signature_ed25519_b64 = toBase64(signer.sign(toUtf8(signed ?? walk)));
    party.present(walk, { signature_ed25519_b64, public_key_ed25519_b64: signer.publicKey });
    return conductOf(party);
  };

  const genuine = await presenting();
  expect([isWalkedBy(genuine, ["walks.example"]), isWalkedBy(genuine, ["ratings.example"])]).toEqual([
    true,
    false,
  ]);
  expect(genuine.walk.in_words).toContain("Its signature holds, under the measurer's own key.");
  const selfWalked = { ...genuine, walk: { ...genuine.walk, subject: "walks.example" } };
  expect(isWalkedBy(selfWalked, ["walks.example"])).toBe(false);
  const faults = [
    { signer: forger },
    { signer: forger, key_url: stored },
    { signed: "Other bytes." },
    { key: forger.publicKey },
    { base: "https://other.example" },
  ];
  for (const fault of faults)
    expect(isWalkedBy(await presenting(fault), ["walks.example"]), JSON.stringify(fault)).toBe(false);

  host.down.add("walks.example");
  const unchecked = await presenting();
  expect(unchecked.walk.in_words.join(" ")).toContain("was not checked");
  expect(() => isWalkedBy(unchecked, ["walks.example"])).toThrow("Could not fetch the key of the measurer");
});
