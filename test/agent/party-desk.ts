// A party's commands, run in this process or in their own.
import tls from "node:tls";
import { afterAll, beforeAll, vi } from "vitest";
import { randomHex } from "../../src/core/base/encoding.js";
import { generatePrivateKey } from "../../src/index.js";
import { serveDomainRegistry } from "../../src/sandbox/domains.js";
import { desk } from "../cli/desk.js";
import { priced } from "../support/parties.js";

export const LIMITS = {
  counterparties: "any",
  roles: ["payer"],
  currencies: { EUR: { each: "50", per_day: "100" } },
};

/** Node reads NODE_EXTRA_CA_CERTS only when it starts, so this stands in for it until the file's tests end. */
export function trustSandboxOf(world) {
  beforeAll(() => {
    const secureContext = tls.createSecureContext({ ca: world.sandbox.keyHost.certificate });
    const { connect } = tls;
    const spy = vi
      .spyOn(tls, "connect")
      .mockImplementation((options) => connect({ ...options, secureContext }));
    return () => spy.mockRestore();
  });
}

/** Gives a function that makes a folder with a key, terms and limits, for a party on a new domain of this world. */
export function partyDesksIn(world) {
  let registry;
  beforeAll(async () => {
    registry = await serveDomainRegistry(world.sandbox.keyHost);
  });
  afterAll(() => registry.close());
  trustSandboxOf(world);

  return (settings = {}) => {
    const [domain, pem] = [`p${randomHex(4)}.example`, generatePrivateKey()];
    const env = {
      ...world.sandbox.environment,
      CHIROGRAPH_URL: world.url,
      CHIROGRAPH_SANDBOX: `http://127.0.0.1:${registry.port}`,
      ...settings,
    };
    const at = desk(env, { "key.pem": pem, "terms.json": priced("40"), "limits.json": LIMITS });
    // A later flag replaces an earlier one.
    const flags = `--domain ${domain} --key key.pem --out out --recorder records.example`;
    const command = (name, rest, env) => at.run(`${name} ${flags} ${rest}`.trim(), env);
    return {
      ...at,
      domain,
      pem,
      env,
      flags,
      command,
      deal: (name, rest = "") => command(`deal ${name}`, rest),
      propose: (other, rest = "", env = {}) =>
        command("propose", `--to ${other.domain} --role payer --terms terms.json ${rest}`, env),
    };
  };
}
