import { inTransaction } from "../../src/server/store/database.js";
import { Erasures } from "../../src/server/store/erasures.js";

/** Erases a record in the database alone, as a command on another machine would. */
export const erase = (world, address) =>
  inTransaction(world.sql, (sql) =>
    new Erasures(sql).add({ address, reason: "Asked for", erasedAt: new Date() }),
  );
