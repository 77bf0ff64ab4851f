// Runs on a thread of its own: verifies the files of an audit that it is handed.
import { type Assignment, fileVerifier } from "../src/auditor/folder.js";
import { serveTasks, threadData } from "../src/disk/threads.js";
import { fastSignatureCheck } from "../src/server/intake/signature-check.js";

export default serveTasks(fileVerifier(threadData<Assignment>(), fastSignatureCheck));
