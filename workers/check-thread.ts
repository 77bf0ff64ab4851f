// Runs on each of the intake's threads, and checks whole records.
import { recordChecker } from "../src/server/intake/check.js";
import { fastSignatureCheck } from "../src/server/intake/signature-check.js";
import { serveTasks } from "../src/server/intake/thread-pool.js";

serveTasks(recordChecker(fastSignatureCheck));
