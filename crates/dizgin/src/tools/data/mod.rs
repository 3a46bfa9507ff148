//! Tools over data files: a section of a Markdown file, rows of a table, and saving one file.

mod delimited;
mod json;
mod keys;
mod save;
mod sections;
mod table;

use std::path::Path;

use dizgin_core::bounds::DATA_FILE_BYTES;
use encoding_rs::{Encoding, UTF_8};
pub use save::save;
#[cfg(feature = "agent-file")]
pub(crate) use save::save_by;
pub use sections::Sections;
pub use table::Table;

use crate::{Error, Result, input};

/// Reads a data file, and names it in any error of `parse`. A byte order mark wins over `encoding`.
fn load<T>(
    path: &Path,
    encoding: &'static Encoding,
    parse: impl FnOnce(String) -> Result<T>,
) -> Result<T> {
    let bytes = input::read_file(path, DATA_FILE_BYTES)?;
    let text = match encoding.decode(&bytes) {
        (text, _, false) => text.into_owned(),
        (_, used, true) => return Err(undecodable(path, used, &bytes)),
    };
    drop(bytes);
    parse(text).map_err(|error| error.within(path.display()))
}

fn undecodable(path: &Path, encoding: &'static Encoding, bytes: &[u8]) -> Error {
    let remedy = if bytes.contains(&0) {
        "Save it as UTF-8 text, or a spreadsheet as CSV"
    } else if encoding == UTF_8 {
        "Save it as UTF-8, or name its encoding: encoding = \"windows-1252\" for Western \
         European text, \"windows-1254\" for Turkish (in Rust, `load_with_encoding`)"
    } else {
        "Correct `encoding`, or save it as UTF-8 and remove that key"
    };
    Error::invalid(format_args!("{} is not {} text. {remedy}", path.display(), encoding.name()))
}

fn encoding_named(label: &str) -> Result<&'static Encoding> {
    Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
        Error::invalid(format_args!(
            "`{label}` is not an encoding. Write a name such as windows-1252, windows-1254 or shift_jis"
        ))
    })
}
