//! `dizgin export`.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use dizgin::testing::Scenario;
use dizgin::{Error, Result};
use serde::Serialize;

use crate::place::Place;
use crate::terminal::{self, style::NOTICE};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A run's id, the start of one, or `last`
    run: String,
    /// Write this new file, such as ahri.test.toml [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Serialize)]
struct Exported<'a> {
    scenario: &'a str,
}

impl Args {
    pub(crate) async fn run(self, place: &Place) -> Result<ExitCode> {
        let journal = place.existing_journal()?;
        let run = journal.find(&self.run).await?;
        let file = self.output.clone().or_else(|| redirection().filter(|_| !place.json));
        let text = Scenario::export(&journal, &run, file.as_deref().and_then(Path::parent)).await?;
        match &self.output {
            Some(output) => write_new(output, &text)?,
            None if place.json => {}
            None if io::stdout().is_terminal() => terminal::print(terminal::text(text.trim_end()))?,
            None => terminal::print(text.trim_end())?,
        }
        if place.json {
            terminal::print_json(&Exported { scenario: &text })?;
        }
        try_out(&text, &file.unwrap_or("the scenario".into()), place).await?;
        Ok(ExitCode::SUCCESS)
    }
}

/// The scenario that standard output goes to, where the system tells. Any other file, such as a
/// log, is not where the text will stay.
fn redirection() -> Option<PathBuf> {
    Path::new("/dev/stdout")
        .canonicalize()
        .ok()
        .filter(|path| path.extension().is_some_and(|end| end == "toml"))
}

/// Writes a file, unless there is one.
pub(super) fn write_new(path: &Path, text: &str) -> Result<()> {
    File::create_new(path).and_then(|mut file| file.write_all(text.as_bytes())).map_err(|error| {
        Error::invalid(format_args!(
            "cannot write {}: {error}. Name a new file, in a folder that exists",
            path.display()
        ))
    })
}

async fn try_out(text: &str, file: &Path, place: &Place) -> Result<()> {
    let setup = place.setup()?;
    let problem = match async { Scenario::parse(text, file)?.run(&setup).await }.await {
        Ok(verdict) => verdict.mismatches.first().map(ToString::to_string),
        Err(error) => Some(error.to_string()),
    };
    if let Some(problem) = problem {
        let problem = terminal::text(&problem);
        terminal::note(format_args!(
            "{NOTICE}warning{NOTICE:#}: it does not pass. The agent's files may have changed since the run.\n{problem}"
        ));
    }
    Ok(())
}
