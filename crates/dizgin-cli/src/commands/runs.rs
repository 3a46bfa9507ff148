//! `dizgin runs`.

use std::fmt::Write;
use std::io::{self, IsTerminal};
use std::process::ExitCode;

use dizgin::text::{clip, counted};
use dizgin::{Filter, Kind, Result, RunInfo, State, Timestamp};
use jiff::civil::Date;
use jiff::tz::TimeZone;

use crate::flags::count;
use crate::place::Place;
use crate::terminal::{self, style};

const SCREENFUL: usize = 30;
const TASK_BYTES: usize = 60;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only runs that stand so: waiting, running, crashed, answered, failed, budget_limit...
    #[arg(long)]
    status: Option<State>,
    /// Only runs of the agent with this name
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Only runs begun on this day or later, such as 2027-01-31
    #[arg(long, value_name = "DATE", value_parser = day)]
    since: Option<Date>,
    /// Only runs begun on this day or earlier
    #[arg(long, value_name = "DATE", value_parser = day)]
    until: Option<Date>,
    /// The runs of this batch, or the sub-agents' runs of this run
    #[arg(long, value_name = "RUN")]
    within: Option<String>,
    /// The latest so many [default: 30 on a terminal, else all]
    #[arg(long, value_name = "N", value_parser = count::<usize>)]
    limit: Option<usize>,
}

fn day(text: &str) -> Result<Date, &'static str> {
    text.parse().map_err(|_| "write a day, such as 2027-01-31")
}

impl Args {
    pub(crate) async fn run(self, place: &Place) -> Result<ExitCode> {
        let store = place.runs().await?;
        let within = match &self.within {
            Some(name) => Some(store.find(name).await?),
            None => None,
        };
        let filter = Filter {
            status: self.status,
            agent: self.agent,
            since: self.since.map(start_of),
            until: self.until.and_then(|day| day.tomorrow().ok()).map(start_of),
            within,
            before: None,
            limit: self.limit.or((io::stdout().is_terminal() && !place.json).then_some(SCREENFUL)),
        };
        let runs = store.runs(filter.clone()).await?;
        if place.json {
            return terminal::print_json(&runs).map(|()| ExitCode::SUCCESS);
        }
        let total = store.total(filter).await?;
        let shown = if total.runs > runs.len() as u64 {
            format!(" (the latest {} shown)", runs.len())
        } else {
            String::new()
        };
        let spend = terminal::dollars(total.usd, total.usd_unconfirmed);
        terminal::print(format_args!(
            "{}{}{shown}, {spend}",
            table(&runs),
            counted(total.runs, "run")
        ))?;
        Ok(ExitCode::SUCCESS)
    }
}

fn start_of(day: Date) -> Timestamp {
    let start =
        day.to_zoned_datetime(TimeZone::system()).map(|start| start.timestamp().as_millisecond());
    Timestamp(start.unwrap_or(i64::MAX).max(0).unsigned_abs())
}

fn table(runs: &[RunInfo]) -> String {
    let width =
        |of: fn(&RunInfo) -> &str| runs.iter().map(|run| of(run).chars().count().max(5)).max();
    let (Some(id), Some(agent)) = (width(|run| run.run.as_str()), width(|run| &run.agent)) else {
        return String::new();
    };
    let (zone, dim) = (TimeZone::system(), style::DIM);
    let mut table = format!(
        "{dim}{:id$}  {:16}  {:13}  STEPS  {:>9}  {:agent$}  TASK{dim:#}\n",
        "RUN", "STARTED", "STATUS", "COST", "AGENT"
    );
    for run in runs {
        let kind = if run.kind == Kind::Batch { "[batch] " } else { "" };
        writeln!(
            table,
            "{:id$}  {}  {:13}  {:5}  {:>9}  {:agent$}  {kind}{}",
            run.run,
            terminal::time(run.started, &zone).strftime("%F %R"),
            run.status.to_string(),
            run.steps,
            format!("{:.4}", run.bill.usd),
            terminal::line(&run.agent),
            terminal::line(&clip(&run.task, TASK_BYTES)),
        )
        .ok();
    }
    table
}
