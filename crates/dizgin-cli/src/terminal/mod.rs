//! What a person sees: the answer on standard output, and all else on standard error.

mod escape;
mod markdown;
mod prompt;
mod result;
mod screen;
mod timeline;

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use anstream::stream::{AsLockedWrite, RawStream};
use anstream::{AutoStream, ColorChoice};
use dizgin::{Error, Result, Timestamp, Usd};
pub(crate) use escape::{exact, is_hidden, line, text};
use jiff::tz::TimeZone;
pub(crate) use prompt::{ask, person, situation};
#[cfg(feature = "temporal")]
pub(crate) use result::say_scripted;
pub(crate) use result::{
    print_answer, print_reason, print_result, print_waiting, say_if_scripted, undone_parts,
    undone_writes,
};
pub(crate) use screen::Screen;
use serde::Serialize;
pub(crate) use timeline::timeline;

use crate::exit;

static IS_OUTPUT_CLOSED: AtomicBool = AtomicBool::new(false);

/// Styles, which the streams leave out under `NO_COLOR` and off a terminal.
pub(crate) mod style {
    use anstyle::{AnsiColor, Style};

    pub(crate) const DIM: Style = Style::new().dimmed();
    pub(crate) const BOLD: Style = Style::new().bold();
    pub(crate) const GOOD: Style = AnsiColor::Green.on_default();
    pub(crate) const BAD: Style = AnsiColor::Red.on_default().bold();
    pub(crate) const NOTICE: Style = AnsiColor::Yellow.on_default().bold();
    pub(crate) const CALL: Style = AnsiColor::Cyan.on_default();
}

/// Whether a person can both see a question and type an answer.
pub(crate) fn is_attended() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Writes a line to standard error. Nobody's reading it is no reason to stop a run.
pub(crate) fn note(line: impl Display) {
    write_note(&format!("{line}\n"));
}

/// Writes a line that a person may skip.
pub(crate) fn hint(line: impl Display) {
    note(format_args!("{0}{line}{0:#}", style::DIM));
}

pub(crate) fn error(error: &Error) {
    note(format_args!("{0}error{0:#}: {1}", style::BAD, text(&error.to_string())));
}

/// Reports a fault that stops nothing.
pub(crate) fn warn(warning: &str) {
    note(format_args!("{0}warning{0:#}: {1}", style::NOTICE, text(warning)));
}

fn write_note(text: &str) {
    write_whole(anstream::stderr(), text).ok();
}

/// A stream that leaves styles out makes a system call for each piece between them, so they go first.
fn write_whole<S: RawStream + AsLockedWrite>(
    mut stream: AutoStream<S>,
    text: &str,
) -> io::Result<()> {
    if stream.current_choice() != ColorChoice::Never {
        return stream.write_all(text.as_bytes()).and_then(|()| stream.flush());
    }
    let (mut plain, text) = (stream.into_inner(), anstream::adapter::strip_str(text).to_string());
    plain.write_all(text.as_bytes()).and_then(|()| plain.flush())
}

/// Writes a line to standard output. A reader that has gone has had what it wanted.
pub(crate) fn print(line: impl Display) -> Result<()> {
    match write_whole(anstream::stdout(), &format!("{line}\n")) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
            IS_OUTPUT_CLOSED.store(true, Ordering::Relaxed);
            Ok(())
        }
        written => written.map_err(|error| {
            exit::failed(format_args!("cannot write to standard output: {error}"))
        }),
    }
}

/// Whether the reader of standard output has gone, so that more answers would be paid for in vain.
pub(crate) fn is_output_closed() -> bool {
    IS_OUTPUT_CLOSED.load(Ordering::Relaxed)
}

pub(crate) fn print_json(value: &impl Serialize) -> Result<()> {
    print(escape::json(&serde_json::to_string(value).map_err(exit::failed)?))
}

/// What is known to be spent, and what may be besides.
pub(crate) fn dollars(usd: Usd, unconfirmed: Usd) -> String {
    if unconfirmed.is_zero() {
        format!("{usd:.4}")
    } else {
        format!("{usd:.4} + up to {unconfirmed:.4} unconfirmed")
    }
}

pub(crate) fn time(at: Timestamp, zone: &TimeZone) -> jiff::ZonedDateTime {
    let moment = i64::try_from(at.0).ok().and_then(|at| jiff::Timestamp::from_millisecond(at).ok());
    moment.unwrap_or_default().to_zoned_datetime(zone.clone())
}
