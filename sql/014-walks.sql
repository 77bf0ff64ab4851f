-- The service as a measurer.

-- It is not the log's key, and does not change with it. It is kept here so that every process and every backup has it.
create table measurer_key (
  only_row boolean primary key default true check (only_row),
  pem text not null
);

-- Agreements pin these by hash, so each is served for good.
create table walks (
  id bigint generated always as identity primary key,
  sha256 bytea not null unique,
  domain text not null,
  made_at timestamptz not null default now(),
  -- The JSON that is served: the record, its signature and the key.
  wrapper text not null,
  -- These three tell whether the walk can be reused.
  set_up text not null,
  results text not null,
  passed boolean not null,
  -- Null if the key could not be fetched.
  agreement_key text,
  key_first_seen timestamptz
);
create index walks_of_domain on walks (domain, made_at);

-- One process at a time walks a domain.
create table walk_leases (
  domain text primary key,
  turn bigint not null,
  ends_at timestamptz not null
);
