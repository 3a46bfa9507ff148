//! `dizgin worker`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use dizgin::{Error, Result};

use crate::flags::{ModelFlags, count};
use crate::place::Place;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The agents whose runs it does. Runs find theirs by its name
    #[arg(value_name = "AGENT.toml", required = true)]
    pub(crate) agents: Vec<PathBuf>,
    /// How many requests and calls of each agent it does at once [default: 100]
    #[arg(long, value_name = "N", value_parser = count::<NonZeroUsize>)]
    pub(crate) jobs: Option<NonZeroUsize>,
    #[command(flatten)]
    pub(crate) model: ModelFlags,
}

impl Args {
    #[cfg(feature = "temporal")]
    pub(crate) async fn run(self, place: &Place) -> Result<ExitCode> {
        crate::temporal::worker::run(self, place.clone()).await.map(|()| ExitCode::SUCCESS)
    }

    #[cfg(not(feature = "temporal"))]
    pub(crate) async fn run(self, _place: &Place) -> Result<ExitCode> {
        Err(built_without_temporal())
    }
}

pub(super) fn built_without_temporal() -> Error {
    Error::invalid(
        "this dizgin was built without Temporal. In its repository, run \
         `cargo install --locked --path crates/dizgin-cli --features temporal`",
    )
}
