//! The records that any process may add to a run, whether or not another drives it: a decision,
//! and the note that `on_wait` has been told.

use dizgin_core::{AskId, Decision, Event, Raw, Record, RunId};

use super::store::{Row, Store};
use super::wallets::stored;
use super::{Journal, Stored};
use crate::Result;
use crate::perform::now;

impl Journal {
    /// Records decisions on a run's waiting calls, and gives the run as they leave it. It needs no
    /// agent. Whoever drives the run now, or resumes it next, carries them out.
    ///
    /// # Errors
    ///
    /// If there is no such run, it is a sub-agent's, or one of the calls does not wait. Nothing is
    /// then recorded.
    pub async fn decide(&self, run: &RunId, decisions: Vec<(AskId, Decision)>) -> Result<Stored> {
        let id = run.clone();
        let decided = self.worker.write(move |store| {
            let (row, mut stored) = (store.row(&id)?, store.load(&id)?);
            stored.run.check_is_root()?;
            for event in stored.run.decision_events(decisions)? {
                let record = Record { at: now(), event };
                stored.run.apply(&record)?;
                store.insert_record(row, &record)?;
            }
            store.wake_driver(row).map(|()| stored)
        });
        decided.await
    }

    pub(crate) async fn mark_notified(&self, run: &RunId, asks: Vec<AskId>) -> Result<()> {
        let (id, record) = (run.clone(), Record { at: now(), event: Event::Notified(asks) });
        self.worker.write(move |store| store.insert_record(store.row(&id)?, &record)).await
    }
}

impl Store {
    fn insert_record(&self, row: Row, Record { at, event }: &Record) -> Result<()> {
        let sql = "INSERT INTO records (run, at, event) VALUES (?, ?, ?)";
        self.execute(sql, (row, stored(at.0), Raw::of(event).get())).map(drop)
    }

    fn wake_driver(&self, row: Row) -> Result<()> {
        match self.driven.get(&row) {
            Some(driven) => driven.changed.notify_one(),
            None if self.is_driven(row)? => {
                self.execute("INSERT OR IGNORE INTO wakeups VALUES (?)", [row])?;
            }
            None => {}
        }
        Ok(())
    }
}
