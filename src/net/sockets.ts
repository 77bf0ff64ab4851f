import { connect, isIP, type Socket } from "node:net";

/** RFC 8305's pause between two attempts. */
const STAGGER_MS = 250;
/** A stranger's name server can list any number of addresses, and each attempt holds a file descriptor. */
const MAX_ATTEMPTS = 4;

/** IPv4 and IPv6 in turn, starting with the family of the first address. */
function alternating(addresses: string[]): string[] {
  const family = isIP(addresses[0] ?? "");
  const first = addresses.filter((address) => isIP(address) === family);
  const other = addresses.filter((address) => isIP(address) !== family);
  return addresses.flatMap((_, i) => [first[i] ?? [], other[i] ?? []].flat());
}

/**
 * Connects to whichever address answers first. Node's own way gives up on each address after 250 ms, so it never
 * reaches a distant host whose last address is dead. Here the earlier attempts go on while later ones start.
 * The signal destroys the socket, also after it has connected.
 */
export function connectToAny(addresses: string[], port: number, signal: AbortSignal): Promise<Socket> {
  const waiting = alternating(addresses).slice(0, MAX_ATTEMPTS);
  const connecting = new Set<Socket>();
  let firstError: Error | undefined;
  let timer: NodeJS.Timeout | undefined;

  return new Promise((resolve, reject) => {
    function tryNext(): void {
      clearTimeout(timer);
      const host = signal.aborted ? undefined : waiting.shift();
      if (host === undefined) {
        if (connecting.size === 0) reject(firstError ?? signal.reason);
        return;
      }
      const socket = connect({
        host,
        port,
        signal,
        noDelay: true,
        keepAlive: true,
        keepAliveInitialDelay: 60_000,
      });
      connecting.add(socket);
      timer = setTimeout(tryNext, STAGGER_MS);
      socket.on("error", (error) => {
        firstError ??= error;
        if (connecting.delete(socket)) tryNext();
      });
      socket.once("connect", () => {
        clearTimeout(timer);
        for (const other of connecting) if (other !== socket) other.destroy();
        connecting.clear();
        resolve(socket);
      });
    }
    tryNext();
  });
}
