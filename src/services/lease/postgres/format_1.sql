-- The lock lets one of several hosts that start at once make the tables.
SELECT pg_advisory_xact_lock(hashtext('agent_worker_format'));

CREATE TABLE IF NOT EXISTS agent_worker_claims (
    board text NOT NULL,
    card text NOT NULL,
    fence bigint NOT NULL,
    -- Null while nobody has the card.
    claim text,
    expires_at timestamptz NOT NULL,
    -- The lease has run out, but the card is not In progress, so there is nothing to take over.
    dismissed boolean NOT NULL DEFAULT false,
    -- Who last began work on the card, and where.
    host text,
    host_name text,
    workspace text,
    -- When another host was first turned away in that one's favour.
    wanted_since timestamptz,
    PRIMARY KEY (board, card)
);
CREATE INDEX IF NOT EXISTS agent_worker_claims_open ON agent_worker_claims (board)
    WHERE claim IS NOT NULL AND NOT dismissed;

CREATE TABLE IF NOT EXISTS agent_worker_hosts (
    board text NOT NULL,
    host text NOT NULL,
    alive_until timestamptz NOT NULL,
    PRIMARY KEY (board, host)
);

-- Each shared job's latest slot.
CREATE TABLE IF NOT EXISTS agent_worker_slots (
    board text NOT NULL,
    job text NOT NULL,
    slot timestamptz NOT NULL,
    -- Null once the slot is given back.
    taker text,
    host_name text NOT NULL,
    PRIMARY KEY (board, job)
);

CREATE TABLE IF NOT EXISTS agent_worker_format (version integer PRIMARY KEY);
INSERT INTO agent_worker_format SELECT 1 WHERE NOT EXISTS (SELECT FROM agent_worker_format);
