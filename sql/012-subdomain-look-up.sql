-- Reversed, the subdomains of one domain are neighbours, so the look-up finds them without reading every filing.
drop index filings_party_a, filings_party_b;
create index filings_party_a on filings ((reverse(party_a) collate "C"), id) where party_a is not null;
create index filings_party_b on filings ((reverse(party_b) collate "C"), id) where party_b is not null;
