//! The database, with what this process knows besides: which runs it drives.

use std::collections::{HashMap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use dizgin_core::{RunId, Usd, bounds};
use rusqlite::{Connection, OptionalExtension, Params};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::database::{self, unusable};
use super::drivers::Drivers;
use super::listing::Kind;
use super::wallets::Waiter;
use crate::{Error, ErrorKind, Result};

/// A run's place in the `runs` table.
pub(super) type Row = i64;

pub(super) struct Store {
    pub(super) database: Connection,
    path: Option<PathBuf>,
    pub(super) drivers: Drivers,
    pub(super) driven: HashMap<Row, Driven>,
    /// By wallet, what this process's runs have reserved for requests in flight.
    pub(super) settling: HashMap<Row, Usd>,
    pub(super) waiters: VecDeque<Waiter>,
    /// For a store in memory, the size past which finished runs are dropped.
    pub(super) evict_at: usize,
}

/// A run that this process drives.
pub(super) struct Driven {
    ticket: u64,
    cancel: CancellationToken,
    /// Tells its driver that someone else has added a record.
    pub(super) changed: Arc<Notify>,
    /// Its own wallet, then those above it.
    pub(super) wallets: Vec<Row>,
    pub(super) in_flight: Usd,
}

/// How the store reaches the holder of a lease.
pub(super) struct Claim {
    /// Tells this lease from a later one on the same run.
    pub(super) ticket: u64,
    pub(super) cancel: CancellationToken,
    pub(super) changed: Arc<Notify>,
}

impl Store {
    pub(super) fn open(path: Option<&Path>) -> Result<Self> {
        let open = || {
            let path = path.map(database::create_private).transpose().map_err(unusable)?;
            Ok(Self {
                database: database::open(path.as_deref())?,
                drivers: Drivers::new(path.as_deref()),
                path,
                driven: HashMap::new(),
                settling: HashMap::new(),
                waiters: VecDeque::new(),
                evict_at: bounds::MEMORY_JOURNAL_BYTES,
            })
        };
        open().map_err(|error| name_store(path, error))
    }

    /// Says which store a fault is in.
    pub(super) fn name(&self, error: Error) -> Error {
        name_store(self.path.as_deref(), error)
    }

    pub(super) fn execute(&self, sql: &str, values: impl Params) -> Result<usize> {
        Ok(self.database.prepare_cached(sql)?.execute(values)?)
    }

    pub(super) fn select_one<T>(
        &self,
        sql: &str,
        values: impl Params,
        read: impl FnOnce(&rusqlite::Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.database.prepare_cached(sql)?.query_row(values, read).optional()?)
    }

    pub(super) fn select<T>(
        &self,
        sql: &str,
        values: impl Params,
        read: impl FnMut(&rusqlite::Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        Ok(self.database.prepare_cached(sql)?.query_map(values, read)?.collect::<Result<_, _>>()?)
    }

    pub(super) fn row(&self, run: &RunId) -> Result<Row> {
        let row =
            self.select_one("SELECT row FROM runs WHERE id = ?", [run.as_str()], |row| row.get(0))?;
        row.ok_or_else(|| no_such_run(run))
    }

    /// Whether the driver that a run's row names is still at it.
    pub(super) fn is_at_work(&self, row: Row, driver: Option<&str>) -> bool {
        driver.is_some_and(|name| {
            if self.drivers.is_own(name) {
                self.driven.contains_key(&row)
            } else {
                self.drivers.is_alive(name)
            }
        })
    }

    pub(super) fn is_driven(&self, row: Row) -> Result<bool> {
        let driver: Option<Option<String>> =
            self.select_one("SELECT driver FROM runs WHERE row = ?", [row], |row| row.get(0))?;
        Ok(self.is_at_work(row, driver.flatten().as_deref()))
    }

    /// Makes this process the run's one driver.
    pub(super) fn take_up(
        &mut self,
        run: &RunId,
        Claim { ticket, cancel, changed }: Claim,
    ) -> Result<Row> {
        let row = self.row(run)?;
        if self.is_driven(row)? {
            return Err(busy(run));
        }
        let driver = self.drivers.enlist().map_err(unusable)?.to_owned();
        self.execute("UPDATE runs SET driver = ? WHERE row = ?", (driver, row))?;
        self.execute("DELETE FROM cancels WHERE run = ?", [row])?;
        let wallets = self.wallets_of(row)?;
        self.driven.insert(row, Driven { ticket, cancel, changed, wallets, in_flight: Usd::ZERO });
        if self.driven.len().is_power_of_two() {
            database::size_log(&self.database, self.driven.len())?;
        }
        Ok(row)
    }

    /// Frees a run for every process.
    pub(super) fn let_go(&mut self, row: Row) -> Result<()> {
        self.hold(row, Usd::ZERO);
        let is_top = self.driven.remove(&row).is_some_and(|driven| driven.wallets.len() == 1);
        self.execute("UPDATE runs SET driver = NULL WHERE row = ?", [row])?;
        if is_top && self.path.is_none() { self.evict(row) } else { Ok(()) }
    }

    /// Frees the run that the lease with this ticket has, if any. Should the store fail, the run is
    /// still free for this process, and for others once this one has ended.
    pub(super) fn end_lease(&mut self, ticket: u64) {
        if let Some((&row, _)) = self.driven.iter().find(|(_, driven)| driven.ticket == ticket) {
            self.let_go(row).ok();
        }
    }

    pub(super) fn request_cancel(&self, run: &RunId) -> Result<bool> {
        let row = self.row(run)?;
        let is_driven = self.is_driven(row)?;
        match self.driven.get(&row) {
            Some(driven) => driven.cancel.cancel(),
            None if is_driven => {
                self.execute("INSERT OR IGNORE INTO cancels VALUES (?)", [row])?;
            }
            None => {}
        }
        Ok(is_driven)
    }

    /// Passes on the cancels and the decisions that other processes have stored.
    pub(super) fn deliver_signals(&self) -> Result<()> {
        let driven = |sql| -> Result<Vec<&Driven>> {
            let rows: Vec<Row> = self.select(sql, [], |row| row.get(0))?;
            Ok(rows.iter().filter_map(|row| self.driven.get(row)).collect())
        };
        driven("SELECT run FROM cancels")?.iter().for_each(|run| run.cancel.cancel());
        driven("SELECT run FROM wakeups")?.iter().for_each(|run| run.changed.notify_one());
        Ok(())
    }

    pub(super) fn remove(&self, run: &RunId) -> Result<()> {
        if self.info(run)?.kind == Kind::SubAgent {
            return Err(Error::invalid(format_args!(
                "{run} is a sub-agent's run. Delete the run that started it"
            )));
        }
        let family = "WITH RECURSIVE family (row) AS (
                          SELECT ? UNION SELECT runs.row FROM runs JOIN family ON runs.parent = family.row
                      ) SELECT row FROM family";
        let rows: Vec<Row> = self.select(family, [self.row(run)?], |row| row.get(0))?;
        for &row in &rows {
            if self.is_driven(row)? {
                return Err(busy(run));
            }
        }
        let deletions = [
            "DELETE FROM bodies WHERE digest IN (SELECT digest FROM body_uses WHERE run = ?1)
                 AND NOT EXISTS (SELECT 1 FROM body_uses WHERE digest = bodies.digest AND run != ?1)",
            "DELETE FROM body_uses WHERE run = ?",
            "DELETE FROM records WHERE run = ?",
            "DELETE FROM cancels WHERE run = ?",
            "DELETE FROM wakeups WHERE run = ?",
            "DELETE FROM batches WHERE row = ?",
            "DELETE FROM tasks WHERE batch = ?",
            // Else its batch would run the task again.
            "DELETE FROM tasks WHERE (batch, number) = (SELECT parent, substr(id, instr(id, '-') + 1) + 0
                 FROM runs WHERE row = ? AND kind = 'run')",
            "DELETE FROM runs WHERE row = ?",
        ];
        self.forget_deliveries(run);
        for row in rows {
            deletions.iter().try_for_each(|sql| self.execute(sql, [row]).map(drop))?;
        }
        Ok(())
    }
}

fn name_store(path: Option<&Path>, error: Error) -> Error {
    match path {
        _ if !matches!(error.kind(), ErrorKind::Store | ErrorKind::Unreadable) => error,
        Some(path) => error.within(format_args!("cannot use the store {}", path.display())),
        None => error.within("cannot use the store in memory"),
    }
}

pub(super) fn no_such_run(name: impl std::fmt::Display) -> Error {
    Error::new(
        ErrorKind::NotFound,
        format_args!("there is no run `{name}` in this store. `dizgin runs` lists them"),
    )
}

fn busy(run: &RunId) -> Error {
    Error::new(
        ErrorKind::Busy,
        format_args!(
            "the run {run} is being driven by another process or task. Wait until that stops, or cancel it"
        ),
    )
}
