// These modules ship no types. Only what we call is declared.
declare module "sodium-native" {
  const sodium: {
    crypto_sign_verify_detached(signature: Uint8Array, message: Uint8Array, key: Uint8Array): boolean;
  };
  export default sodium;
}

declare module "undici/lib/api/index.js" {
  const api: Pick<import("undici").Dispatcher, "request" | "connect">;
  export default api;
}

declare module "undici/lib/core/connect.js" {
  export { buildConnector as default } from "undici";
}

declare module "undici/lib/dispatcher/client.js" {
  export { Client as default } from "undici";
}
