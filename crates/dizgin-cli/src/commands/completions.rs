//! `dizgin completions`.

use std::process::ExitCode;

use clap::CommandFactory;
use clap_complete::Shell;
use dizgin::Result;

use crate::{Cli, terminal};

#[derive(clap::Args)]
#[command(after_help = "For bash, add this to ~/.bashrc: source <(dizgin completions bash)")]
pub(crate) struct Args {
    /// The shell
    shell: Shell,
}

impl Args {
    pub(crate) fn run(self) -> Result<ExitCode> {
        // The generator panics if it cannot write, as on a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "dizgin", &mut script);
        terminal::print(String::from_utf8_lossy(&script).trim_end())?;
        Ok(ExitCode::SUCCESS)
    }
}
