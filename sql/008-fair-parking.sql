alter table parked
  -- Records that wait for a host's well-known key URL have room of their own.
  add is_well_known boolean not null default false,
  -- When due_at was set. If that lies in the future, the clock has been set back.
  add scheduled_at timestamptz not null default now();
create index on parked (scheduled_at);
