import { setTimeout as sleep } from "node:timers/promises";
import type { PartyEvent } from "../agent/context.js";
import { DeclinedError } from "../agent/errors.js";
import { LimitError } from "../agent/limits.js";
import { DomainName } from "../agent/profile.js";
import type { ProposalRequest, Terms } from "../agent/proposer.js";
import { naming } from "../core/base/errors.js";
import { fitShape, valueOrThrow } from "../core/base/shape.js";
import { describeBlock } from "../core/ots/block-header.js";
import { DoesNotHold } from "./errors.js";
import { fromFile, jsonObjectIn } from "./input.js";
import { EXIT, type Exit, type JsonOption, mention, report } from "./output.js";
import { type PartyFlags, withParty } from "./party.js";

type ProposeFlags = PartyFlags &
  JsonOption &
  Omit<ProposalRequest, "terms"> & { terms: string; waitAnchored?: boolean };

/** How long the command stays to finish earlier exchanges in its folder, after its own. */
const CATCH_UP_SECONDS = 3;

export async function propose(flags: ProposeFlags): Promise<Exit> {
  const { role, publication, id } = flags;
  const to = await naming("--to", () => valueOrThrow(fitShape(DomainName, flags.to)));
  const terms = await fromFile(flags.terms, jsonObjectIn);
  const onEvent = ({ type, message }: PartyEvent) => type === "declined" || mention(...message.split("\n"));

  return withParty(flags, { onEvent }, async (party) => {
    const {
      address,
      file,
      record,
      report: checked,
    } = await party
      .propose(
        { to, role, terms: terms as Terms, publication, id },
        { until: flags.waitAnchored ? "anchored" : "filed" },
      )
      .catch((error) => {
        throw error instanceof DeclinedError || error instanceof LimitError
          ? new DoesNotHold(error.message)
          : error;
      });
    report(
      flags,
      { canonical_sha256: address, file, record, report: checked },
      `Agreed with ${to}. The bundle is ${file}`,
      ...Object.entries(checked.checks).map(([name, { result }]) => `  ${result.padEnd(9)}  ${name}`),
      ...(checked.block
        ? [`It existed by ${describeBlock(checked.block)}.`]
        : [
            "It gains its Bitcoin time in a few hours, when `chirograph agent`, `mcp` or `propose` next runs with this folder.",
          ]),
    );
    await Promise.race([party.catchUp(), sleep(CATCH_UP_SECONDS * 1000, undefined, { ref: false })]);
    return EXIT.ok;
  });
}
