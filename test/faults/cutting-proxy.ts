import { once } from "node:events";
import { connect, createServer } from "node:net";

const FLUSH = Buffer.from("H\0\0\0\x04", "latin1");
const READY_FOR_QUERY = Buffer.from("Z\0\0\0\x05", "latin1");

/** Stands before PostgreSQL and cuts one connection: before a message arrives, or once it has been carried out. */
export async function cuttingProxy(databaseUrl) {
  const target = new URL(databaseUrl);
  const plan = { countdown: 0, moment: "", hasCut: false };
  const server = createServer({ noDelay: true }, (client) => {
    const database = connect({ port: Number(target.port), host: target.hostname, noDelay: true });
    const cut = () => [client, database].map((socket) => socket.destroy());
    let isDoomed = false;
    for (const socket of [client, database]) socket.on("error", cut).on("close", cut);
    client.on("data", (message) => {
      if (--plan.countdown === 0) {
        plan.hasCut = true;
        if (plan.moment === "before") return cut();
        isDoomed = true;
        // A message that only prepares a statement is never followed by "ready".
        if (message.subarray(-FLUSH.length).equals(FLUSH)) database.once("data", cut);
        else setTimeout(cut, 300);
      }
      return database.write(message);
    });
    database.on("data", (reply) =>
      !isDoomed ? client.write(reply) : reply.includes(READY_FOR_QUERY) && cut(),
    );
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: databaseUrl.replace(`:${target.port}`, `:${server.address().port}`),
    /** Returns whether `work` sent that many messages. */
    async cutting(nth, moment, work) {
      Object.assign(plan, { countdown: nth, moment, hasCut: false });
      await work().catch(() => {});
      plan.countdown = 0;
      return plan.hasCut;
    },
    close: () => void server.close(),
  };
}
