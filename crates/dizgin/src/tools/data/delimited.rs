//! Tables as spreadsheets save them.

use std::collections::HashSet;
use std::io::Cursor;
use std::ops::Range;

use csv::{Position, Reader, ReaderBuilder, StringRecord};
use dizgin_core::text::is_blank;
use serde_json::{Map, Value};

use super::keys::{Keys, same};
use super::table::{fault, glimpse};
use crate::{Error, Result};

const DELIMITERS: [u8; 3] = *b",;\t";
/// How far down the header may be.
const TITLE_ROWS: usize = 50;

/// What a table's header says about its rows.
#[derive(Debug)]
pub(super) struct Layout {
    delimiter: u8,
    /// Names up to the last that is not blank.
    columns: Vec<String>,
    /// Cells in the header, with any blank ones at its end.
    width: usize,
    key: usize,
    header: Range<usize>,
}

impl Layout {
    /// Takes as the header the first row that names the key beside other columns. The key alone on
    /// a line is the header only if there is no such row, since it may be a title.
    pub(super) fn find(text: &str, key: &str) -> Result<Self> {
        let delimiters = stated_delimiter(text).map_or(DELIMITERS.to_vec(), |stated| vec![stated]);
        let layout = (delimiters.into_iter())
            .flat_map(|delimiter| Self::candidates(text, delimiter, key))
            .min_by_key(|layout| (layout.names().count() == 1, layout.header.start))
            .ok_or_else(|| {
                Error::invalid(format_args!(
                    "no column is named `{key}`; the table starts with `{}`. Choose a key from its \
                     header, and part its cells with commas, semicolons or tabs. If it is JSON, \
                     remove all before its first bracket",
                    glimpse(text)
                ))
            })?;
        let mut seen = HashSet::new();
        if let Some(name) = layout.names().find(|&name| !seen.insert(name)) {
            let problem = format_args!("two columns are named `{name}`. Rename one");
            return Err(fault(text, layout.header.start, problem));
        }
        Ok(layout)
    }

    fn candidates(text: &str, delimiter: u8, key: &str) -> impl Iterator<Item = Self> {
        let mut records = Records::new(text, delimiter);
        let candidate = move || {
            let header = records.advance()?;
            let cells = &records.cells;
            Some(cells.iter().position(|cell| same(cell, key)).map(|key| {
                let mut columns = Vec::from_iter(cells.iter().map(column_name));
                while columns.pop_if(|name| name.is_empty()).is_some() {}
                Self { delimiter, columns, width: cells.len(), key, header }
            }))
        };
        std::iter::from_fn(candidate).take(TITLE_ROWS).flatten()
    }

    fn names(&self) -> impl Iterator<Item = &String> {
        self.columns.iter().filter(|name| !name.is_empty())
    }

    /// Checks every row, and notes its key.
    pub(super) fn keys(&self, text: &str) -> Result<Keys> {
        let mut keys = Keys::default();
        let mut records = Records::new(text, self.delimiter);
        while let Some(span) = records.advance() {
            let (row, cells) = (&text[span.clone()], &records.cells);
            if !is_quoted_well(row, cells) {
                let problem = format_args!(
                    "a quote is not closed at the end of its cell in `{}`. Put the whole cell in \
                     quotes, and double each quote inside it",
                    glimpse(row)
                );
                return Err(fault(text, span.start, problem));
            }
            if span.start > self.header.start && !cells.iter().all(is_blank) {
                self.check(row, cells).map_err(|problem| fault(text, span.start, problem))?;
                keys.push(&cells[self.key], span);
            }
        }
        Ok(keys)
    }

    fn check(&self, row: &str, cells: &StringRecord) -> Result<(), String> {
        let (found, named) = (cells.len(), self.columns.len());
        if (named..=self.width).contains(&found) && cells.iter().skip(named).all(is_blank) {
            return Ok(());
        }
        Err(format!(
            "the header names {named} columns, but `{}` has {found}. Give the row one cell for each, \
             and put quotes around any cell that holds {:?}",
            glimpse(row),
            char::from(self.delimiter)
        ))
    }

    /// A function from a row's text to a JSON object. It keeps one reader, which is slow to make.
    pub(super) fn to_json<'a>(&self) -> impl FnMut(&'a str) -> String {
        let mut records = Records::new("", self.delimiter);
        move |row| {
            records.restart(row);
            records.advance();
            let cells = self.columns.iter().zip(&records.cells).enumerate();
            let fields = cells.filter_map(|(index, (name, cell))| {
                let name = match name.as_str() {
                    "" if is_blank(cell) => return None,
                    "" => format!("Column {}", index + 1),
                    name => name.to_owned(),
                };
                Some((name, cell.trim().replace("\r\n", "\n").into()))
            });
            Value::from(Map::from_iter(fields)).to_string()
        }
    }
}

/// The delimiter that a first line such as `sep=;` names.
fn stated_delimiter(text: &str) -> Option<u8> {
    match text.as_bytes() {
        [b's', b'e', b'p', b'=', delimiter, b'\r' | b'\n', ..] => Some(*delimiter),
        _ => None,
    }
}

fn column_name(cell: &str) -> String {
    Vec::from_iter(cell.split_whitespace()).join(" ").replace('İ', "i").to_lowercase()
}

/// The CSV reader forgives a stray quote, by dropping it or by taking later rows into the cell. So
/// each cell that opens with a quote must stand in the row just as it would be written.
fn is_quoted_well(row: &str, cells: &StringRecord) -> bool {
    fn after<'a>(rest: &'a str, cell: &str) -> Option<&'a str> {
        let rest = match rest.strip_prefix('"') {
            None => rest.get(cell.len()..)?,
            Some(inner) if !cell.contains('"') => inner.strip_prefix(cell)?.strip_prefix('"')?,
            Some(inner) => inner.strip_prefix(&cell.replace('"', "\"\""))?.strip_prefix('"')?,
        };
        Some(rest.get(1..).unwrap_or_default())
    }
    !row.contains('"') || cells.iter().try_fold(row, after).is_some()
}

/// Reads rows one by one into the same cells.
struct Records<'a> {
    reader: Reader<Cursor<&'a str>>,
    cells: StringRecord,
}

impl<'a> Records<'a> {
    fn new(text: &'a str, delimiter: u8) -> Self {
        let mut builder = ReaderBuilder::new();
        builder.has_headers(false).flexible(true).delimiter(delimiter);
        Self { reader: builder.from_reader(Cursor::new(text)), cells: StringRecord::new() }
    }

    fn restart(&mut self, text: &'a str) {
        *self.reader.get_mut() = Cursor::new(text);
        let start = std::io::SeekFrom::Start(0);
        self.reader.seek_raw(start, Position::new()).expect("text in memory can be sought");
    }

    /// Reads the next row, and says where it is.
    fn advance(&mut self) -> Option<Range<usize>> {
        let start = self.reader.position().byte() as usize;
        let more = self.reader.read_record(&mut self.cells).expect("text in memory can be read");
        let end = self.reader.position().byte() as usize;
        let row = self.reader.get_ref().get_ref()[start..end].trim_start_matches(['\r', '\n']);
        more.then(|| end - row.len()..end)
    }
}
