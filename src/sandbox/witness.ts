// A simulated witness. It keeps the rules of C2SP tlog-witness, but lets any log enrol, and can misbehave.

import { createServer } from "node:http";
import { ml_dsa44 } from "@noble/post-quantum/ml-dsa.js";
import type { Signer } from "../core/base/ed25519.js";
import { sameBytes, toBase64, tryBase64 } from "../core/base/encoding.js";
import { generatePrivateKey, signerFromPem } from "../core/base/private-key.js";
import { type Checkpoint, isSignedBy, type LogKey, parseCheckpoint } from "../core/log/checkpoint.js";
import { cosign } from "../core/log/cosignature.js";
import { type Algorithm, type VerifierKey, verifierKeyOf } from "../core/log/signed-note.js";
import { checkConsistency, EMPTY_ROOT, type TreeHead } from "../core/log/tree.js";
import { serveOnLoopback } from "./loopback.js";

type WitnessFault = "hang" | "fail" | "forge" | "claim_more";

type Answer = [status: number, body?: string];

export function newMlDsaSigner(): Signer {
  const { publicKey, secretKey } = ml_dsa44.keygen();
  return { publicKey: toBase64(publicKey), sign: (message) => ml_dsa44.sign(message, secretKey) };
}

class SandboxWitness {
  url = "";
  fault: WitnessFault | undefined;
  /** If set, only these keys are enrolled. Otherwise any checkpoint is taken to come from its log. */
  logKeys: LogKey[] | undefined;
  /** Awaited before each request is judged, so that a test can make the witness slow. */
  beforeAnswer: (() => Promise<void>) | undefined;
  /** The last tree that it cosigned for each origin. */
  readonly seen = new Map<string, TreeHead>();
  close = async () => {};

  private constructor(
    readonly key: VerifierKey,
    private readonly signer: Signer,
  ) {}

  static async start(number: number, algorithm: Algorithm = "Ed25519"): Promise<SandboxWitness> {
    const signer = algorithm === "Ed25519" ? signerFromPem(generatePrivateKey()) : newMlDsaSigner();
    // The name stands in every report, so it says that the witness is simulated.
    const key = verifierKeyOf("witness", `simulated-witness-${number}.example`, signer.publicKey, algorithm);
    const witness = new SandboxWitness(key, signer);
    const server = await serveOnLoopback(createServer(), async ({ method, url }, response, body) => {
      if (witness.fault === "hang") return;
      const isKnownCall = method === "POST" && url === "/add-checkpoint";
      const [status, text] = isKnownCall
        ? await witness.#answer(body.toString()).catch((): Answer => [400])
        : [404];
      response.writeHead(status, {
        "content-type": status === 409 ? "text/x.tlog.size" : "text/plain; charset=utf-8",
      });
      response.end(text);
    });
    return Object.assign(witness, server);
  }

  async #answer(request: string): Promise<Answer> {
    await this.beforeAnswer?.();
    if (this.fault === "fail") return [500];
    const [, old, hashes = "", note = ""] = /^old (\d+)\n((?:[^\n]+\n)*)\n(.*)$/s.exec(request) ?? [];
    const checkpoint = parseCheckpoint(note);
    if (Number(old) > checkpoint.size) return [400];
    if (!(await this.#isEnrolled(checkpoint))) return [403];
    if (this.fault === "claim_more") return [409, `${checkpoint.size + 1000}\n`];

    const last = this.seen.get(checkpoint.origin) ?? { size: 0, root: EMPTY_ROOT };
    if (Number(old) !== last.size) return [409, `${last.size}\n`];
    const proof = hashes
      .split("\n")
      .slice(0, -1)
      .map((hash) => tryBase64(hash) ?? new Uint8Array());
    if (!extendsTree(checkpoint, last, proof)) return [422];
    this.seen.set(checkpoint.origin, checkpoint);
    const body = this.fault === "forge" ? `forged.${checkpoint.body}` : checkpoint.body;
    return [200, await cosign(body, this.key, this.signer, new Date())];
  }

  async #isEnrolled(checkpoint: Checkpoint): Promise<boolean> {
    if (!this.logKeys) return true;
    return (await Promise.all(this.logKeys.map((key) => isSignedBy(checkpoint, key)))).includes(true);
  }
}

const extendsTree = (newer: TreeHead, older: TreeHead, proof: Uint8Array[]) =>
  older.size > 0
    ? checkConsistency(older, newer, proof)
    : proof.length === 0 && (newer.size > 0 || sameBytes(newer.root, EMPTY_ROOT));

/** Three simulated witnesses, of which the last has a post-quantum key. */
export const startWitnesses = (): Promise<SandboxWitness[]> =>
  Promise.all([SandboxWitness.start(1), SandboxWitness.start(2), SandboxWitness.start(3, "ML-DSA-44")]);

/** A policy that needs a majority of them. With a log key, it is all that an auditor needs for the `log` check. */
export function policyFor(witnesses: SandboxWitness[], logKey?: string): string {
  const majority = Math.floor(witnesses.length / 2) + 1;
  return [
    "# These witnesses are simulated. They run beside the log, and so prove nothing.",
    ...(logKey ? [`log ${logKey}`] : []),
    ...witnesses.map(({ key, url }) => `witness ${key.name} ${key.text} ${url}`),
    `group majority ${majority} ${witnesses.map(({ key }) => key.name).join(" ")}`,
    "quorum majority\n",
  ].join("\n");
}
