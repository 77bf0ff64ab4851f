-- History: rows are added and never changed.

create table log_identity (
  only_row boolean primary key default true check (only_row),
  log_key text not null
);

create table filings (
  id bigint generated always as identity primary key,
  filed_at timestamptz not null,
  address bytea not null unique,
  -- What makes two filings the same: an agreement's signing_sha256, a receipt's address.
  identity bytea not null unique,
  kind text not null check (kind in ('agreement', 'receipt')),
  visibility text not null check (visibility in ('public', 'unlisted', 'private')),
  -- Set for public records only.
  party_a text,
  party_b text,
  note bytea not null,
  record bytea not null
);
create index filings_public on filings (id) where visibility = 'public';
create index filings_party_a on filings (party_a, id) where party_a is not null;
create index filings_party_b on filings (party_b, id) where party_b is not null;

-- Kept in the row: moving a record of a few kilobytes out of line costs a second insert and index.
alter table filings alter note set storage main, alter record set storage main;
do $$ begin
  alter table filings alter note set compression lz4, alter record set compression lz4;
exception when feature_not_supported then null;
end $$;

create table receipt_versions (
  address bytea primary key,
  -- The hash of the issuer's origin and the receipt_id.
  series bytea not null,
  -- The event hashes, joined. One version extends another if this starts with the other's.
  history bytea not null
);
create index on receipt_versions (series);

create table log_entries (
  index bigint primary key,
  filing_id bigint not null unique,
  entry bytea not null,
  -- The interior nodes that this leaf completes, joined, from level 1 upward.
  nodes bytea not null
);

create table batches (
  size bigint primary key,
  first_index bigint not null unique,
  sealed_at timestamptz not null default now(),
  checkpoint bytea not null
);

create function refuse_change() returns trigger language plpgsql as $$
begin
  raise exception '% on % is refused: log history is append-only', tg_op, tg_table_name;
end $$;

create trigger append_only before update or delete or truncate on log_identity execute function refuse_change();
create trigger append_only before update or delete or truncate on filings execute function refuse_change();
create trigger append_only before update or delete or truncate on receipt_versions execute function refuse_change();
create trigger append_only before update or delete or truncate on log_entries execute function refuse_change();
create trigger append_only before update or delete or truncate on batches execute function refuse_change();

-- Work in progress.

-- Ids commit out of order, so "above the last one sealed" would skip filings. A queue cannot.
create table unsealed (
  filing_id bigint primary key,
  entry bytea not null
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000);

create table proofs (
  size bigint primary key references batches,
  -- A bare timestamp from the batch's stamped digest, with every calendar's branch merged in.
  proof bytea,
  anchored boolean not null default false,
  stamp_attempts integer not null default 0,
  next_stamp_at timestamptz default now()
);
create index on proofs (next_stamp_at) where next_stamp_at is not null;
create index on proofs (size) where not anchored;

create table branches (
  id bigint generated always as identity primary key,
  size bigint not null references batches,
  calendar text not null,
  uri text not null,
  commitment bytea not null,
  stamped_at timestamptz not null default now(),
  state text not null default 'pending' check (state in ('pending', 'unchecked', 'anchored', 'abandoned')),
  attempts integer not null default 0,
  next_try_at timestamptz,
  network text,
  height bigint,
  header text,
  check ((state = 'anchored') = (header is not null))
);
create index on branches (size);
create index on branches (next_try_at) where next_try_at is not null;

create trigger never_removed before delete or truncate on proofs execute function refuse_change();
create trigger never_removed before delete or truncate on branches execute function refuse_change();

create table parked (
  address bytea primary key,
  kind text not null,
  status text not null check (status in ('waiting_for_key', 'expired', 'refused', 'duplicate')),
  parked_at timestamptz not null default now(),
  attempts integer not null default 0,
  -- While waiting, the next try. After an ending, when it is forgotten.
  due_at timestamptz not null,
  -- These three are erased at an ending. The client is a keyed hash, never an address.
  record bytea,
  key_host text,
  client text,
  ended_at timestamptz,
  codes text[] not null default '{key_url_unreachable}',
  duplicate_of bytea
);
create index on parked (due_at);
create index on parked (key_host, client) where status = 'waiting_for_key';
create index on parked (ended_at) where ended_at is not null;

-- How each calendar and the Bitcoin source have been answering.
create table sources (
  name text primary key,
  answers bigint not null,
  errors bigint not null,
  wrong bigint not null,
  is_up boolean not null
);
