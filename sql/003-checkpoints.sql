-- The checkpoints that the log has signed. A batch holds a copy of the one that its stamp covers.
create table checkpoints (
  size bigint not null,
  -- Which of the log's keys signed it, counting from 1. A new key signs the last size again.
  key_number integer not null,
  signed_at timestamptz not null,
  checkpoint bytea not null,
  primary key (size, key_number)
);

-- Each checkpoint of release 0.1.0 is already stored as a batch, so the first and the last are enough here.
insert into checkpoints select size, 1, sealed_at, checkpoint from batches
where size in ((select min(size) from batches), (select max(size) from batches));

create trigger append_only before update or delete or truncate on checkpoints execute function refuse_change();
