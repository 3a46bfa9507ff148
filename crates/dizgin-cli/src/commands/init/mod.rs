//! `dizgin init`.

use std::path::PathBuf;
use std::process::ExitCode;

use dizgin::{Error, Result};
use serde::Serialize;

use super::export::write_new;
use crate::place::Place;
use crate::terminal::{self, line};

/// The scenario's template has another name, so that `dizgin test` does not take it for one.
const FILES: [(&str, &str); 3] = [
    ("agent.toml", include_str!("agent.toml")),
    ("handbook.md", include_str!("handbook.md")),
    ("agent.test.toml", include_str!("scenario.toml")),
];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Where to write. It is made if need be [default: the current folder]
    #[arg(value_name = "DIR")]
    folder: Option<PathBuf>,
}

#[derive(Serialize)]
struct Written {
    written: [String; FILES.len()],
}

impl Args {
    pub(crate) async fn run(self, place: &Place) -> Result<ExitCode> {
        let folder = self.folder.unwrap_or_default();
        let paths = FILES.map(|(name, _)| folder.join(name));
        if let Some(taken) = paths.iter().find(|path| path.symlink_metadata().is_ok()) {
            return Err(Error::invalid(format_args!(
                "{} exists already, so nothing was written. Name a new folder: dizgin init DIR",
                taken.display()
            )));
        }
        std::fs::create_dir_all(&folder).map_err(|error| {
            Error::invalid(format_args!(
                "cannot make the folder {}: {error}. Name another",
                folder.display()
            ))
        })?;
        paths.iter().zip(FILES).try_for_each(|(path, (_, text))| write_new(path, text))?;

        let written = paths.map(|path| path.display().to_string());
        let [agent, _, scenario] = written
            .each_ref()
            .map(|path| line(&shlex::try_quote(path).unwrap_or_default()).into_owned());
        terminal::note(format_args!(
            "Wrote {}. Next:\n  dizgin check {agent}\n  dizgin test {scenario}\n  dizgin run {agent} \"When is the office open?\"   # needs ANTHROPIC_API_KEY",
            line(&written.join(", "))
        ));
        if place.json {
            terminal::print_json(&Written { written })?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
