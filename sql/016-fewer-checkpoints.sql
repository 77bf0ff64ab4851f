-- A busy log signs a checkpoint every second. Any of them can be proved from the tiles, so once its entries are in a
-- batch, nearly all are deleted. The rest move to these tables: left where they are, each would keep a nearly empty
-- page of an index alive. A query of checkpoints, cosignatures or witnessed finds them too, unless it says ONLY.
create table kept_checkpoints (primary key (size, key_number)) inherits (checkpoints);
create table kept_cosignatures () inherits (cosignatures);
-- Without the witness, whose key would take nearly as much room as its cosignature.
create index on kept_cosignatures (size, origin_number);
create table kept_witnessed (primary key (origin_number, size)) inherits (witnessed);

do $$
declare
  name text;
begin
  foreach name in array array['checkpoints', 'cosignatures', 'witnessed'] loop
    execute format('drop trigger append_only on %I', name);
    execute format('create trigger never_changed before update or truncate on %I execute function refuse_change()', name);
    -- For each row, so that a statement on the parent table is refused too.
    execute format('create trigger append_only before update or delete on %I for each row execute function refuse_change()', 'kept_' || name);
    execute format('create trigger never_emptied before truncate on %I execute function refuse_change()', 'kept_' || name);
  end loop;
end $$;
