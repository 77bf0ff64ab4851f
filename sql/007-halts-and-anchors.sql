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
