export { anchoringOf } from "../intake/status.js";
