-- A run or a batch, with its wallet. All but the wallet and the driver restates the records.
CREATE TABLE runs (
    row INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL,
    parent INTEGER, -- the row whose wallet this one also pays from
    agent TEXT NOT NULL,
    task TEXT NOT NULL,
    started INTEGER NOT NULL,
    updated INTEGER NOT NULL,
    status TEXT, -- null until it stops
    steps INTEGER NOT NULL DEFAULT 0,
    checkpoint INTEGER NOT NULL DEFAULT 0, -- the position of its last summary
    driver TEXT, -- the name of the lock file of the process that drives it
    cap INTEGER NOT NULL, -- money is in billionths of a dollar
    usd INTEGER NOT NULL DEFAULT 0,
    usd_unconfirmed INTEGER NOT NULL DEFAULT 0,
    input INTEGER NOT NULL DEFAULT 0,
    cache_write INTEGER NOT NULL DEFAULT 0,
    cache_read INTEGER NOT NULL DEFAULT 0,
    output INTEGER NOT NULL DEFAULT 0,
    web_searches INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX runs_by_parent ON runs (parent);

CREATE TABLE records (
    position INTEGER PRIMARY KEY,
    run INTEGER NOT NULL,
    at INTEGER NOT NULL,
    event TEXT NOT NULL -- JSON
) STRICT;
CREATE INDEX records_by_run ON records (run);

CREATE TABLE bodies (digest BLOB PRIMARY KEY, text TEXT NOT NULL) STRICT;
CREATE TABLE body_uses (run INTEGER, digest BLOB, PRIMARY KEY (run, digest)) STRICT, WITHOUT ROWID;
CREATE INDEX body_uses_by_digest ON body_uses (digest);

-- Runs that someone has asked their driver to cancel.
CREATE TABLE cancels (run INTEGER PRIMARY KEY) STRICT;

-- What a batch has besides its row in `runs`.
CREATE TABLE batches (
    row INTEGER PRIMARY KEY,
    key BLOB, -- the same for batches of the same work
    has_all_tasks INTEGER NOT NULL DEFAULT 0,
    plan TEXT NOT NULL -- JSON
) STRICT;

-- The id of a task's run is its batch's id, a hyphen, and its number.
CREATE TABLE tasks (
    batch INTEGER,
    number INTEGER,
    id TEXT NOT NULL, -- JSON
    problem TEXT, -- why it cannot be run
    delivered TEXT, -- the status of the last result that the caller was given
    message TEXT, -- JSON, until its run has it
    PRIMARY KEY (batch, number)
) STRICT;
