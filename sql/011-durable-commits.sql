-- A 201 promises that the record is on disk, and a checkpoint may leave the process only once it is too.
-- The server's default may say otherwise, and a session's setting does not survive a pooler. So after the
-- migrations every table gets a trigger that calls this, which holds for the writing transaction alone.
create function commit_durably() returns trigger language plpgsql as $$
begin
  perform set_config('synchronous_commit', 'on', true);
  return null;
end $$;
