// The sandbox with a running service in it, as `chirograph sandbox` and `chirograph demo` use it.
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ChirographClient } from "../client/client.js";
import { readShape, valueOrThrow } from "../core/base/shape.js";
import { KeyDocumentShape } from "../core/records/agreement/key-set.js";
import { download } from "../net/request.js";
import { forwardTo, serveDomainRegistry } from "./domains.js";
import { startSandbox } from "./sandbox.js";
import { COMMAND_FILE, type ServiceProcess, spawnService } from "./service-process.js";
import { policyFor, startWitnesses } from "./witness.js";

/** Seconds, where a real service takes a minute to stamp and half an hour to look for a block. */
const QUICK = { BATCH_SECONDS: "0.2", RETRY_SECONDS: "0.5", UPGRADE_SECONDS: "0.2" };

/** The service signs walks under this name. As a recorder it has none, so records may call it anything. */
const MEASURER_DOMAIN = "records.example";

export async function startPlayground(port = 0) {
  const noProxy = withLoopbackDirect(process.env);
  Object.assign(process.env, noProxy);
  const folder = await mkdtemp(join(tmpdir(), "chirograph-sandbox-"));
  const [sandbox, witnesses] = await Promise.all([startSandbox(folder), startWitnesses()]);
  const registry = await serveDomainRegistry(sandbox.keyHost);
  const [servicePolicy, policyFile] = [join(folder, "service-policy.txt"), join(folder, "policy.txt")];
  await writeFile(servicePolicy, policyFor(witnesses));
  const services: ServiceProcess[] = [];
  const serve = (domain: string, settings: Record<string, string> = {}) => {
    const environment = {
      ...sandbox.environment,
      ...QUICK,
      RATE_LIMIT: "0",
      MEASURER_DOMAIN: domain,
      DATA_DIR: join(folder, `data-${domain}`),
      ...settings,
    };
    // As with `fork`, Node's own flags are passed on.
    const started = spawnService(["serve"], environment, COMMAND_FILE, process.execArgv);
    services.push(started);
    return started;
  };
  const publish = (domain: string, url: string) =>
    sandbox.keyHost.routes.set(domain, forwardTo(Number(new URL(url).port)));
  const service = serve(MEASURER_DOMAIN, { PORT: String(port), WITNESS_POLICY_FILE: servicePolicy });
  const close = async () => {
    await Promise.all(services.map((each) => each.stop()));
    await Promise.all([sandbox, registry, ...witnesses].map((server) => server.close()));
    await rm(folder, { recursive: true, force: true });
  };

  /** A second service, so that parties can present walks by somebody other than their recorder. */
  async function startMeasurer(domain: string) {
    const url = await serve(domain).ready;
    publish(domain, url);
    const { body } = await download(`${url}/conduct/key`, { limit: 1024, seconds: 30 });
    return { domain, url, key: valueOrThrow(readShape(KeyDocumentShape, body)).public_key_ed25519_b64 };
  }

  try {
    const url = await service.ready;
    publish(MEASURER_DOMAIN, url);
    const { log_key: logKey } = await new ChirographClient(url).describe();
    const policy = policyFor(witnesses, logKey);
    await writeFile(policyFile, policy);
    const environment = {
      CHIROGRAPH_URL: url,
      CHIROGRAPH_SANDBOX: registry.url,
      ...sandbox.environment,
      ...noProxy,
    };
    return { sandbox, service, folder, url, logKey, policy, policyFile, environment, startMeasurer, close };
  } catch (error) {
    await close();
    throw error;
  }
}

export type Playground = Awaited<ReturnType<typeof startPlayground>>;

/** The sandbox is on loopback, which a proxy from the user's environment could not reach. */
function withLoopbackDirect(environment: Record<string, string | undefined>): Record<string, string> {
  const exempt = (environment.no_proxy || environment.NO_PROXY)?.split(",") ?? [];
  const value = exempt.includes("*") ? "*" : [...new Set([...exempt, "127.0.0.1"])].join();
  return { NO_PROXY: value, ...(environment.no_proxy && { no_proxy: value }) };
}
