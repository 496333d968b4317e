-- This format only adds tables and their indexes, which `Store::open_untouched` relies on.

CREATE TABLE people (
    key TEXT PRIMARY KEY, -- the name in lower case
    doc TEXT NOT NULL
);

CREATE TABLE addresses (address TEXT PRIMARY KEY, person TEXT NOT NULL, doc TEXT NOT NULL);

CREATE TABLE pairing_codes (hash TEXT PRIMARY KEY, person TEXT NOT NULL, expires_at INTEGER NOT NULL);
