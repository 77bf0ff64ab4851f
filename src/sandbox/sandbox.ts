import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { keyDocument } from "../core/records/agreement/key-set.js";
import { SandboxCalendar } from "./calendar.js";
import { SimulatedChain } from "./chain.js";
import { KeyHost } from "./key-host.js";
import { type Agent, type Merchant, newAgent, newMerchant } from "./samples.js";

/** Everything that the service calls, on loopback. The chain is simulated. */
export async function startSandbox(folder: string) {
  const [keyHost, chain, ...calendars] = await Promise.all([
    KeyHost.start(),
    SimulatedChain.start(),
    SandboxCalendar.start(),
    SandboxCalendar.start(),
  ]);
  const authorityFile = join(folder, "sandbox-authority.pem");
  await writeFile(authorityFile, keyHost.certificate);
  return {
    keyHost,
    chain,
    calendars,
    environment: {
      OTS_CALENDARS: calendars.map(({ url }) => url).join(),
      BITCOIN_ESPLORA_URL: chain.url,
      BITCOIN_NETWORK: "regtest",
      KEY_CONNECT_TO: `*.example=127.0.0.1:${keyHost.port}`,
      NODE_EXTRA_CA_CERTS: authorityFile,
    },
    /** A new party, whose key is published on its domain. */
    agent(domain: string): Agent {
      const agent = newAgent(domain);
      keyHost.publish(agent.keyUrl, keyDocument(agent.signer.publicKey));
      return agent;
    },
    merchant(domain: string): Merchant {
      const merchant = newMerchant(domain);
      keyHost.publish(merchant.keyUrl, merchant.keys);
      return merchant;
    },
    mine(): void {
      for (const calendar of calendars) calendar.confirmOn(chain);
    },
    async close(): Promise<void> {
      await Promise.all([keyHost, chain, ...calendars].map((server) => server.close()));
    },
  };
}

export type Sandbox = Awaited<ReturnType<typeof startSandbox>>;
