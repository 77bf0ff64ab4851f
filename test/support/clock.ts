export const HOUR = 3600;
export const DAY = 24 * HOUR;

/** Makes it as if this much time had passed, by moving every time that the database holds. A negative time sets the clock back. */
export async function passTime({ sql }, seconds) {
  const columns = await sql`
    select table_name, string_agg(format('%I = %I - make_interval(secs => %s)', column_name, column_name, ${String(seconds)}::text), ', ') as changes
    from information_schema.columns
    where table_schema = 'public' and data_type = 'timestamp with time zone' and table_name not in ('filings', 'migrations')
    group by table_name`;
  await sql.begin(async (transaction) => {
    // This turns off the triggers that keep history from changing.
    await transaction`set local session_replication_role = replica`;
    for (const { tableName, changes } of columns)
      await transaction.unsafe(`update ${tableName} set ${changes}`);
  });
}
