//! Tables written as a JSON array of objects, or as JSON Lines.

use std::collections::BTreeMap;

use serde_json::value::RawValue;
use serde_json::{Deserializer, Value};

use super::keys::{Keys, same};
use super::table::{fault, glimpse};
use crate::{Error, Result};

/// A bracket alone does not tell, since a spreadsheet's title may be `[Draft] Prices`.
pub(super) fn is_json(text: &str) -> bool {
    let mut start = text.chars().filter(|character| !character.is_whitespace());
    matches!(
        (start.next(), start.next()),
        (Some('{'), _) | (Some('['), Some('{' | '[' | ']' | '"'))
    )
}

pub(super) fn keys(text: &str, field: &str) -> Result<Keys> {
    let mut keys = Keys::default();
    for row in rows(text).map_err(malformed)? {
        let row = row.get();
        let start = row.as_ptr().addr() - text.as_ptr().addr();
        let key = key_of(row, field).map_err(|problem| fault(text, start, problem))?;
        keys.push(&key, start..start + row.len());
    }
    Ok(keys)
}

fn rows(text: &str) -> serde_json::Result<Vec<&RawValue>> {
    if text.trim_start().starts_with('[') {
        serde_json::from_str(text)
    } else {
        Deserializer::from_str(text).into_iter().collect()
    }
}

fn malformed(error: serde_json::Error) -> Error {
    Error::invalid(format_args!(
        "the JSON is malformed: {error}. Write an array of objects, or one object a line"
    ))
}

fn key_of(row: &str, field: &str) -> Result<String, String> {
    let fields: BTreeMap<String, &RawValue> = serde_json::from_str(row)
        .map_err(|_| format!("`{}` is not an object. Write each row as one", glimpse(row)))?;
    let near = || fields.iter().find(|(name, _)| same(name, field)).map(|(_, value)| value);
    let Some(key) = fields.get(field).or_else(near).map(|key| key.get()) else {
        let names = Vec::from_iter(fields.keys().map(String::as_str)).join("`, `");
        return Err(format!(
            "this row has no `{field}`, only `{}`. Give every row one, or choose another key",
            glimpse(&names)
        ));
    };
    match key.chars().next() {
        Some('"') => serde_json::from_str(key).map_err(|error| format!("{error}. Correct it")),
        Some('[' | '{') => Err(format!("`{field}` holds several values. Choose another key")),
        Some('n') => Ok(String::new()),
        _ => Ok(key.to_owned()),
    }
}

/// Drops the white space between tokens, and spells out `\u` escapes, which cost the model several
/// tokens a letter. Decoding and encoding the whole row would round long numbers.
pub(super) fn compact(mut json: &str) -> String {
    let mut compact = String::with_capacity(json.len());
    loop {
        let (between, rest) = json.split_at(json.find('"').unwrap_or(json.len()));
        compact.extend(between.split_ascii_whitespace());
        let Some(Ok(text)) = Deserializer::from_str(rest).into_iter::<&RawValue>().next() else {
            return compact + rest;
        };
        let text = text.get();
        match serde_json::from_str::<Value>(text) {
            Ok(decoded) if text.contains("\\u") => compact += &decoded.to_string(),
            _ => compact += text,
        }
        json = &rest[text.len()..];
    }
}
