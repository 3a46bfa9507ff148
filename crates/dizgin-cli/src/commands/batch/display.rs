//! What a batch shows: results on standard output, and progress and a summary on standard error.

use std::io::{self, IsTerminal};
use std::time::Duration;

use dizgin::text::counted;
use dizgin::{BatchProgress, BatchReport, Result, RunId, State, Status, TaskResult};
use indicatif::{ProgressBar, ProgressStyle};

use crate::place::Place;
use crate::terminal::style::{DIM, NOTICE};
use crate::terminal::{dollars, line, note};
use crate::{exit, system};

const TEMPLATE: &str = "{wide_bar} {pos}/{len} · {msg} · {eta} left";

/// The progress bar. It is drawn only on a terminal.
#[derive(Clone)]
pub(super) struct Bar {
    bar: ProgressBar,
    shares_screen: bool,
}

impl Bar {
    pub(super) fn new() -> Self {
        let style = ProgressStyle::with_template(TEMPLATE).expect("the template is valid");
        Self {
            bar: ProgressBar::no_length().with_style(style),
            shares_screen: io::stdout().is_terminal(),
        }
    }

    pub(super) fn has_begun(&self) -> bool {
        self.bar.length().is_some()
    }

    pub(super) fn show(&self, progress: &BatchProgress<'_>) {
        if !self.has_begun() {
            note(format_args!("{DIM}batch {}{DIM:#}", progress.batch));
            // What earlier processes have done says nothing of the pace.
            self.bar.set_position(progress.done);
            self.bar.reset_eta();
            if !self.bar.is_hidden() {
                self.bar.enable_steady_tick(Duration::from_millis(200));
            }
        }
        self.bar.set_length(progress.tasks);
        self.bar.set_position(progress.done);
        self.bar.set_message(format!("{:.4}", progress.usd));
    }

    /// Unlike other output, this fails once the reader has gone, so that no money is spent for nobody.
    pub(super) fn deliver(&self, result: &TaskResult) -> Result<()> {
        let outcome = &result.outcome;
        if let (Status::Failed, Some(reason)) = (outcome.status, &outcome.reason) {
            let run = if result.has_run() { format!("{}: ", outcome.run) } else { String::new() };
            self.bar.suspend(|| note(format_args!("{NOTICE}!{NOTICE:#} {run}{}", line(reason))));
        }
        let json = format!("{}\n", line(&serde_json::to_string(result).map_err(exit::failed)?));
        let write = || system::write_whole(json.as_bytes());
        let written = if self.shares_screen { self.bar.suspend(write) } else { write() };
        written.map_err(|error| exit::failed(format_args!("cannot write a result: {error}")))
    }

    pub(super) fn clear(&self) {
        self.bar.finish_and_clear();
    }
}

pub(super) fn say_how_to_resume_on_temporal(batch: &RunId) {
    note(format_args!("{DIM}To go on, give the same command with:{DIM:#} --resume {batch}"));
}

/// Says how a batch stands, and what to type next.
pub(super) fn summarise(place: &Place, report: &BatchReport) {
    let (info, id) = (&report.info, report.info.run.as_str());
    let hint = |what: &str, words: &[&str]| {
        note(format_args!("{DIM}{what}:{DIM:#} {}", line(&place.command(words))));
    };
    let is_running = info.status == State::Running;
    if !report.has_all_tasks && !is_running && !place.is_temporal() {
        note(format_args!(
            "{NOTICE}The input broke off after {}.{NOTICE:#} Give the rest to another batch.",
            counted(report.tasks, "task")
        ));
    }
    if let Some(usd) = report.projected_usd().filter(|_| report.not_started > 0) {
        let tasks = counted(report.tasks - report.invalid, "task");
        note(format_args!("Projected cost of all {tasks}: about {usd:.4}"));
    } else if info.status == State::Sample {
        note("Too few runs of the sample have come to an end to project the cost of all.");
    }
    if report.count(Status::Waiting) > 0 {
        hint("To list those that wait", &["runs", "--within", id, "--status", "waiting"]);
    }
    if place.is_temporal() {
        if report.is_unfinished() || !report.has_all_tasks {
            say_how_to_resume_on_temporal(&info.run);
        }
    } else if info.status == State::Stopped(Status::BudgetLimit) && report.not_started > 0 {
        hint("To go on with a larger total", &["resume", id, "--total-usd", "X"]);
    } else if report.is_unfinished() && !is_running {
        hint("To go on", &["resume", id]);
    }
    let limits = [
        (Status::StepLimit, "--max-steps"),
        (Status::TimeLimit, "--max-minutes"),
        (Status::ErrorLimit, "--max-errors"),
    ];
    for (status, flag) in limits.into_iter().filter(|_| !is_running && !place.is_temporal()) {
        if report.count(status) > 0 {
            hint(
                &format!("To go on with those at {status}, give another limit"),
                &["resume", id, flag, "N"],
            );
        }
    }
    let others = [
        (report.under_way, if is_running { "running" } else { "interrupted" }),
        (report.invalid, "invalid"),
        (report.not_started, "not started"),
    ];
    let stopped = report.stopped.iter().map(|(status, count)| format!("{count} {status}"));
    let others = others.iter().filter(|(count, _)| *count > 0);
    let counts: String = stopped
        .chain(others.map(|(count, label)| format!("{count} {label}")))
        .map(|count| count + " · ")
        .collect();
    note(format_args!(
        "{} · {counts}{} of {} · {DIM}batch {id}{DIM:#}",
        counted(report.tasks, "task"),
        dollars(info.bill.usd, info.bill.usd_unconfirmed),
        info.max_usd
    ));
}
