import { Resolver } from "node:dns/promises";
import ipaddr from "ipaddr.js";

export type Resolve = (host: string) => Promise<string[]>;

const GLOBAL_IPV6 = ipaddr.IPv6.parseCIDR("2000::/3");

export function isPublicAddress(text: string): boolean {
  if (!ipaddr.isValid(text)) return false;
  const address = ipaddr.parse(text);
  return address.range() === "unicast" && (address.kind() === "ipv4" || address.match(GLOBAL_IPV6));
}

/** Not getaddrinfo, whose four threads a few slow name servers could occupy. */
export function systemResolver(): Resolve {
  const resolver = new Resolver({ timeout: 2000, tries: 2 });
  return async (host) => {
    const answers = await Promise.allSettled([resolver.resolve4(host), resolver.resolve6(host)]);
    return answers.flatMap((answer) => (answer.status === "fulfilled" ? answer.value : []));
  };
}

/** The socket dials what this returns, so a name cannot be rebound between the check and the call. */
export const guardedResolver =
  (resolve: Resolve): Resolve =>
  async (host) => {
    const addresses = await resolve(host);
    if (addresses.length === 0) throw new Error("its host name does not resolve");
    if (!addresses.every(isPublicAddress))
      throw new Error("its host resolves to an address that is not public");
    return addresses;
  };
