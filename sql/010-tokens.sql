create table tokens (
  id integer generated always as identity primary key,
  name text not null,
  -- The SHA-256 of the token. A token is 256 random bits, so a slow hash would add nothing.
  hash bytea not null unique,
  -- Requests a minute, or zero for no limit. Null means the service's RATE_LIMIT.
  rate_limit integer,
  created_at timestamptz not null default now(),
  revoked_at timestamptz
);
create unique index on tokens (name) where revoked_at is null;

-- Counted in the statement that files the records. No filing says which token brought it.
create table token_filings (
  token_id integer not null references tokens,
  -- In UTC, such as 2026-10.
  month text not null,
  filings bigint not null,
  primary key (token_id, month)
);

-- So that a parked record is counted when it is filed.
alter table parked add token_id integer;
