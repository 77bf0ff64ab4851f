import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { ChirographClient, ServiceError } from "../client/client.js";
import { fromBase64 } from "../core/base/encoding.js";
import { readShape, valueOrThrow } from "../core/base/shape.js";
import { BundleShape } from "../core/bundle/format.js";
import { verifyBundle } from "../core/bundle/verify.js";
import { SIMULATED } from "../core/ots/block-header.js";
import { draftAgreement } from "../core/records/agreement/draft.js";
import { signAgreement } from "../core/records/agreement/sign.js";
import { verifyCommand } from "../core/report/commands.js";
import { fileMoreRecords } from "../sandbox/more-records.js";
import { sampleDescription } from "../sandbox/samples.js";
import { type Sandbox, startSandbox } from "../sandbox/sandbox.js";
import { spawnService } from "../sandbox/service-process.js";
import { EXIT, type Exit, type JsonOption, mention, say, sayJson } from "./output.js";
import { untilSignalled } from "./signals.js";

type DemoFlags = JsonOption & { out: string; keep?: boolean };
type Narrate = (...lines: string[]) => void;

const QUICK = { BATCH_SECONDS: "0.2", RETRY_SECONDS: "0.5", UPGRADE_SECONDS: "0.2" };

export async function demo(flags: DemoFlags): Promise<Exit> {
  const narrate = flags.json ? mention : say;
  const signalled = untilSignalled();
  const interrupted = new AbortController();
  void signalled.then(() => interrupted.abort());

  narrate(`Everything here runs on this machine. The calendars are sandboxes on a ${SIMULATED}.`, "");
  const folder = await mkdtemp(join(tmpdir(), "chirograph-demo-"));
  const sandbox = await startSandbox(folder);
  const service = spawnService(["serve"], {
    ...sandbox.environment,
    ...QUICK,
    DATA_DIR: join(folder, "data"),
  });
  try {
    const url = await service.ready;
    const client = new ChirographClient(url, { signal: interrupted.signal });
    const { log_key: logKey } = await client.describe();
    narrate(`1. The service is up at ${url}, on its embedded database.`);
    const address = await fileAnAgreement(client, sandbox, narrate);
    const text = await client.fetchBundle(address);
    const { files, height } = await save(flags.out, text);

    if (!flags.keep) await service.stop();
    // The auditor's own look-up: from the chain, not from the bundle.
    const hash = sandbox.chain.headers.get(height)?.hash ?? "";
    const report = await verifyBundle(text, { logKey, block: { height, hash } });
    narrate(
      `7. ${flags.keep ? "An" : "The service is stopped. An"} auditor checks the bundle offline, with the log's key and the block's hash:`,
      ...Object.entries(report.checks).map(([name, { result }]) => `     ${name.padEnd(10)}  ${result}`),
      "",
      `The record, its .ots and its bundle are in ${flags.out}. To check them yourself:`,
      `  npx ${verifyCommand(files.bundle, logKey, `--block ${height}:${hash}`)}`,
    );
    const links = flags.keep
      ? [`${url}/agreement/${address}`, ...(await fileMoreRecords(client, sandbox))]
      : [];
    if (flags.json) sayJson({ simulated: true, url, files, log_key: logKey, links, report });
    if (flags.keep) {
      narrate(
        "",
        `The service stays up at ${url}/ until you press Ctrl-C. Some of its records:`,
        ...links.map((link) => `  ${link}`),
      );
      await signalled;
    }
    return EXIT[report.verdict];
  } finally {
    await service.stop();
    await sandbox.close();
    await rm(folder, { recursive: true, force: true });
  }
}

async function fileAnAgreement(
  client: ChirographClient,
  sandbox: Sandbox,
  narrate: Narrate,
): Promise<string> {
  const [buyer, seller] = [sandbox.agent("buyer.example"), sandbox.agent("seller.example")];
  const half = await signAgreement(
    draftAgreement(sampleDescription(buyer, seller, { publication: "public" })),
    buyer.signer,
  );
  const refusal = await client.submit(half.text).catch((error) => error);
  const report = refusal instanceof ServiceError ? refusal.document.report : undefined;
  if (!report || !("refusals" in report)) throw new Error("A one-sided record was not refused.");
  narrate(
    `2. ${buyer.domain} signs an agreement and sends it alone. Refused: ${report.refusals.map(({ code }) => code).join(", ")}.`,
  );

  const whole = await signAgreement(half.text, seller.signer);
  sandbox.keyHost.down.add(seller.domain);
  const { status, canonical_sha256: address } = await client.submit(whole.text);
  narrate(`3. ${seller.domain} signs too, but its key host is down. The record is parked: ${status}.`);

  await sleep(500);
  sandbox.keyHost.down.clear();
  const stamped = await client.waitForProof(address);
  narrate(
    `4. The host is back. With no further call, the record is filed as ${address}.`,
    `5. It is sealed as entry ${stamped.log?.index} of the log, and its batch is stamped.`,
  );
  const { bitcoin } = await client.waitForProof(address, { until: "anchored", onStatus: sandbox.mine });
  narrate(`6. The proof matches the header of block ${bitcoin?.height} of the simulated chain: anchored.`);
  return address;
}

async function save(folder: string, text: string) {
  const { record, ots, bitcoin } = valueOrThrow(readShape(BundleShape, text));
  if (!ots || !bitcoin) throw new Error("The bundle of an anchored record has no block.");
  const name = join(folder, "agreement");
  const files = { record: `${name}.json`, ots: `${name}.json.ots`, bundle: `${name}.bundle.json` };
  await mkdir(folder, { recursive: true });
  await Promise.all([
    writeFile(files.record, record),
    writeFile(files.ots, fromBase64(ots)),
    writeFile(files.bundle, text),
  ]);
  return { files, height: bitcoin.height };
}
