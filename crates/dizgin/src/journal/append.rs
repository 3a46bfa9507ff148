//! Writing: a run's row, its records, and what they do to its wallets.

use dizgin_core::{AskId, Body, Charge, Event, Funds, Record, Run, RunId, Status, Timestamp, Usd};

use super::Position;
use super::listing::Kind;
use super::store::{Row, Store};
use super::wallets::stored;
use crate::{Error, ErrorKind, Result};

/// What a list says of a run from its start.
pub(super) struct Heading {
    pub(super) id: RunId,
    pub(super) kind: Kind,
    pub(super) parent: Option<RunId>,
    pub(super) agent: String,
    pub(super) task: String,
    pub(super) at: Timestamp,
    pub(super) cap: Usd,
}

/// Records that are stored together, with how they leave the run.
pub(super) struct Entries {
    records: Vec<Entry>,
    bodies: Vec<Body>,
    status: Option<Status>,
    steps: u32,
    cap: Usd,
}

struct Entry {
    at: Timestamp,
    event: String,
    charge: Option<Charge>,
    is_summary: bool,
    decides: Option<AskId>,
}

/// How the wallets stand after some records.
pub(crate) struct Saved {
    pub(crate) funds: Funds,
    /// The last record was a reservation that no longer fits, and was left out.
    pub(crate) is_refused: bool,
    /// The records that others had added since the driver last stored any.
    pub(crate) from_others: Vec<Record>,
    /// The position of the run's last record.
    pub(super) end: Position,
}

impl Entries {
    pub(super) fn new(run: &Run, records: &[Record], bodies: Vec<Body>) -> Self {
        let entry = |Record { at, event }: &Record| Entry {
            at: *at,
            event: serde_json::to_string(event).expect("a record encodes"),
            charge: event.charge(),
            is_summary: matches!(event, Event::Summarised { .. }),
            decides: decided(event).cloned(),
        };
        Self {
            records: records.iter().map(entry).collect(),
            bodies,
            status: run.stop().map(|stop| stop.status),
            steps: run.steps(),
            cap: run.limits().max_usd,
        }
    }

    /// Of two decisions on one question, the one that is stored first holds.
    fn check_against(&self, stored: &[Record]) -> Result<()> {
        let is_own =
            |ask: &&AskId| self.records.iter().any(|own| own.decides.as_ref() == Some(ask));
        match stored.iter().filter_map(|record| decided(&record.event)).find(is_own) {
            Some(ask) => Err(Error::new(
                ErrorKind::Busy,
                format_args!(
                    "someone else has just decided the call `{ask}`, and that decision holds. Resume the run"
                ),
            )),
            None => Ok(()),
        }
    }
}

fn decided(event: &Event) -> Option<&AskId> {
    if let Event::Decided { ask, .. } = event { Some(ask) } else { None }
}

impl Store {
    pub(super) fn create(&self, heading: &Heading) -> Result<()> {
        let Heading { id, kind, parent, agent, task, at, cap } = heading;
        let parent = parent.as_ref().map(|parent| self.row(parent)).transpose()?;
        let sql =
            "INSERT OR IGNORE INTO runs (id, kind, parent, agent, task, started, updated, cap)
                   VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?6, ?7)";
        let values =
            (id.as_str(), kind.as_str(), parent, agent, task, stored(at.0), stored(cap.nanos()));
        match self.execute(sql, values)? {
            0 => Err(Error::new(
                ErrorKind::Busy,
                format_args!("the run {id} exists already. Resume it"),
            )),
            _ => Ok(()),
        }
    }

    /// Stores records after the one at `end`, and enters their charges in every wallet of the run.
    pub(super) fn append(&mut self, row: Row, end: Position, entries: Entries) -> Result<Saved> {
        let (positions, from_others): (Vec<_>, Vec<_>) =
            self.records(row, end)?.into_iter().unzip();
        if !from_others.is_empty() {
            entries.check_against(&from_others)?;
            self.execute("DELETE FROM wakeups WHERE run = ?", [row])?;
        }
        let end = positions.last().copied().unwrap_or(end);
        let wallets =
            self.driven.get(&row).map_or_else(|| vec![row], |driven| driven.wallets.clone());
        // A run stores nothing while its request is in flight, so whatever it held has ended.
        self.hold(row, Usd::ZERO);
        let mut saved = Saved { funds: self.funds(&wallets)?, is_refused: false, from_others, end };
        saved.funds.own.cap = entries.cap;
        let mut checkpoint = 0;
        for entry in &entries.records {
            if let Some(charge) = entry.charge {
                saved.is_refused = !saved.funds.admits(charge);
                if saved.is_refused {
                    break;
                }
                saved.funds.charge(charge);
                self.hold(row, if let Charge::Reserve(usd) = charge { usd } else { Usd::ZERO });
            }
            let sql = "INSERT INTO records (run, at, event) VALUES (?, ?, ?)";
            self.execute(sql, (row, stored(entry.at.0), &entry.event))?;
            saved.end = Position(self.database.last_insert_rowid());
            if entry.is_summary {
                checkpoint = saved.end.0;
            }
        }
        entries.bodies.iter().try_for_each(|body| self.keep_body(row, body))?;
        if entries.records.iter().any(|entry| entry.charge.is_some()) {
            self.save_bills(&wallets, &saved.funds)?;
        }
        if let Some(last) = entries.records.last() {
            let sql = "UPDATE runs SET updated = ?, status = ?, steps = ?, cap = ?,
                       checkpoint = max(checkpoint, ?) WHERE row = ?";
            let status = entries.status.map(|status| status.to_string());
            let cap = stored(entries.cap.nanos());
            self.execute(sql, (stored(last.at.0), status, entries.steps, cap, checkpoint, row))?;
        }
        Ok(saved)
    }

    pub(super) fn keep_body(&self, row: Row, Body { digest, text }: &Body) -> Result<()> {
        self.execute(
            "INSERT OR IGNORE INTO bodies VALUES (?, ?)",
            (digest.as_bytes(), text.as_str()),
        )?;
        self.execute("INSERT OR IGNORE INTO body_uses VALUES (?, ?)", (row, digest.as_bytes()))
            .map(drop)
    }
}
