-- While a row here is not lifted, no process signs a checkpoint.
create table halts (
  id bigint generated always as identity primary key,
  halted_at timestamptz not null default now(),
  why text not null,
  -- The signed checkpoint that the database does not extend, if that was the cause.
  checkpoint text,
  lifted_at timestamptz
);
create unique index halts_in_force on halts ((true)) where lifted_at is null;

create trigger never_removed before delete or truncate on halts execute function refuse_change();

-- When a row's next turn was set. One that lies in the future shows that the clock has been set back.
alter table proofs add scheduled_at timestamptz not null default now();
alter table branches add scheduled_at timestamptz not null default now();
create index on proofs (scheduled_at) where next_stamp_at is not null;
create index on branches (scheduled_at) where next_try_at is not null;

alter table branches
  -- An anchored branch keeps a next_try_at for two days from here, for its block to be looked at again.
  add anchored_at timestamptz,
  -- The calendar's last answer was that it does not know the commitment.
  add is_lost boolean not null default false,
  -- The batch's proof as it was when this branch's block was replaced. The block may yet come back.
  add withdrawn_proof bytea;
create index on branches (height) where header is not null;

update branches set anchored_at = now(), next_try_at = now(), attempts = 0
where state = 'anchored' and stamped_at > now() - interval '3 days';

-- The Bitcoin source's recent answers, which all workers share.
create table block_headers (
  network text not null,
  height bigint not null,
  fetched_at timestamptz not null,
  header text,
  problem text,
  primary key (network, height),
  check ((header is null) <> (problem is null))
);
