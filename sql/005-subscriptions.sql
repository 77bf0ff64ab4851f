create table subscriptions (
  id bigint generated always as identity primary key,
  filing_id bigint not null,
  url text not null,
  host text not null,
  secret text not null,
  -- Kept here because a worker need not know the service's public URL.
  record_url text not null
);
create index on subscriptions (filing_id);

-- The outbox. A row is written in its event's own transaction, and removed once it is delivered or given up.
create table deliveries (
  id uuid primary key default gen_random_uuid(),
  subscription_id bigint not null references subscriptions on delete cascade,
  host text not null,
  event text not null check (event in ('anchored', 'superseded', 'contradicted')),
  happened_at timestamptz not null default now(),
  attempts integer not null default 0,
  due_at timestamptz not null default now(),
  -- When the row was last changed. If that lies in the future, the clock has been set back.
  changed_at timestamptz not null default now(),
  -- A worker has been sending it since changed_at.
  is_claimed boolean not null default false
);
create index on deliveries (subscription_id);
create index on deliveries (due_at);
create index on deliveries (host, attempts, due_at);
create index on deliveries (changed_at);
