//! `dizgin show`.

use std::process::ExitCode;

use dizgin::{Result, State};

use crate::place::Place;
use crate::report::Report;
use crate::store::Store;
use crate::{terminal, web};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A run's or a batch's id, the start of one, or `last`
    run: String,
    /// Print long inputs, results and summaries whole
    #[arg(long)]
    full: bool,
    /// Write one self-contained web page, with a chart, to standard output
    #[arg(long, conflicts_with = "json")]
    html: bool,
}

impl Args {
    pub(crate) async fn run(self, place: &Place) -> Result<ExitCode> {
        let store = place.runs().await?;
        let run = store.find(&self.run).await?;
        if let Some(journal) = store.journal_of_batch(&run).await? {
            return super::batch::show(place, &journal, &run).await;
        }
        let report = Report::load(&store, &run).await?;
        if place.json {
            terminal::print_json(&report.json())?;
        } else if self.html {
            terminal::print(web::file(&report))?;
        } else {
            terminal::print(terminal::timeline(&report, self.full))?;
            say_what_is_next(place, &store, &report).await?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

async fn say_what_is_next(place: &Place, store: &Store, report: &Report) -> Result<()> {
    let run = &report.info.run;
    if let Some(outcome) = report.outcome() {
        let undone = terminal::undone_writes(store, report.receipt.run().spec(), &outcome).await?;
        return terminal::print_result(place, &outcome, &undone, true);
    }
    report.pending().for_each(|pending| terminal::print_waiting(place, run, pending));
    if report.info.status == State::Crashed {
        let resume = place.command(&["resume", run.as_str()]);
        terminal::note(format_args!("Its process died. To go on: {}", terminal::line(&resume)));
    }
    Ok(())
}
