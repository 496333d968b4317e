-- `Store::open_untouched` relies on this: the format only adds tables and indexes, each index is one line,
-- and the commands that open a file untouched name none of them in `INDEXED BY`.

CREATE TABLE people (
    key TEXT PRIMARY KEY, -- the name in lower case
    doc TEXT NOT NULL
);

CREATE TABLE addresses (address TEXT PRIMARY KEY, person TEXT NOT NULL, doc TEXT NOT NULL);

CREATE TABLE pairing_codes (hash TEXT PRIMARY KEY, person TEXT NOT NULL, expires_at INTEGER NOT NULL);

-- What people have sent to the Telegram bot. A row is deleted when it has been handled.
CREATE TABLE telegram_updates (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    sent_at INTEGER NOT NULL,
    doc TEXT NOT NULL
);

-- What the bot is to send, and has sent.
CREATE TABLE telegram_messages (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    chat INTEGER NOT NULL,
    about TEXT NOT NULL,
    due INTEGER NOT NULL, -- it waits to be sent or edited
    open INTEGER NOT NULL, -- it has buttons or is about a request, and has not been closed
    note TEXT, -- set when it is closed
    queued_at INTEGER NOT NULL,
    doc TEXT NOT NULL
);
CREATE INDEX telegram_messages_about ON telegram_messages (about, chat);
CREATE INDEX telegram_messages_due ON telegram_messages (chat, seq) WHERE due;
CREATE INDEX telegram_messages_open ON telegram_messages (about) WHERE open;

CREATE INDEX runs_by_attempt ON runs (doc ->> '$.step.attempt') WHERE doc ->> '$.step.attempt' IS NOT NULL;
