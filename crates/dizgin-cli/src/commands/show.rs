//! `dizgin show`.

use std::process::ExitCode;

use dizgin::Result;

use crate::place::Place;
use crate::session::print_again;
use crate::terminal;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A run's id, the start of one, or `last`
    run: String,
}

impl Args {
    pub(crate) async fn run(self, place: &Place) -> Result<ExitCode> {
        let journal = place.existing_journal()?;
        let run = journal.find(&self.run).await?;
        if print_again(place, &journal, &journal.load(&run).await?, |_| true).await?.is_none() {
            terminal::note(format_args!("The run {run} is {}.", journal.info(&run).await?.status));
        }
        Ok(ExitCode::SUCCESS)
    }
}
