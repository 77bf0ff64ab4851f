// Runs on a thread of its own: answers each list of signatures with libsodium's verdicts.
import { parentPort } from "node:worker_threads";
import sodium from "sodium-native";
import { LOADED } from "../src/server/intake/thread-pool.js";

export type SignedMessage = [signature: Uint8Array, message: Uint8Array, key: Uint8Array];

parentPort?.on("message", (list: SignedMessage[]) => {
  parentPort?.postMessage(list.map((signed) => sodium.crypto_sign_verify_detached(...signed)));
});
parentPort?.postMessage(LOADED);
