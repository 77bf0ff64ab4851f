// A simulated x402 facilitator. It checks the payer's signature, but it talks to no chain and moves no money.
import { authorizationTypes } from "@x402/evm";
import { Hono } from "hono";
import { keccak256, verifyTypedData } from "viem";

export const NETWORK = "eip155:84532";

async function isAuthorized({ paymentPayload, paymentRequirements: { asset, amount, payTo, extra } }) {
  const { authorization, signature } = paymentPayload.payload;
  if (authorization.value !== amount || authorization.to.toLowerCase() !== payTo.toLowerCase()) return false;
  return verifyTypedData({
    address: authorization.from,
    domain: { name: extra.name, version: extra.version, chainId: 84532, verifyingContract: asset },
    types: authorizationTypes,
    primaryType: "TransferWithAuthorization",
    message: authorization,
    signature,
  });
}

export const facilitator = new Hono()
  .get("/supported", (c) =>
    c.json({ kinds: [{ x402Version: 2, scheme: "exact", network: NETWORK }], extensions: [], signers: {} }),
  )
  .post("/verify", async (c) => c.json({ isValid: await isAuthorized(await c.req.json()) }))
  .post("/settle", async (c) => {
    const request = await c.req.json();
    const { authorization, signature } = request.paymentPayload.payload;
    const madeUpTransaction = keccak256(signature);
    return c.json({
      success: await isAuthorized(request),
      transaction: madeUpTransaction,
      network: NETWORK,
      payer: authorization.from,
    });
  });
