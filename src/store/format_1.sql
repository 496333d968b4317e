-- `doc` holds a row's JSON. The other columns repeat what queries filter or sort by; times are Unix milliseconds.

CREATE TABLE runs (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL,
    org TEXT NOT NULL,
    subject TEXT NOT NULL, -- a task's id, or the name of a job or an agent
    session_id TEXT,
    outcome TEXT,
    started_at INTEGER NOT NULL,
    cost_usd REAL,
    repo TEXT,
    price INTEGER, -- the cost line's figure, in ten-thousandths of a dollar
    shares TEXT, -- the price by model; null for a run that is not in the ledger
    doc TEXT NOT NULL
);
CREATE INDEX runs_live ON runs (seq) WHERE outcome IS NULL;
CREATE INDEX runs_owing_after ON runs (org) WHERE doc ->> '$.after.state' IN ('due', 'running');
CREATE INDEX runs_by_subject ON runs (subject, seq);
CREATE INDEX runs_ledger ON runs (started_at, org, kind, subject, repo, price, shares) WHERE shares IS NOT NULL;
CREATE INDEX runs_by_session ON runs (session_id);
CREATE INDEX runs_by_time ON runs (started_at, org, kind, cost_usd, outcome, session_id);

CREATE TABLE tasks (
    org TEXT NOT NULL,
    board TEXT NOT NULL,
    id TEXT NOT NULL,
    claimed INTEGER NOT NULL,
    has_worktree INTEGER NOT NULL,
    doc TEXT NOT NULL,
    PRIMARY KEY (org, board, id)
);
CREATE INDEX tasks_claimed ON tasks (org) WHERE claimed;
CREATE INDEX tasks_with_worktree ON tasks (org, id) WHERE has_worktree AND NOT claimed;

CREATE TABLE leases (org TEXT NOT NULL, task TEXT NOT NULL, doc TEXT NOT NULL, PRIMARY KEY (org, task));

CREATE TABLE jobs (name TEXT PRIMARY KEY, doc TEXT NOT NULL);

CREATE TABLE sessions (id TEXT PRIMARY KEY, doc TEXT NOT NULL);

CREATE TABLE outbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    org TEXT NOT NULL,
    lane TEXT NOT NULL,
    fate TEXT, -- null while the write is pending
    doc TEXT NOT NULL
);
CREATE INDEX outbox_pending ON outbox (org, lane, id) WHERE fate IS NULL;
CREATE INDEX outbox_set_aside ON outbox (org, lane) WHERE fate = 'set_aside';

CREATE TABLE entries (org TEXT NOT NULL, token TEXT NOT NULL, doc TEXT NOT NULL, PRIMARY KEY (org, token));

CREATE TABLE inbox (seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, recipient TEXT NOT NULL, doc TEXT NOT NULL);
CREATE INDEX inbox_by_recipient ON inbox (recipient, seq);

CREATE TABLE requests (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    scope TEXT NOT NULL,
    key TEXT NOT NULL,
    open INTEGER NOT NULL,
    told_open INTEGER NOT NULL DEFAULT 0, -- what the last notification said
    org TEXT,
    expires_at INTEGER, -- of an open question or alert
    doc TEXT NOT NULL
);
CREATE INDEX requests_by_key ON requests (scope, key);
CREATE INDEX requests_untold ON requests (id) WHERE open != told_open;
CREATE INDEX requests_expiring ON requests (org, expires_at) WHERE expires_at NOT NULL;
CREATE INDEX requests_open ON requests (scope) WHERE open;

CREATE TABLE decisions (id INTEGER PRIMARY KEY, run_id TEXT NOT NULL, doc TEXT NOT NULL);
CREATE INDEX decisions_by_run ON decisions (run_id);

CREATE TABLE facts (name TEXT PRIMARY KEY, doc TEXT NOT NULL);
