-- Reversed, the subdomains of one domain are neighbours, so the look-up finds them without reading every filing.
create index on filings ((reverse(party_a) collate "C")) where party_a is not null;
create index on filings ((reverse(party_b) collate "C")) where party_b is not null;
