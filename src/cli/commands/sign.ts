import type { Command } from "commander";
import { InputError, naming } from "../../core/base/errors.js";
import { readJson } from "../../core/base/json.js";
import { describeAgreement } from "../../core/records/agreement/describe.js";
import { examineDraft } from "../../core/records/agreement/draft.js";
import { keySetOf } from "../../core/records/agreement/format.js";
import { signAgreement } from "../../core/records/agreement/sign.js";
import { type Keyring, type PublishedKey, sentencesOf } from "../../core/records/format.js";
import { isKeyDocument, keyringOf } from "../../core/records/key-files.js";
import { writeOutput } from "../../disk/output.js";
import { asVerdict, doesNotHold } from "../exit.js";
import { withJson } from "../flags.js";
import { confirm, fromFile, readInput, readSigner } from "../input.js";
import { type JsonOption, mention, mentionSections, report } from "../output.js";
import { readExpectation } from "./draft.js";

export function define(command: Command): void {
  withJson(command)
    .argument("<record>")
    .requiredOption("--key <file>", "your private key")
    .option("--domain <domain>", "the party to sign as; v1 needs it")
    .option("--keys <file>", "a key set, to check whose key made the counterparty's signature")
    .option("--expect <file>", "the description or draft that you mean to sign; any difference is refused")
    .option("--online", "fetch both parties' published keys, and check against them")
    .option("-o, --out <file>", "write here, and not over the record; - for standard output")
    .option("-y, --yes", "do not ask, even on a terminal")
    .action(sign);
}

interface SignFlags extends JsonOption {
  key: string;
  domain?: string;
  keys?: string;
  expect?: string;
  online?: boolean;
  out?: string;
  yes?: boolean;
}

const COUNTERPARTY = {
  valid: "The counterparty's signature holds, so the record is complete. Next: chirograph submit",
  not_signed_yet: "The counterparty has not signed yet. Send them the record.",
  not_checked: "The counterparty's signature was NOT checked.",
};

async function sign(path: string, flags: SignFlags): Promise<void> {
  const signer = await readSigner(flags.key);
  const input = await readInput(path);
  const { examined } = await asVerdict(() => naming(path, () => examineDraft(input)));
  const urls = examined.parties.flatMap(({ keyUrl }) => keyUrl ?? []);
  const served = flags.online ? await servedKeys(urls) : [];
  const keys = keySetOf(new Map([...served, ...(flags.keys ? await fromFile(flags.keys, readKeySet) : [])]));
  const expect = flags.expect === undefined ? undefined : await readExpectation(flags.expect);
  // The signature leaves this process only after the question below.
  const signed = await asVerdict(() =>
    naming(path, () => signAgreement(input, signer, { domain: flags.domain, keys, expect })),
  );

  mentionSections(describeAgreement(readJson(signed.text))?.sections ?? []);
  mention("", ...sentencesOf(signed.findings).map((finding) => `warning: ${finding}`));
  if (signed.caveat) mention(`warning: ${signed.caveat}`);
  const mustAsk = !flags.yes && process.stdin.isTTY && process.stderr.isTTY;
  if (mustAsk && !(await confirm(`Sign this as ${signed.domain}?`))) throw doesNotHold("Nothing was signed.");

  const out = flags.out ?? path;
  const { text, ...outcome } = signed;
  const lines = [`Signed as ${signed.domain}.`, COUNTERPARTY[signed.counterparty]];
  if (signed.caveat) lines.push(`${signed.caveat} ${whyNoKey(flags)}`);
  if (out !== "-")
    await writeOutput(out, text, {
      replaces: {
        what: "the record to sign, or one that still lacks a signature",
        recognises: (content) =>
          content.equals(input) || content.toString() === text || isUnfinished(content),
      },
      inputs: [flags.key, flags.keys, flags.expect === path ? undefined : flags.expect],
    });
  if (out !== "-" || flags.json)
    report(flags, { ...outcome, signing_sha256: examined.signingSha256, record: text }, ...lines);
  else {
    mention(...lines);
    process.stdout.write(`${text}\n`);
  }
}

/** A record with both signatures is evidence, and is never replaced. */
function isUnfinished(content: Uint8Array): boolean {
  const { parties, signatures } = readJson(content).value ?? {};
  return Array.isArray(parties) && Array.isArray(signatures) && signatures.length < 2;
}

function readKeySet(document: Uint8Array): Keyring {
  if (!isKeyDocument(document)) return keyringOf({ document });
  throw new InputError(
    "wrong_kind",
    'This is a key document. --keys takes a key set: {"KEY_URL": "THE KEY IN BASE64"}.',
  );
}

async function servedKeys(urls: string[]): Promise<Keyring> {
  const { keyLookUp } = await import("../../auditor/online.js");
  const served = new Map<string, readonly PublishedKey[]>();
  const keysAt = keyLookUp();
  for (const url of urls) {
    const { value, why } = await keysAt({ kind: "agreement", url });
    if (value) served.set(url, value);
    else mention(`warning: ${why}`);
  }
  return served;
}

function whyNoKey({ keys, online }: SignFlags): string {
  if (online) return "Its published key could not be fetched, or is a later one.";
  return keys ? `${keys} does not list that key for its key_url.` : "Give --keys or --online to check it.";
}
