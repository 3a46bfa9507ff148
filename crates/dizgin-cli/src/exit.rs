//! Exit statuses.

use std::fmt::Display;
use std::process::ExitCode;

use dizgin::{Error, ErrorKind, Status};
use serde::Serialize;

use crate::terminal;

pub(crate) const HELP: &str = "Exit status: 0 answered, 1 failed, 2 wrong command or agent file, \
    3 stopped at a limit, 4 waiting for a decision, 5 the model stopped, 130 cancelled.";

pub(crate) const WRONG_INPUT: u8 = 2;

/// As much of a result as there is when the machinery fails.
#[derive(Serialize)]
struct Failed {
    status: Status,
    reason: String,
}

/// What `--json` prints with exit status 2.
#[derive(Serialize)]
struct Refused<'a> {
    error: &'a str,
}

pub(crate) fn code(status: Status) -> u8 {
    match status {
        Status::Answered => 0,
        Status::Failed => 1,
        Status::StepLimit
        | Status::BudgetLimit
        | Status::ErrorLimit
        | Status::Looping
        | Status::TimeLimit
        | Status::ContextLimit => 3,
        Status::Waiting => 4,
        Status::ModelStopped => 5,
        Status::Cancelled => 130,
    }
}

/// A fault of the machine, not of what the user typed.
pub(crate) fn failed(cause: impl Display) -> Error {
    Error::new(ErrorKind::Store, cause)
}

pub(crate) fn report(error: &Error, json: bool) -> ExitCode {
    terminal::error(error);
    if matches!(error.kind(), ErrorKind::Invalid | ErrorKind::NotFound) {
        return refuse(&error.to_string(), json);
    }
    if json {
        terminal::print_json(&Failed { status: Status::Failed, reason: error.to_string() }).ok();
    }
    code(Status::Failed).into()
}

/// Reports a command line that could not be parsed. To clap, `--help` and `--version` are errors too.
pub(crate) fn report_usage(error: &clap::Error, json: bool) -> ExitCode {
    error.print().ok();
    if !error.use_stderr() {
        return ExitCode::SUCCESS;
    }
    let message = error.render().to_string();
    refuse(message.trim_start_matches("error: ").trim_end(), json)
}

fn refuse(error: &str, json: bool) -> ExitCode {
    if json {
        terminal::print_json(&Refused { error }).ok();
    }
    WRONG_INPUT.into()
}
