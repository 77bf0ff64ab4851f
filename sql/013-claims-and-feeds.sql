-- The slots that filings hold: an order's id, a replaced agreement, a place in a chain of statements.
-- A slot is a hash, and is kept when its record is erased.
create table claims (
  slot bytea primary key
);
create trigger append_only before update or delete or truncate on claims execute function refuse_change();

-- Where each statement stands. It names no domain, so it is kept after an erasure, and the chain can go on.
create table statements (
  filing_id bigint primary key,
  agreement_id bigint not null,
  -- The author's place among the agreement's parties, from 0.
  author smallint not null,
  -- Its place in that party's chain, from 1.
  number integer not null
);
create index on statements (agreement_id);
create trigger append_only before update or delete or truncate on statements execute function refuse_change();

-- Each party's entries in the log, with the key that it must hold, or have taken over from, to read them.
create table feeds (
  domain text collate "C" not null,
  index bigint not null,
  public_key text not null,
  primary key (domain, index)
);
-- Only an erasure looks rows up this way, and this kind of index costs a filing next to nothing.
create index on feeds using brin (index);

-- From each party's domain to its key. Sealing moves them to feeds.
alter table unsealed add readers jsonb;

-- The agreements of earlier releases. A filing note lists the keys in the parties' order. SQL_ASCII takes the bytes as
-- they are, whatever the database's encoding. Domains are compared without case, spaces or a final dot, and in lower
-- case the Kelvin sign is a k.
create temporary view earlier_readers as
select f.id as filing_id, seen ->> 'public_key' as public_key, substring(
    lower(replace(party ->> 'domain', convert_from('\xe284aa', 'SQL_ASCII'), 'k') collate "C") from '[a-z0-9].*[a-z0-9]'
  ) as domain
from filings f, rows from (
    json_array_elements(nullif(convert_from(f.record, 'SQL_ASCII'), '')::json -> 'parties'),
    json_array_elements(nullif(convert_from(f.note, 'SQL_ASCII'), '')::json -> 'keys')
  ) as both_lists (party, seen)
where f.kind = 'agreement';

insert into feeds select domain, index, public_key from earlier_readers join log_entries using (filing_id) order by index;
update unsealed set readers = (
  select jsonb_object_agg(domain, public_key) from earlier_readers where filing_id = unsealed.filing_id);
drop view earlier_readers;

create function erase_dependents() returns trigger language plpgsql as $$
begin
  -- In this order, so that a filing that is being sealed just now is found in one place or the other.
  update unsealed set readers = null where filing_id = new.filing_id;
  delete from feeds where index = (select index from log_entries where filing_id = new.filing_id);
  insert into erasures (filing_id, note_hash, erased_at, reason)
  select id, sha256(note), new.erased_at, new.reason from statements join filings on id = filing_id
  where agreement_id = new.filing_id on conflict do nothing;
  return null;
end $$;
-- Triggers fire in the order of their names. blank_filing comes first, and waits for statements that are being filed.
create trigger erase_dependents after insert on erasures for each row execute function erase_dependents();

-- The feeds have promised that no offer which had to be filed before this time will be filed. It is stored,
-- so that the promise holds even if the clock is set back.
create table offer_cutoff (
  only_row boolean primary key default true check (only_row),
  cutoff timestamptz not null
);

-- For a transaction that files offers: the time by which they are judged. The cutoff cannot move until it ends.
create function hold_offer_cutoff() returns timestamptz language plpgsql as $$
begin
  perform pg_advisory_xact_lock_shared(x'63686972'::int, 100);
  return greatest(clock_timestamp(), (select cutoff from offer_cutoff));
end $$;

-- Waits for the offers that are being filed, and moves the cutoff to the present. Filing waits meanwhile, so a
-- cutoff that is very recent is used as it is, and the wait for the lock is short.
create function advance_offer_cutoff() returns timestamptz language plpgsql set lock_timeout = '1s' as $$
declare
  result timestamptz := (select cutoff from offer_cutoff);
begin
  if result > clock_timestamp() - interval '200 milliseconds' then return result; end if;
  perform pg_advisory_xact_lock(x'63686972'::int, 100);
  insert into offer_cutoff (cutoff) values (date_trunc('milliseconds', clock_timestamp()))
  on conflict (only_row) do update set cutoff = greatest(offer_cutoff.cutoff, excluded.cutoff)
  returning cutoff into result;
  return result;
end $$;
