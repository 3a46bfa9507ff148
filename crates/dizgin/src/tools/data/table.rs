//! A CSV or JSON table, read by key.

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use dizgin_core::bounds::{DATA_FILE_BYTES, TOOL_OUTPUT_BYTES};
use dizgin_core::text::{clip, is_blank};
use dizgin_core::{Output, ToolSpec, is_name_char};
use serde_json::{Value, json};
use tokio::task::spawn_blocking;

use super::delimited::Layout;
use super::json;
use super::keys::Keys;
use crate::{Error, Result, Tool, ToolError};

const LONGEST_SHOWN: usize = 200;

/// A table whose rows are looked up by one column: CSV with commas, semicolons or tabs, a JSON array
/// of objects, or JSON Lines. Keys match regardless of case, spacing and the dot on a Turkish i.
///
/// ```
/// use dizgin::tools::data::Table;
///
/// let champions = Table::parse("name,lane\nAhri,mid\nJinx,bottom", "name")?;
/// let tool = champions.tool("champion", "Returns a champion's lane.");
/// assert_eq!(tool.spec().input_schema.json()["required"][0], "name");
/// # Ok::<(), dizgin::Error>(())
/// ```
#[derive(Debug)]
pub struct Table {
    text: String,
    key: String,
    keys: Keys,
    format: Format,
}

#[derive(Debug)]
enum Format {
    Delimited(Layout),
    Json,
}

impl Table {
    /// Reads a table whose rows are found by the column `key`.
    ///
    /// # Errors
    ///
    /// If it has no such column or no rows, or if a row could be read in more than one way.
    pub fn parse(text: impl Into<String>, key: &str) -> Result<Self> {
        let mut text = text.into();
        if text.len() > DATA_FILE_BYTES {
            let mib = DATA_FILE_BYTES >> 20;
            return Err(Error::invalid(format_args!("the table is over {mib} MiB. Split it")));
        }
        if text.starts_with('\u{feff}') {
            text.remove(0);
        }
        if is_blank(&text) {
            return Err(Error::invalid("the table is empty. Give it a header and rows"));
        }
        let (format, keys) = if json::is_json(&text) {
            (Format::Json, json::keys(&text, key)?)
        } else {
            let layout = Layout::find(&text, key)?;
            let keys = layout.keys(&text)?;
            (Format::Delimited(layout), keys)
        };
        if keys.is_empty() {
            return Err(Error::invalid(format_args!(
                "no row has a value for `{key}`. Add rows, or choose another key"
            )));
        }
        Ok(Self { text, key: key.to_owned(), keys, format })
    }

    /// As [`Table::parse`], for a file.
    ///
    /// # Errors
    ///
    /// Also if it cannot be read as text.
    pub fn load(path: impl AsRef<Path>, key: &str) -> Result<Self> {
        super::load(path.as_ref(), encoding_rs::UTF_8, |text| Self::parse(text, key))
    }

    /// As [`Table::load`], for a file in another encoding than UTF-8, such as `windows-1254`. The
    /// names are those of the WHATWG Encoding Standard. A byte order mark in the file wins.
    ///
    /// # Errors
    ///
    /// Also if no encoding has that name.
    pub fn load_with_encoding(path: impl AsRef<Path>, key: &str, encoding: &str) -> Result<Self> {
        super::load(path.as_ref(), super::encoding_named(encoding)?, |text| Self::parse(text, key))
    }

    /// A pure tool that returns the rows with one key, as a JSON array. Its input's one field has
    /// the key column's name, or is `key` if providers would refuse that name.
    pub fn tool(self, name: &str, description: impl Into<String>) -> Tool {
        let is_legal =
            self.key.len() <= ToolSpec::LONGEST_NAME && self.key.chars().all(is_name_char);
        let field = if is_legal { self.key.clone() } else { "key".to_owned() };
        let about = format!("The {} to look up. Case does not matter.", self.key);
        let schema = json!({
            "type": "object",
            "properties": {&field: {"type": "string", "description": about}},
            "required": [&field],
            "additionalProperties": false,
        });
        let table = Arc::new(self);
        Tool::from_spec(ToolSpec::new(name, description, schema.into()), move |mut input, _| {
            let (table, key) = (table.clone(), input.get_mut(&field).map(Value::take));
            async move {
                let key: String = serde_json::from_value(key.unwrap_or_default())?;
                spawn_blocking(move || table.look_up(&key)).await?
            }
        })
        .pure()
    }

    fn look_up(&self, key: &str) -> Result<Output, ToolError> {
        let shown = clip(key, LONGEST_SHOWN);
        let rows = self.keys.find(key).map(|span| &self.text[span]);
        let rows: Box<dyn Iterator<Item = String>> = match &self.format {
            Format::Delimited(layout) => Box::new(rows.map(layout.to_json())),
            Format::Json => Box::new(rows.map(json::compact)),
        };
        let mut array = String::new();
        for row in rows {
            array.push(if array.is_empty() { '[' } else { ',' });
            array.push_str(&row);
            if array.len() > TOOL_OUTPUT_BYTES {
                return Err(format!("Too many rows have the {} `{shown}`.", self.key).into());
            }
        }
        if array.is_empty() {
            let hint = self.keys.hint(key);
            return Err(format!("No row has the {} `{shown}`; {hint}", self.key).into());
        }
        Ok((array + "]").into())
    }
}

/// An error in the row that starts at this offset.
pub(super) fn fault(text: &str, offset: usize, problem: impl Display) -> Error {
    let before = &text[..offset];
    let line = 1 + before.matches('\n').count().max(before.matches('\r').count());
    Error::invalid(format_args!("line {line}: {problem}"))
}

/// The start of a row, for a message.
pub(super) fn glimpse(row: &str) -> String {
    clip(row.trim().lines().next().unwrap_or_default(), LONGEST_SHOWN).into_owned()
}
