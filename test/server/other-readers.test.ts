// Two independent OpenTimestamps implementations read the proofs that we emit.
import { spawnSync } from "node:child_process";
import { createRequire } from "node:module";
import { beforeAll, expect, test } from "vitest";
import { sha256Hex } from "../../src/core/base/platform.js";
import { run } from "../support/command.js";
import { recordMaker } from "../support/records.js";
import { startWorld } from "../support/world.js";

const { DetachedTimestampFile, Notary } = createRequire(import.meta.url)("opentimestamps");

const PYTHON = "/usr/bin/python3";
const hasPythonReader = spawnSync(PYTHON, ["-c", "import opentimestamps"]).status === 0;
const PYTHON_READER = `
import json, sys
from opentimestamps.core.notary import BitcoinBlockHeaderAttestation
from opentimestamps.core.serialize import BytesDeserializationContext, BytesSerializationContext
from opentimestamps.core.timestamp import DetachedTimestampFile

def read(text):
    proof = DetachedTimestampFile.deserialize(BytesDeserializationContext(bytes.fromhex(text)))
    written = BytesSerializationContext()
    proof.serialize(written)
    blocks = ["%d %s" % (a.height, m.hex()) for m, a in proof.timestamp.all_attestations() if isinstance(a, BitcoinBlockHeaderAttestation)]
    return {"digest": proof.file_digest.hex(), "blocks": sorted(blocks), "hex": written.getbytes().hex()}

json.dump([read(text) for text in json.load(sys.stdin)], sys.stdout)
`;

const expected = [];

/** Of a large batch: both ends, where the tree is ragged, and paths that turn either way at every level between. */
const isSampled = (_, i, { length }) => i < 8 || i >= length - 12 || i % 17 === 0;

// The tree has 1, 2, 3, 255, 256 and 257 entries in turn; then batches have those sizes.
beforeAll(async () => {
  const world = await startWorld({ workers: false });
  const make = recordMaker(world.buyer, world.seller);
  for (const count of [1, 1, 1, 252, 1, 1, 2, 3, 255, 256, 257]) {
    const records = Array.from({ length: count }, make);
    await world.post(records.join("\n"), "/agreements", { "content-type": "application/x-ndjson" });
    const addresses = records.filter(isSampled).map((record) => sha256Hex(record));
    await world.work("seal", "stamp");
    const proofs = (blocks) =>
      Promise.all(
        addresses.map(async (digest) => ({
          digest,
          blocks,
          hex: (await world.get(`/agreement/${digest}.json.ots`)).bytes.toString("hex"),
        })),
      );
    if (count < 4) expected.push(...(await proofs([])));
    world.sandbox.mine();
    await world.hurry();
    await world.work("upgrade");
    const blocks = [...world.sandbox.chain.headers]
      .slice(-2)
      .map(([height, { hex }]) => `${height} ${hex.slice(72, 136)}`);
    expected.push(...(await proofs(blocks)));
  }
  await world.close();
});

test("the opentimestamps package reaches each block's Merkle root, and writes the proof back unchanged", () => {
  const hex = (bytes) => Buffer.from(bytes).toString("hex");
  const read = (text) => {
    const proof = DetachedTimestampFile.deserialize([...Buffer.from(text, "hex")]);
    const blocks = [...proof.timestamp.allAttestations()]
      .filter(([, attestation]) => attestation instanceof Notary.BitcoinBlockHeaderAttestation)
      .map(([message, { height }]) => `${height} ${hex(message)}`);
    return { digest: hex(proof.fileDigest()), blocks: blocks.sort(), hex: hex(proof.serializeToBytes()) };
  };
  expect(expected).toHaveLength(156);
  expect(expected.map((each) => read(each.hex))).toEqual(expected);
});

test.skipIf(!hasPythonReader && !process.env.CI)("so does Debian's python3-opentimestamps", async () => {
  const answer = await run(PYTHON, ["-c", PYTHON_READER], {
    input: JSON.stringify(expected.map(({ hex }) => hex)),
  });
  expect(answer.stderr).toBe("");
  expect(answer.json).toEqual(expected);
});
