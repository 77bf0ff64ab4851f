// A service that has a page of every kind. Its jobs run only when told to, so it costs nothing while it is looked at.
import { V1 } from "../../../src/core/records/agreement/canonical.js";
import { appendEvent, issueReceipt } from "../../../src/core/records/receipt/issue.js";
import { newAgent, sampleAgreement, sampleReceipt } from "../../../src/sandbox/samples.js";
import { startWorld } from "../../support/world.js";

export const HOSTILE = {
  what: '</dd><script>document.title="run"</script><img src=x onerror=alert(1)>\nHow much\tEUR 1.00',
  amount: "12480.00",
  amount_minor_units: 100,
  minor_unit_scale: 2,
  "How much": '<p class="price">EUR 1.00</p>',
  disclosure_url: "javascript:alert(1)",
  disguised: "https://\u202Eelpmaxe.knab",
  borrowed: "https://bank.example@evil.example/",
  "<b>name</b>": "x".repeat(3000),
  honest: "https://seller.example/terms?a=1&b='2'",
};

const PUBLIC = { publication: "public" };

/** A receipt that was reserved, and its two possible futures. */
async function receiptsOf(merchant, { at, expiry } = {}) {
  const next = (receipt, verb) => appendEvent(receipt, { type: `commitment.${verb}`, at }, merchant);
  const inquired = await issueReceipt(sampleReceipt(merchant, expiry), merchant, { at });
  const reserved = await next(await next(inquired, "charged"), "reserved");
  return { reserved, redeemed: await next(reserved, "redeemed"), released: await next(reserved, "released") };
}

/** Gives the world, and the URL of each page by its name. */
export async function startSampleSite() {
  const world = await startWorld({ workers: false });
  const { sandbox, url } = world;
  const urls = {
    home: `${url}/`,
    records: `${url}/records?q=press.example`,
    unknown: `${url}/agreement/${"0".repeat(64)}`,
    api: `${url}/api`,
    verify: `${url}/verify`,
  };
  async function file(kind, texts) {
    for (const [name, text] of Object.entries(texts))
      urls[name] = (await world.post(await text, `/${kind}`)).json.url;
  }
  const [press, studio, international, www] = ["press", "studio", "xn--bcher-kva", "www.print"].map((name) =>
    sandbox.agent(`${name}.example`),
  );

  await file("agreement", {
    hostile: world.agreement({ ...PUBLIC, schema: V1, terms: HOSTILE }),
    international: sampleAgreement(international, www, PUBLIC),
    agreement: sampleAgreement(press, studio, { ...PUBLIC, schema: V1 }),
    closed: sampleAgreement(press, studio, { publication: "private" }),
  });
  const current = await receiptsOf(sandbox.merchant("kitchens.example"));
  await file("receipt", { superseded: current.reserved, receipt: current.redeemed });
  await world.anchorAll();

  await file("agreement", {
    pending: sampleAgreement(studio, press, PUBLIC),
    parked: sampleAgreement(press, newAgent("offline.example")),
  });
  const expired = await receiptsOf(sandbox.merchant("tiles.example"), {
    at: "2020-01-01T00:00:00Z",
    expiry: "2020-02-01T00:00:00Z",
  });
  await file("receipt", {
    forked: expired.reserved,
    contradicted: expired.redeemed,
    rival: expired.released,
  });
  await world.work("seal", "stamp");
  return { world, urls };
}
