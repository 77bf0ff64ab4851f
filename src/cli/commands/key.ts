import { existsSync } from "node:fs";
import type { Command } from "commander";
import { fetchPartyKey } from "../../client/look-ups.js";
import { messageOf } from "../../core/base/display.js";
import { type Signer, usableKey } from "../../core/base/ed25519.js";
import { InputError } from "../../core/base/errors.js";
import { generatePrivateKey, signerFromPem } from "../../core/base/private-key.js";
import { checkOutput, writeOutput } from "../../disk/output.js";
import { exitsWith, subcommand } from "../flags.js";
import { fromFile } from "../input.js";
import { documentBeside, earlierDocumentOf } from "../key-document.js";
import { EXIT, type Exit, type JsonOption, mention, report } from "../output.js";
import { type PartyFlags, servingFlag, withParty, withPartyFlags } from "../party.js";

export function define(command: Command): void {
  const rotating = withPartyFlags(
    subcommand(command, "rotate", "replace this party's key, with a signed handover"),
  )
    .requiredOption("--new-key <file>", "the new private key, which is made if the file is missing")
    .option("--compromised", "the old key was stolen or lost: do not wait. For a lost key, leave out --key")
    .option("--lost-key <base64>", "the public half of a lost key (default: the key that the domain serves)")
    .addOption(servingFlag())
    .action(exitsWith(rotate));
  rotating.options.find(({ long }) => long === "--key")?.makeOptionMandatory(false);
}

type Flags = Omit<PartyFlags, "key"> &
  JsonOption & { key?: string; newKey: string; compromised?: boolean; lostKey?: string };

async function rotate(flags: Flags): Promise<Exit> {
  const { key, newKey, compromised } = flags;
  if (key !== undefined && flags.lostKey !== undefined)
    throw new InputError("bad_option", "Give --key or --lost-key, not both.");
  if (key === undefined && !compromised)
    throw new InputError("bad_option", "Give the old key as --key. If it is lost, give --compromised.");
  const lost = key === undefined ? { signer: await lostSigner(flags) } : {};

  return withParty({ ...flags, key: key ?? "" }, { ...lost, background: false }, async (party) => {
    const made = existsSync(newKey) ? undefined : generatePrivateKey();
    const next = made ? signerFromPem(made) : await fromFile(newKey, signerFromPem);
    const file = documentBeside(newKey);
    const output = earlierDocumentOf(next.publicKey);
    await checkOutput(file, output);
    // On disk before anything is handed over to it.
    if (made) await writeOutput(newKey, made, { mode: 0o600 });

    const document = await party.rotateKey(next, { compromised, lost: key === undefined, onWait: mention });
    await writeOutput(file, `${JSON.stringify(document)}\n`, output);
    report(
      flags,
      { ...document, key_file: newKey, document_file: file },
      `The key of ${party.domain} is now ${next.publicKey}, from block ${document.succession?.at(-1)?.effective_block}.`,
      `Restart the party with --key ${newKey}. Keep ${file} beside that key, since it holds the handovers.`,
      `If a static host serves the key document, publish ${file} there now.`,
    );
    return EXIT.ok;
  });
}

async function lostSigner({ domain, lostKey }: Flags): Promise<Signer> {
  if (lostKey !== undefined && !usableKey(lostKey))
    throw new InputError(
      "bad_option",
      "--lost-key must be an Ed25519 public key in Base64, as in a key document.",
    );
  const served = () =>
    fetchPartyKey(domain).catch((error) => {
      throw new InputError(
        "bad_option",
        `${messageOf(error)} Give the lost key's public half as --lost-key.`,
      );
    });
  return {
    publicKey: lostKey ?? (await served()).publicKey,
    sign() {
      throw new InputError("wrong_key", "The old key is lost, so it signs nothing.");
    },
  };
}
