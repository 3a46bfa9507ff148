//! `dizgin approve` and `dizgin deny`.

use std::process::ExitCode;

use dizgin::{Decision, Error, ErrorKind, Pending, Result, ResumeInput, Status, Stored};

use crate::flags::{AskFlags, LimitFlags};
use crate::place::Place;
use crate::session::{self, Console};
use crate::system::CtrlC;
use crate::{exit, terminal};

#[derive(clap::Args)]
pub(crate) struct Approve {
    #[command(flatten)]
    target: Target,
}

#[derive(clap::Args)]
pub(crate) struct Deny {
    #[command(flatten)]
    target: Target,
    /// Tell the model why
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

#[derive(clap::Args)]
struct Target {
    /// A run's id, the start of one, or `last`
    run: String,
    /// The id of the waiting call [default: all that wait; approve then asks, on a terminal]
    call: Option<String>,
    /// Let the run's history go to another server than the one that it has used
    #[arg(long)]
    new_server: bool,
    #[command(flatten)]
    limits: LimitFlags,
    #[command(flatten)]
    ask: AskFlags,
}

impl Approve {
    pub(crate) async fn run(self, place: &Place) -> Result<ExitCode> {
        let yes = self.target.call.is_some().then(Decision::yes);
        self.target.decide(place, yes).await
    }
}

impl Deny {
    pub(crate) async fn run(self, place: &Place) -> Result<ExitCode> {
        self.target.decide(place, Some(Decision { reason: self.reason, ..Decision::no() })).await
    }
}

impl Target {
    /// Gives the calls this decision, or with none asks about each.
    async fn decide(self, place: &Place, decision: Option<Decision>) -> Result<ExitCode> {
        let store = place.runs().await?;
        let run = store.find(&self.run).await?;
        let stored = store.load(&run).await?;
        let calls = self.calls(&stored)?;
        if decision.is_none() && !terminal::is_attended() {
            calls.iter().for_each(|pending| terminal::print_waiting(place, &run, pending));
            return Err(Error::invalid(
                "a yes must name its call, since there is no terminal to ask on. Type a command above",
            ));
        }
        let console = Console::new(self.ask, CtrlC::Cancels)?;
        let mut input = ResumeInput { new_server: self.new_server, ..ResumeInput::default() };
        for pending in calls {
            let call = pending.call.clone();
            let decision = match &decision {
                Some(decision) => Some(decision.clone().by(terminal::person("command line"))),
                None => console.decide(pending).await,
            };
            let Some(decision) = decision else { return Ok(exit::code(Status::Cancelled).into()) };
            input.decisions.push((call, decision));
        }
        session::resume(place, store, &stored, console, (input, self.limits)).await
    }

    fn calls(&self, stored: &Stored) -> Result<Vec<Pending>> {
        let (run, waiting) = (stored.run.id(), stored.run.pending());
        let is_meant = |pending: &&Pending| {
            self.call.as_ref().is_none_or(|call| call == pending.call.as_str())
        };
        let calls: Vec<_> = waiting.filter(is_meant).cloned().collect();
        let problem = match &self.call {
            _ if !calls.is_empty() => return Ok(calls),
            Some(call) => format!(
                "the run {run} has no waiting call `{call}`. It may have been decided already"
            ),
            None => format!("no call of the run {run} waits for a decision"),
        };
        let remedy = if stored.run.has_decision() {
            format!("`dizgin resume {run}` carries out what has been decided")
        } else {
            format!("`dizgin show {run}` says how it stands")
        };
        Err(Error::new(ErrorKind::NotFound, format_args!("{problem}. {remedy}")))
    }
}
