//! `dizgin schema`.

use std::process::ExitCode;

use dizgin::Result;
use dizgin::file::AgentFile;

use crate::terminal;

pub(crate) fn run() -> Result<ExitCode> {
    terminal::print(format_args!("{:#}", AgentFile::schema().json())).map(|()| ExitCode::SUCCESS)
}
