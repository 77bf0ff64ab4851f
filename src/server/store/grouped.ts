import { grouped } from "../../core/base/grouped.js";

export { grouped };

/** Grouped reads by key. */
export function groupedLookUp<Key, Row>(
  select: (keys: Key[]) => Promise<readonly Row[]>,
  keyOf: (row: Row) => Key,
): (key: Key) => Promise<Row | undefined> {
  return grouped(async (keys: Key[]) => {
    const rows = new Map((await select([...new Set(keys)])).map((row) => [keyOf(row), row]));
    return keys.map((key) => rows.get(key));
  });
}
