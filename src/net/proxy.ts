// HTTPS_PROXY, HTTP_PROXY and NO_PROXY, read as curl reads them.
import { BlockList, isIP } from "node:net";
import { Unreachable } from "./unreachable.js";
import { type Endpoint, hostnameOf, parseEndpoint, portOf } from "./urls.js";

const variable = (name: string) => (process.env[name.toLowerCase()] || process.env[name])?.trim();

/** The proxy through which to reach a URL, if any. */
export function proxyFor(url: URL): Endpoint | undefined {
  const name = url.protocol === "https:" ? "HTTPS_PROXY" : "HTTP_PROXY";
  const value = variable(name);
  const exemptions =
    variable("NO_PROXY")
      ?.toLowerCase()
      .match(/[^\s,]+/g) ?? [];
  if (!value || exemptions.some((entry) => exempts(entry, url))) return undefined;
  const proxy = parseEndpoint(value.includes("://") ? value : `http://${value}`);
  if (!proxy)
    throw new Unreachable(`${name} must be an http or https URL, such as http://proxy.example:3128`);
  return proxy;
}

/** An entry is `*`, a name with its subdomains, an address or a CIDR range. A name or address may have a port. */
function exempts(entry: string, url: URL): boolean {
  const host = hostnameOf(url);
  if (entry === "*" || entry === host) return true;
  if (entry.includes("/")) return isInRange(host, entry);
  const [, name, port = portOf(url)] = /^(?:\*?\.|\[)?(.*?)[\].]?(?::(\d+))?$/.exec(entry) ?? [];
  return port === portOf(url) && (host === name || (!isIP(host) && host.endsWith(`.${name}`)));
}

function isInRange(address: string, range: string): boolean {
  const [network = "", bits = ""] = range.split("/");
  const [family, length] = isIP(address) === 6 ? (["ipv6", 128] as const) : (["ipv4", 32] as const);
  if (!isIP(address) || isIP(network) !== isIP(address) || !/^\d+$/.test(bits) || Number(bits) > length)
    return false;
  const list = new BlockList();
  list.addSubnet(network, Number(bits), family);
  return list.check(address, family);
}
