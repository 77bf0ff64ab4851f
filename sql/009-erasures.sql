-- The tombstone of a record that the operator had to remove.
create table erasures (
  filing_id bigint primary key,
  -- The log entry and the .ots are built from this and the record's hash, which stays in filings.
  note_hash bytea not null,
  erased_at timestamptz not null,
  reason text not null check (reason <> '')
);
create trigger append_only before update or delete or truncate on erasures execute function refuse_change();

-- The row keeps its identity, so that the record cannot be filed again in any signature order.
create function blank_filing() returns trigger language plpgsql as $$
begin
  update filings set record = '', note = '', party_a = null, party_b = null, visibility = 'unlisted'
  where id = new.filing_id;
  return null;
end $$;
create trigger blank_filing after insert on erasures for each row execute function blank_filing();

-- Only that trigger may change a filing, so there is no removal without a tombstone.
create or replace trigger append_only before update or delete or truncate on filings
  when (pg_trigger_depth() = 0) execute function refuse_change();
