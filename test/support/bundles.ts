// Bundles made without a service, by a log that a test controls. The chain is simulated.

import { randomBytes } from "node:crypto";
import { fromHex, toBase64 } from "../../src/core/base/encoding.js";
import { readJson } from "../../src/core/base/json.js";
import { sha256, sha256Hex } from "../../src/core/base/platform.js";
import { logKeyOf, parseCheckpoint, signCheckpoint, stampedDigest } from "../../src/core/log/checkpoint.js";
import { cosign } from "../../src/core/log/cosignature.js";
import { recordProof } from "../../src/core/log/record-proof.js";
import { verifierKeyOf } from "../../src/core/log/signed-note.js";
import { Frontier, leafHash, proveInclusion } from "../../src/core/log/tree.js";
import { encodeTimestamp } from "../../src/core/ots/codec.js";
import { bitcoinClaimsOf } from "../../src/core/ots/timestamp.js";
import { readDraft } from "../../src/core/records/agreement/read-draft.js";
import { entryOf, writeFilingNote } from "../../src/core/records/filing-note.js";
import { VERIFIER_VERSION } from "../../src/core/records/format.js";
import { formatOfFile } from "../../src/core/records/kinds.js";
import { signStatement } from "../../src/core/records/statement/statement.js";
import { SimulatedChain } from "../../src/sandbox/chain.js";
import { newAgent, sampleAgreement } from "../../src/sandbox/samples.js";
import { auditOf } from "../../src/verify/audit.js";
import { requireTrust } from "../../src/verify/trust.js";
import { examine } from "../../src/verify/verify.js";

const newSigner = () => newAgent("any.example").signer;

export function newWitness(name) {
  const signer = newSigner();
  return { name, signer, key: verifierKeyOf("witness", `${name}.example`, signer.publicKey) };
}

export async function cosigned(checkpoint, witnesses, time = new Date("2026-10-01T09:30:00Z")) {
  const { body } = parseCheckpoint(checkpoint);
  return (
    checkpoint +
    (await Promise.all(witnesses.map(({ key, signer }) => cosign(body, key, signer, time)))).join("")
  );
}

/** `publishers` are the agents and merchants whose keys the log says that it saw. */
export function testLog(
  publishers,
  {
    signer = newSigner(),
    chain = new SimulatedChain(),
    rules = VERIFIER_VERSION,
    now = () => new Date(),
  } = {},
) {
  const key = logKeyOf("records.example/log", signer.publicKey);
  const tree = new Frontier();
  const levels = Array.from({ length: 32 }, () => []);
  const nodes = async (positions) => positions.map(({ level, index }) => levels[level][index]);
  const pathTo = async (index) => (await proveInclusion(index, tree.size, nodes)).map(toBase64);
  const checkpoint = () => signCheckpoint(tree, key, signer);

  function append(text) {
    const reading = readJson(text);
    const { facts } = formatOfFile(reading).read(reading, {});
    const filedAt = now().toISOString();
    const keys = facts.publishers.map(({ keyUrl }) => {
      const publisher = publishers.find((each) => each.keyUrl === keyUrl);
      return {
        url: keyUrl,
        kid: publisher.keys?.keys[0].kid,
        public_key: publisher.signer.publicKey,
        seen_at: filedAt,
      };
    });
    const salt = randomBytes(16).toString("hex");
    const note = writeFilingNote({
      kind: facts.kind,
      sha256: facts.address,
      filed_at: filedAt,
      rules,
      keys,
      salt,
    });
    const hashes = { recordHash: fromHex(facts.address), noteHash: sha256(Buffer.from(note)) };
    const leaf = leafHash(entryOf(hashes.recordHash, hashes.noteHash));
    for (const [level, hash] of [leaf, ...tree.append(leaf)].entries()) levels[level].push(hash);
    return { record: Buffer.from(facts.record).toString(), note, hashes, index: tree.size - 1 };
  }

  return {
    signer,
    chain,
    logKey: key.text,
    blockOf: ({ bitcoin: { height } }) => ({ height, hash: chain.headers.get(height).hash }),
    /** What an auditor brings: this log's key, and every block so far. */
    trust: () => ({
      logKey: key.text,
      block: [...chain.headers].map(([height, { hash }]) => ({ height, hash })),
    }),

    /** Files the records as one batch, in a block of its own, and gives their bundles as objects. */
    async anchor(...texts) {
      const filed = texts.map(append);
      const signed = await checkpoint();
      const [path] = chain.mine([stampedDigest(parseCheckpoint(signed))]);
      const height = bitcoinClaimsOf(path)[0].height;
      const batch = { size: tree.size, checkpointHash: sha256(Buffer.from(signed)) };
      return Promise.all(
        filed.map(async ({ record, note, hashes, index }) => {
          const inclusion = await proveInclusion(index, tree.size, nodes);
          return {
            schema: "chirograph-bundle-v1",
            record,
            note,
            log: { index, checkpoint: signed, inclusion: inclusion.map(toBase64), key: key.text },
            ots: toBase64(recordProof({ ...hashes, ...batch, index, inclusion }, encodeTimestamp(path))),
            bitcoin: { network: "regtest", height, header: chain.headers.get(height).hex },
          };
        }),
      );
    },

    /** The bundle, with the log's newest checkpoint as these witnesses cosign it. */
    witnessed: async (bundle, witnesses) => ({
      ...bundle,
      witnessed: {
        checkpoint: await cosigned(await checkpoint(), witnesses),
        inclusion: await pathTo(bundle.log.index),
      },
    }),
  };
}

export const offerBy = ({ domain }, file_by = "2099-01-01T00:00:00Z") => ({ file_by, opened_by: domain });

/** An agreement, to which amendments and statements can be added, each in a block of its own. */
export async function testDeal(log, payer, payee) {
  const bundles = [];
  let agreement;
  let last;
  const file = async (text) => void bundles.push(...(await log.anchor(text)));
  async function agree(changes) {
    const text = await sampleAgreement(payer, payee, { offer: offerBy(payer), ...changes });
    agreement = readDraft(text).signing_sha256;
    last = new Map([payer, payee].map((party) => [party, { stated: null, read: null }]));
    await file(text);
  }
  await agree();
  return {
    bundles,
    amend: (changes) => agree({ amends: agreement, ...changes }),
    async state(party, type, { isUnread, ...said } = {}) {
      const [own, other] = [last.get(party), last.get(party === payer ? payee : payer)];
      const place = { agreement, previous: own.stated, seen: other.read };
      const text = await signStatement(
        { ...place, by: { domain: party.domain }, type, ...said },
        party.signer,
      );
      own.stated = sha256Hex(text);
      if (!isUnread) own.read = own.stated;
      await file(text);
    },
  };
}

/** An audit with no disk. A file that is an object is written as JSON. */
export async function auditedBy(options, files) {
  const trust = { ...requireTrust(options), isShared: true };
  const verified = Object.entries(files).map(async ([file, content]) => ({
    file,
    ...(await examine(typeof content === "string" ? content : JSON.stringify(content), trust)),
  }));
  return auditOf(await Promise.all(verified), [], trust);
}
