//! The `dizgin` command.

mod commands;
mod env_file;
mod exit;
mod flags;
mod place;
mod report;
mod session;
mod store;
mod system;
mod telemetry;
#[cfg(feature = "temporal")]
mod temporal;
mod terminal;
mod web;

use std::process::ExitCode;

use clap::Parser;

use crate::commands::Command;
use crate::place::Place;
use crate::telemetry::Telemetry;

/// Runs tool-calling LLM agents within your rules: steps, dollars, errors, and your yes.
#[derive(Parser)]
#[command(name = "dizgin", version, after_help = exit::HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    place: Place,
}

fn main() -> ExitCode {
    let Cli { command, place } = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => return exit::report_usage(&error, has_json_flag()),
    };
    system::hide_own_environment();
    let _telemetry = place.env().ok().as_ref().and_then(Telemetry::start);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let result = runtime.map_err(exit::failed).and_then(|runtime| {
        let result = runtime.block_on(command.run(&place));
        // A tool that is stuck in a blocking call must not keep the process alive.
        runtime.shutdown_background();
        result
    });
    result.unwrap_or_else(|error| exit::report(&error, place.json))
}

/// Whether `--json` is among arguments that could not be parsed.
fn has_json_flag() -> bool {
    let mut flags = std::env::args_os().skip(1).take_while(|argument| argument != "--");
    flags.any(|flag| flag == "--json")
}
