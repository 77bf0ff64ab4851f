// Runs on each of the intake's threads, and checks whole records.

import { serveTasks } from "../src/disk/threads.js";
import { packedChecker } from "../src/server/intake/check.js";
import { fastSignatureCheck } from "../src/server/intake/signature-check.js";

export default serveTasks(packedChecker(fastSignatureCheck));
