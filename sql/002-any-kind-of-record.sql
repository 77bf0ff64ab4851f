-- The table of formats in the code says which kinds there are.
alter table filings drop constraint filings_kind_check;
