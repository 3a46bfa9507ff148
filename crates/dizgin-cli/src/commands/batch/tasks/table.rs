//! Recognising a table given as a list of tasks. Read a line at a time, its header and each piece of
//! a multi-line cell would be paid for as a task.

use std::io::{self, Read};

use csv::ByteRecord;

const DELIMITERS: [u8; 3] = *b",;\t";
const SAMPLED_ROWS: usize = 100;
/// Binary formats have a NUL byte this near their start.
const HEAD_BYTES: usize = 16;
/// The starts of a ZIP file (.xlsx, .ods) and of a compound file (.xls).
const SPREADSHEET_SIGNATURES: [&[u8]; 2] = [b"PK\x03\x04", b"\xd0\xcf\x11\xe0"];

pub(super) const SPREADSHEET_EXTENSIONS: [&str; 6] =
    ["xlsx", "xlsm", "xlsb", "xls", "ods", "numbers"];
pub(super) const DELIMITED_EXTENSIONS: [&str; 2] = ["csv", "tsv"];

pub(super) const IS_SPREADSHEET: &str =
    "is a spreadsheet or an archive, not text. Copy the tasks to a text file, one task a line";
pub(super) const HAS_HEADER: &str = "is a table, and its header would be run as a task. If each \
    line is a task, pass the rows on standard input: `tail -n +2 FILE | dizgin batch AGENT - ...`. \
    Or write them as JSON Lines: one object a line, such as {\"task\": \"...\"}";

pub(super) fn is_spreadsheet(start: &[u8]) -> bool {
    SPREADSHEET_SIGNATURES.iter().any(|signature| start.starts_with(signature))
}

/// Whether most rows have several columns, and the first that has could be a header.
pub(super) fn has_header(start: &[u8]) -> bool {
    let is_binary = start.iter().take(HEAD_BYTES).any(|&byte| byte == 0);
    !is_binary && DELIMITERS.into_iter().any(|delimiter| has_header_with(start, delimiter))
}

fn has_header_with(start: &[u8], delimiter: u8) -> bool {
    let mut reader = csv::ReaderBuilder::new();
    reader.has_headers(false).flexible(true).delimiter(delimiter);
    let rows = reader.from_reader(start).into_byte_records().flatten();
    let rows = rows.filter(|row| !row.as_slice().trim_ascii().is_empty());
    let rows = Vec::from_iter(rows.take(SAMPLED_ROWS));
    let Some(first) = rows.iter().position(has_columns) else { return false };
    let header = &rows[first];
    let fitting = rows[first..].iter().filter(|row| row.len() == header.len() || has_columns(row));
    2 * fitting.count() > rows.len() && !header.iter().any(is_number)
}

/// Tells cells from the parts of a sentence, which have spaces both after the comma and within.
fn has_columns(row: &ByteRecord) -> bool {
    let is_tight = |cell: &[u8]| cell.first().is_some_and(|&first| first != b' ');
    let is_word = |cell: &[u8]| !cell.is_empty() && !cell.trim_ascii().contains(&b' ');
    row.len() > 1 && (row.iter().skip(1).any(is_tight) || row.iter().all(is_word))
}

/// A number, a date or a time.
fn is_number(cell: &[u8]) -> bool {
    cell.iter().any(u8::is_ascii_digit)
        && cell.iter().all(|byte| byte.is_ascii() && !byte.is_ascii_alphabetic())
}

/// Passes text through, and fails at the first CSV cell that spans lines.
///
/// It checks bytes as they arrive and never waits for more, so a pipe's tasks are not delayed. A CSV
/// reader cannot do this job: it takes any stray quote in a plain list for the start of such a cell.
pub(super) struct SingleLineCells<R> {
    source: R,
    state: State,
    bytes_seen: usize,
    line: u64,
    is_after_return: bool,
    /// The line on which the latest quoted cell began.
    opened_on: u64,
}

#[derive(Clone, Copy)]
enum State {
    CellStart,
    Unquoted,
    Quoted,
    /// After a quote in a quoted cell: its end, or the first of a doubled pair.
    AfterQuote,
    /// Quotes in a binary file say nothing of cells.
    Binary,
}

impl<R> SingleLineCells<R> {
    pub(super) fn new(source: R) -> Self {
        Self {
            source,
            state: State::CellStart,
            bytes_seen: 0,
            line: 1,
            is_after_return: false,
            opened_on: 1,
        }
    }

    fn advance(&mut self, byte: u8) -> io::Result<()> {
        let ends_cell = DELIMITERS.contains(&byte) || matches!(byte, b'\n' | b'\r');
        self.state = match (self.state, byte) {
            (State::Binary, _) => State::Binary,
            (_, 0) if self.bytes_seen < HEAD_BYTES => State::Binary,
            (State::CellStart, b'"') => {
                self.opened_on = self.line;
                State::Quoted
            }
            (State::Quoted, b'"') => State::AfterQuote,
            (State::Quoted, _) | (State::AfterQuote, b'"') => State::Quoted,
            _ if ends_cell => self.end_cell().map(|()| State::CellStart)?,
            _ => State::Unquoted,
        };
        self.bytes_seen = self.bytes_seen.saturating_add(1);
        self.line += u64::from(byte == b'\r' || (byte == b'\n' && !self.is_after_return));
        self.is_after_return = byte == b'\r';
        Ok(())
    }

    fn end_cell(&self) -> io::Result<()> {
        if !matches!(self.state, State::AfterQuote) || self.opened_on == self.line {
            return Ok(());
        }
        Err(io::Error::other(format!(
            "line {} begins a CSV cell of several lines, and each line would be run as a task. \
             Write the tasks as JSON Lines: one object a line, such as \
             {{\"task\": \"First line.\\nSecond line.\"}}",
            self.opened_on
        )))
    }
}

impl<R: Read> Read for SingleLineCells<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.source.read(buffer)?;
        match &buffer[..length] {
            [] => self.end_cell()?,
            bytes => bytes.iter().try_for_each(|&byte| self.advance(byte))?,
        }
        Ok(length)
    }
}
