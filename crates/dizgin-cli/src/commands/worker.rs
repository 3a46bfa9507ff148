//! `dizgin worker` in a build without Temporal.

use std::ffi::OsString;
use std::process::ExitCode;

use dizgin::{Error, Result};

use crate::place::{NO_TEMPORAL, Place};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[arg(hide = true, allow_hyphen_values = true)]
    ignored: Vec<OsString>,
}

impl Args {
    pub(crate) async fn run(self, _place: &Place) -> Result<ExitCode> {
        Err(Error::invalid(NO_TEMPORAL))
    }
}
