// Runs on each thread of `chirograph check`, and checks stored filings.
import { serveTasks } from "../src/disk/threads.js";
import { checkFiling } from "../src/server/operator/check-filing.js";

export default serveTasks(checkFiling);
