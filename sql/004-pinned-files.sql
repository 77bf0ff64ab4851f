-- A file that records name by its hash. It is stored once, however many of them pin it.
create table pinned_files (
  sha256 bytea primary key,
  content bytea not null
);

-- A record holds a file only if the file was sent for that record, so no record shows what another holds.
create table pins (
  filing_id bigint not null,
  sha256 bytea not null references pinned_files,
  size integer not null,
  primary key (filing_id, sha256)
);
create index on pins (sha256);
