-- How many replies a wallet has paid for, and the output tokens of the largest.
ALTER TABLE runs ADD COLUMN replies INTEGER NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN largest_reply INTEGER NOT NULL DEFAULT 0;

-- Runs to which another process has added a record that their driver has not read yet.
CREATE TABLE wakeups (run INTEGER PRIMARY KEY) STRICT;

UPDATE runs SET status = 'sample'
WHERE status = 'cancelled' AND row IN (SELECT row FROM batches WHERE plan ->> 'is_sample');
