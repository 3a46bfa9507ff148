//! `dizgin rm`.

use std::process::ExitCode;

use dizgin::{Result, RunId};
use serde::Serialize;

use crate::place::Place;
use crate::terminal;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A run's id, the start of one, or `last`
    run: String,
}

#[derive(Serialize)]
struct Deleted {
    deleted: RunId,
}

impl Args {
    pub(crate) async fn run(self, place: &Place) -> Result<ExitCode> {
        let store = place.runs().await?;
        let run = store.find(&self.run).await?;
        store.remove(&run).await?;
        terminal::note(format_args!("Deleted {run}."));
        if place.json {
            terminal::print_json(&Deleted { deleted: run })?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
