// The parts of undici that we use. Importing the package whole would also replace the dispatcher of the program's
// own `fetch`, which on Node 20 then refuses any request that states its Content-Length.
import api from "undici/lib/api/index.js";
import buildConnector from "undici/lib/core/connect.js";
import BareClient from "undici/lib/dispatcher/client.js";

export class Client extends BareClient {}
Object.assign(Client.prototype, api);

export { buildConnector };
