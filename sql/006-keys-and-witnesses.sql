-- The keys that followed the first, which stays in log_identity.
create table later_keys (
  number integer primary key check (number > 1),
  log_key text not null unique,
  -- The size of the latest checkpoint when this key took over.
  from_size bigint not null,
  started_at timestamptz not null default now()
);

-- It keys the hashes that stand for clients' addresses, and must outlive the log key that it came from.
create table client_secret (
  only_row boolean primary key default true check (only_row),
  secret bytea not null
);

-- Kept apart from the checkpoints, whose bytes are hashed into proofs. A witness signs the size and
-- root but not the log's signature, so one row serves whichever key signed that size.
create table cosignatures (
  size bigint not null,
  witness text not null,
  line text not null,
  primary key (size, witness)
);

-- The sizes whose cosignatures met the quorum.
create table witnessed (
  size bigint primary key
);

create trigger append_only before update or delete or truncate on later_keys execute function refuse_change();
create trigger append_only before update or delete or truncate on cosignatures execute function refuse_change();
create trigger append_only before update or delete or truncate on witnessed execute function refuse_change();

-- Work in progress: where each witness stands. It is named by its verifier key.
create table witnesses (
  witness text primary key,
  -- The size that it last said it holds. Only its word: that answer is not signed.
  reported_size bigint not null default 0,
  cosigned_size bigint not null default 0,
  -- The size in the request that it is answering now.
  asked_size bigint,
  -- False from the start of a process until the next request to it has ended.
  is_asked boolean not null default false,
  -- Requests that have failed in a row, and why the last one did.
  failures integer not null default 0,
  problem text,
  scheduled_at timestamptz not null default now(),
  next_try_at timestamptz not null default now()
);
