//! Reading a run back.

use std::sync::Arc;

use dizgin_core::{Digest, Event, Record, Run, RunId, Timestamp};
use serde::{Deserialize, Serialize};

use super::Stored;
use super::database::{damaged_run, decode};
use super::store::{Row, Store};
use crate::{Error, Result};

/// A record's place in the journal. Within a run, later records have greater ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position(pub i64);

impl Store {
    pub(super) fn records(&self, row: Row, after: Position) -> Result<Vec<(Position, Record)>> {
        self.some_records(row, after, i64::MAX)
    }

    fn some_records(
        &self,
        row: Row,
        after: Position,
        most: i64,
    ) -> Result<Vec<(Position, Record)>> {
        let sql = "SELECT position, at, event FROM records WHERE run = ? AND position > ?
                   ORDER BY position LIMIT ?";
        let records = self.select(sql, (row, after.0, most), |row| {
            let (position, at) =
                (Position(row.get(0)?), Timestamp(row.get::<_, i64>(1)?.unsigned_abs()));
            let event = decode(row.get_ref(2)?.as_str()?);
            Ok(event.map(|event| (position, Record { at, event })))
        })?;
        records.into_iter().collect()
    }

    pub(super) fn body(&self, digest: Digest) -> Result<String> {
        let sql = "SELECT text FROM bodies WHERE digest = ?";
        self.select_one(sql, [digest.as_bytes()], |row| row.get(0))?
            .ok_or_else(|| damaged_run("a body is missing"))
    }

    pub(super) fn load(&self, id: &RunId) -> Result<Stored> {
        Ok(self.load_with_end(id)?.0)
    }

    /// A run, and the position of its last record.
    pub(super) fn load_with_end(&self, id: &RunId) -> Result<(Stored, Position)> {
        let row = self.row(id)?;
        let Some((first, Record { at, event: Event::Started(start) })) =
            self.some_records(row, Position::default(), 1)?.pop()
        else {
            return Err(Error::invalid(format_args!(
                "{id} is a batch, not a run. Name one of its runs"
            )));
        };
        let spec = decode(&self.body(start.spec)?)?;
        let mut run = Run::new(id.clone(), Arc::new(spec), start, at);
        let before_summary = "SELECT checkpoint - 1 FROM runs WHERE row = ?";
        let after = self.select_one(before_summary, [row], |row| row.get(0).map(Position))?;
        let mut end = after.unwrap_or_default().max(first);
        for (position, record) in self.records(row, end)? {
            run.apply(&record).map_err(damaged_run)?;
            end = position;
        }
        Ok((Stored { run, funds: self.funds(&self.wallets_of(row)?)? }, end))
    }
}
