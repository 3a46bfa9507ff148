//! Tools over data files: a section of a Markdown file, rows of a table, and saving one file.

mod delimited;
mod json;
mod keys;
mod save;
mod sections;
mod table;

use std::path::Path;

use dizgin_core::bounds::DATA_FILE_BYTES;
pub use save::save;
#[cfg(feature = "agent-file")]
pub(crate) use save::save_by;
pub use sections::Sections;
pub use table::Table;

use crate::{Result, input};

/// Reads a data file, and names it in any error of `parse`.
fn load<T>(path: &Path, parse: impl FnOnce(String) -> Result<T>) -> Result<T> {
    parse(input::read_text(path, DATA_FILE_BYTES)?).map_err(|error| error.within(path.display()))
}
