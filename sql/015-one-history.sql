-- A store files and signs only while it is known to be the log's newest copy. The rule is kept here, so that it
-- binds every process and every statement.

-- `chirograph log continue` gives the log a new origin. The origins are numbered from 1, as the keys are.
alter table later_keys add origin_number integer not null default 1;
alter table checkpoints add origin_number integer not null default 1;
alter table cosignatures add origin_number integer not null default 1,
  drop constraint cosignatures_pkey, add primary key (size, origin_number, witness);
alter table witnessed add origin_number integer not null default 1,
  drop constraint witnessed_pkey, add primary key (origin_number, size);
alter table witnesses
  add origin_number integer not null default 1,
  -- It has answered that it cosigned another history, and has not cosigned since.
  add is_inconsistent boolean not null default false;

-- In PL/pgSQL, which keeps its plans from one call to the next.
create function current_key() returns integer language plpgsql stable
  as 'begin return (select coalesce(max(number), 1) from later_keys); end';
create function current_origin() returns integer language plpgsql stable
  as 'begin return (select coalesce(max(origin_number), 1) from later_keys); end';

-- Each piece of evidence gets a row of its own, so that a command on any machine sees all of it.
alter table halts add cause text not null default 'witnesses', add origin_number integer not null default 1;
update halts set cause = 'behind' where checkpoint is not null;
drop index halts_in_force;
create unique index halts_in_force on halts (origin_number, md5(why)) where lifted_at is null;

-- Where the store was when it last became the newest. A copy carries this row to a place that does not match it.
-- `chirograph restore` removes the row.
create table custody (
  only_row boolean primary key default true check (only_row),
  oids text not null,
  timeline bigint,
  -- Of the embedded database's folder. Some file systems keep no birth time.
  folder_inode text,
  folder_birth text
);

-- Where the store is now. pg_restore and CREATE DATABASE change these OIDs, and pg_upgrade keeps them. The embedded
-- engine is told its folder when it starts. A standby has no timeline of its own.
create function this_place(out oids text, out timeline bigint, out folder_inode text, out folder_birth text)
language plpgsql as $$
begin
  oids := concat_ws(' ', (select oid from pg_database where datname = current_database()),
    to_regclass('custody_mark')::oid, to_regclass('filings')::oid);
  if not pg_is_in_recovery() then
    timeline := ('x' || left(pg_walfile_name(pg_current_wal_insert_lsn()), 8))::bit(32)::bigint;
  end if;
  folder_inode := nullif(current_setting('chirograph.folder_inode', true), '');
  folder_birth := nullif(current_setting('chirograph.folder_birth', true), '');
end $$;

create function take_custody() returns void language plpgsql as $$
begin
  -- Two restores into new servers hand out the same OIDs, in the order of the tables' names. The mark is made
  -- last here and before filings there, so no restore can repeat the pair.
  drop table if exists custody_mark;
  create table custody_mark ();
  delete from custody;
  insert into custody select true, * from this_place();
end $$;

-- An upgrade needs nobody, so the log of an earlier release is taken as it is found.
select take_custody() from log_identity;

-- The recorded halts, the gravest first. Evidence about an earlier origin no longer counts.
create view halts_now as
select cause, why from halts
where lifted_at is null and (cause in ('moving', 'retired') or origin_number = current_origin())
order by array_position(array['retired', 'moving', 'behind', 'witnesses'], cause), id;

-- Why this store must not file or sign. Null if it may.
create function halt_cause() returns text language plpgsql stable as $$
declare
  recorded text := (select cause from halts_now limit 1);
  held custody := (select custody from custody);
  here record := this_place();
begin
  if recorded is null and held.oids is null then return (select 'restored' from log_identity); end if;
  return case
    when recorded is not null then recorded
    when held.oids <> here.oids or held.folder_inode is distinct from here.folder_inode
      or held.folder_birth <> here.folder_birth then 'copied'
    -- Every recovery ends on a timeline above 1. pg_upgrade starts again at 1.
    when here.timeline not in (held.timeline, 1) then 'new_timeline'
  end;
end $$;

-- A hand-over takes this lock alone, and so waits for the transactions that have passed the check.
create function require_newest() returns void language plpgsql as $$
declare
  cause text;
begin
  perform pg_advisory_xact_lock_shared(x'63686972'::int, 4);
  -- Such a transaction cannot see a hand-over that it has just waited for, but it fails here after one.
  if current_setting('transaction_isolation') <> 'read committed' and not current_setting('transaction_read_only')::boolean then
    perform from custody for share;
  end if;
  select halt_cause() into cause;
  if cause is not null then
    raise exception 'The log is halted (%), so nothing is filed or signed. /readyz says what to do.', cause
      using errcode = '55C01';
  end if;
end $$;

create function only_if_newest() returns trigger language plpgsql as $$
begin
  perform require_newest();
  return new;
end $$;

create trigger only_if_newest before insert on unsealed execute function only_if_newest();
create trigger only_if_newest before insert on parked execute function only_if_newest();
create trigger only_if_newest before insert on pins execute function only_if_newest();
create trigger only_if_newest before insert on subscriptions execute function only_if_newest();
create trigger only_if_newest before insert on walks execute function only_if_newest();
create trigger only_if_newest before insert on log_entries execute function only_if_newest();
create trigger only_if_newest before insert on checkpoints execute function only_if_newest();
create trigger only_if_newest before insert on tokens for each row when (new.revoked_at is null)
  execute function only_if_newest();

-- A process of an older release does not know the rules of this one. So each filing gives its release's
-- WRITER_VERSION, and so does each transaction that seals. A release that changes the rules raises the number.
alter table unsealed add writer smallint;
alter table cosignatures alter origin_number drop default;

create function refuse_older_release() returns trigger language plpgsql as $$
begin
  raise exception 'A newer release has migrated the database, so this process may not file or sign. Upgrade it.'
    using errcode = '55C02';
end $$;

create function is_older_sealer() returns boolean language sql stable
  as $$ select current_setting('chirograph.writer', true) is distinct from '3' $$;

create trigger only_this_release before insert on unsealed for each row when (new.writer is distinct from 3)
  execute function refuse_older_release();
create trigger only_this_release before insert on log_entries when (is_older_sealer()) execute function refuse_older_release();
create trigger only_this_release before insert on checkpoints when (is_older_sealer()) execute function refuse_older_release();
-- Release 0.1.0 signs straight into this table.
create trigger only_this_release before insert on batches when (is_older_sealer()) execute function refuse_older_release();
