//! Finding and listing runs, without reading their records.

use std::fmt;
use std::str::FromStr;

use dizgin_core::{Bill, Raw, RunId, Status, Timestamp, Usd};
use rusqlite::named_params;
use serde::de::{DeserializeOwned, IntoDeserializer};
use serde::{Deserialize, Serialize};

use super::database::decode;
use super::store::{Store, no_such_run};
use super::wallets::{WALLET, read_wallet, stored};
use crate::{Error, Result};

const HEADING: &str = "row, driver, status, id, kind, agent, task, started, updated, steps,
                       (SELECT id FROM runs AS above WHERE above.row = runs.parent)";

/// What a [`Filter`] means, but for whose runs it asks for.
const PASSES: &str = "(:agent IS NULL OR agent = :agent) AND started >= :since AND started < :until
    AND (NOT :by_state OR status IS :status)";

/// A run's line in a list.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunInfo {
    /// Its id.
    pub run: RunId,
    /// What it is.
    pub kind: Kind,
    /// How it stands.
    pub status: State,
    /// Its agent's name.
    pub agent: String,
    /// The start of its task.
    pub task: String,
    /// When it began.
    pub started: Timestamp,
    /// When it last stored anything.
    pub updated: Timestamp,
    /// How many steps it has taken.
    pub steps: u32,
    /// The most that it may cost.
    pub max_usd: Usd,
    /// What it has cost.
    #[serde(flatten)]
    pub bill: Bill,
    /// The run or batch that it belongs to.
    pub parent: Option<RunId>,
}

impl RunInfo {
    /// How much of a task a list shows.
    pub const TASK_BYTES: usize = 200;
}

/// What a line in a list is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// A run of an agent, by itself or in a batch.
    Run,
    /// A run that another run's call started.
    SubAgent,
    /// Many runs under one wallet.
    Batch,
}

/// How a run stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// A process drives it.
    Running,
    /// Its process died before it stopped. It can be resumed.
    Crashed,
    /// It is a batch that has run its sample. A resume runs the rest.
    Sample,
    /// It has stopped.
    #[serde(untagged)]
    Stopped(Status),
}

/// Which runs to list. The default is all that belong to no other run or batch.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// Only runs that stand so, those in batches included.
    pub status: Option<State>,
    /// Only those of the agent with this name.
    pub agent: Option<String>,
    /// Only those that began at this time or later.
    pub since: Option<Timestamp>,
    /// Only those that began before this time.
    pub until: Option<Timestamp>,
    /// Only the runs of this batch, or the sub-agents' runs of this run.
    pub within: Option<RunId>,
    /// Only those older than this one, for the next page.
    pub before: Option<RunId>,
    /// At most so many.
    pub limit: Option<usize>,
}

/// The sum of some runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Total {
    /// How many there are.
    pub runs: u64,
    /// What they cost.
    pub usd: Usd,
    /// The most that they may have cost besides.
    pub usd_unconfirmed: Usd,
}

impl Total {
    /// The sum with one more run's bill.
    #[must_use]
    pub fn with(self, bill: &Bill) -> Self {
        Self {
            runs: self.runs + 1,
            usd: self.usd + bill.usd,
            usd_unconfirmed: self.usd_unconfirmed + bill.usd_unconfirmed,
        }
    }
}

impl Kind {
    pub(super) fn as_str(self) -> &'static str {
        match self {
            Self::Run => "run",
            Self::SubAgent => "sub_agent",
            Self::Batch => "batch",
        }
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl FromStr for State {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "running" => Ok(Self::Running),
            "crashed" => Ok(Self::Crashed),
            "sample" => Ok(Self::Sample),
            _ => named(text).map(Self::Stopped).map_err(|error| {
                Error::invalid(format_args!("{error}, `running`, `crashed`, `sample`"))
            }),
        }
    }
}

pub(super) fn named<'a, T: Deserialize<'a>>(name: &'a str) -> Result<T, serde::de::value::Error> {
    T::deserialize(name.into_deserializer())
}

/// Reads the name in a column.
pub(super) fn decode_name<T: DeserializeOwned>(name: &str) -> Result<T> {
    decode(Raw::of(&name).get())
}

impl Store {
    pub(super) fn find(&self, name: &str) -> Result<RunId> {
        let id = |row: &rusqlite::Row<'_>| row.get::<_, String>(0);
        let mut ids = match name {
            "last" => self.select(
                "SELECT id FROM runs WHERE parent IS NULL ORDER BY row DESC LIMIT 1",
                [],
                id,
            )?,
            "" => Vec::new(),
            _ => self.select("SELECT id FROM runs WHERE id = ?", [name], id)?,
        };
        if ids.is_empty() && !matches!(name, "last" | "") {
            let sql = "SELECT id FROM runs WHERE id > ?1 AND id < ?1 || char(0x10ffff)
                       AND parent IS NULL ORDER BY id LIMIT 3";
            ids = self.select(sql, [name], id)?;
        }
        match &ids[..] {
            [] => Err(no_such_run(name)),
            [id] => Ok(id.as_str().into()),
            _ => Err(Error::invalid(format_args!(
                "more than one run starts with `{name}`, such as {}. Type more of the id",
                ids.join(" and ")
            ))),
        }
    }

    pub(super) fn info(&self, run: &RunId) -> Result<RunInfo> {
        let mut query = self
            .database
            .prepare_cached(&format!("SELECT {WALLET}, {HEADING} FROM runs WHERE id = ?"))?;
        let mut rows = query.query([run.as_str()])?;
        self.read_info(rows.next()?.ok_or_else(|| no_such_run(run))?)
    }

    pub(super) fn runs(&self, filter: &Filter) -> Result<Vec<RunInfo>> {
        let before = filter.before.as_ref().map(|run| self.row(run)).transpose()?;
        let (mut runs, most) = (Vec::new(), filter.limit.unwrap_or(usize::MAX));
        self.visit(HEADING, filter, before.unwrap_or(i64::MAX), |row| {
            if runs.len() < most {
                runs.push(self.read_info(row)?);
            }
            Ok(runs.len() < most)
        })?;
        Ok(runs)
    }

    pub(super) fn total(&self, filter: &Filter) -> Result<Total> {
        let mut total = Total::default();
        self.visit("row, driver, status", filter, i64::MAX, |row| {
            total = total.with(&read_wallet(row)?.bill);
            Ok(true)
        })?;
        Ok(total)
    }

    /// Shows `each` the rows that pass, the newest first, for as long as it asks for more.
    fn visit(
        &self,
        columns: &str,
        filter: &Filter,
        before: i64,
        mut each: impl FnMut(&rusqlite::Row<'_>) -> Result<bool>,
    ) -> Result<()> {
        // A run of a batch is listed by itself only when it is asked for by state. Choosing here,
        // and not in SQL, lets the other lists use the index of parents.
        let whose = match filter {
            Filter { status: Some(State::Sample), .. } => "parent IS :within",
            Filter { within: None, status: Some(_), .. } => "kind = 'run' AND :within IS NULL",
            _ => "parent IS :within",
        };
        let sql = format!(
            "SELECT {WALLET}, {columns} FROM runs
             WHERE row < :before AND {whose} AND {PASSES} ORDER BY row DESC"
        );
        let status = match filter.status {
            Some(State::Running | State::Crashed) | None => None,
            Some(state) => Some(state.to_string()),
        };
        let mut query = self.database.prepare_cached(&sql)?;
        let mut rows = query.query(named_params! {
            ":before": before,
            ":agent": filter.agent,
            ":since": filter.since.map_or(0, |at| stored(at.0)),
            ":until": filter.until.map_or(i64::MAX, |at| stored(at.0)),
            ":by_state": filter.status.is_some(),
            ":status": status,
            ":within": filter.within.as_ref().map(|run| self.row(run)).transpose()?,
        })?;
        while let Some(row) = rows.next()? {
            // Only a lock file tells a running run from a crashed one.
            let passes = filter.status.is_none() || filter.status == Some(self.read_state(row)?);
            if passes && !each(row)? {
                break;
            }
        }
        Ok(())
    }

    fn read_state(&self, row: &rusqlite::Row<'_>) -> Result<State> {
        let (driver, status): (Option<String>, Option<String>) = (row.get(9)?, row.get(10)?);
        Ok(match status {
            Some(status) if status == "sample" => State::Sample,
            Some(status) => State::Stopped(decode_name(&status)?),
            None if self.is_at_work(row.get(8)?, driver.as_deref()) => State::Running,
            None => State::Crashed,
        })
    }

    fn read_info(&self, row: &rusqlite::Row<'_>) -> Result<RunInfo> {
        let wallet = read_wallet(row)?;
        let time = |column: usize| row.get(column).map(i64::unsigned_abs).map(Timestamp);
        Ok(RunInfo {
            status: self.read_state(row)?,
            run: row.get::<_, String>(11)?.into(),
            kind: decode_name(&row.get::<_, String>(12)?)?,
            agent: row.get(13)?,
            task: row.get(14)?,
            started: time(15)?,
            updated: time(16)?,
            steps: row.get(17)?,
            parent: row.get::<_, Option<String>>(18)?.map(RunId::from),
            max_usd: wallet.cap,
            bill: wallet.bill,
        })
    }
}
