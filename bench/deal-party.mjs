// One party of bench/deals.ts, in a process of its own. It loads the package that it is told to, as a user would.
import { on } from "node:events";

const messages = on(process, "message");
const next = async () => (await messages.next()).value[0];
process.send("started");

const { root, pem, ...options } = await next();
const { createParty } = await import(`${root}/dist/src/agent/index.js`);
const { signerFromPem } = await import(`${root}/dist/src/index.js`);
let filed = 0;
const party = await createParty({
  ...options,
  signer: await signerFromPem(pem),
  decide: () => true,
  onEvent: ({ type }) => {
    if (type === "filed") filed++;
  },
});
process.send(await party.listen(0));

let orders = 0;
async function buy({ to, seconds, atOnce }) {
  const terms = {
    what: "Translate a manual",
    disclosure_url: `https://${to}/terms`,
    currency: "EUR",
    amount_minor_units: 100,
    minor_unit_scale: 2,
  };
  const [end, errors] = [performance.now() + seconds * 1000, []];
  const keepBuying = async () => {
    while (performance.now() < end)
      await party
        .propose({ to, role: "payer", terms, id: `order-${orders++}` })
        .catch((error) => errors.push(error.message));
  };
  await Promise.all(Array.from({ length: atOnce }, keepBuying));
  return errors;
}

for (let order = await next(); order !== "stop"; order = await next()) {
  const errors = order.to ? await buy(order) : [];
  process.send({ errors, filed });
}
await party.close();
process.exit();
