// Runs on each of the intake's threads, and checks whole records.
import { recordChecker } from "../src/server/intake/check.js";
import { onMessages } from "../src/server/intake/check-messages.js";
import { fastSignatureCheck } from "../src/server/intake/signature-check.js";
import { serveTasks } from "../src/server/intake/thread-pool.js";

serveTasks(onMessages(recordChecker(fastSignatureCheck)));
