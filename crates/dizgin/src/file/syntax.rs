//! Reading TOML, with errors that show the line and a remedy.

use dizgin_core::text::{clip, did_you_mean};
use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::{Error, Result};

const PLAIN_WORDS: [(&str, &str); 9] = [
    ("nonzero u32", "whole number, 1 or more"),
    ("nonzero u64", "whole number, 1 or more"),
    ("expected u32", "expected a whole number, 0 or more"),
    ("expected u64", "expected a whole number, 0 or more"),
    ("expected usize", "expected a whole number, 0 or more"),
    ("expected f64", "expected a number"),
    (
        "expected a sequence",
        "expected a list, such as [\"a\", \"b\"], or a [[table]] in double brackets",
    ),
    ("struct ModelSettings", "a table: write [model], and under it name = \"...\""),
    (
        "unexpected key or value",
        "more follows the value. Write a number with a decimal point, such as 0.25, and text in quotes",
    ),
];

/// Parses the text of a TOML file that messages call `name`.
///
/// # Errors
///
/// If it does not fit the type. The error shows the line, and for an unknown key the nearest known one.
pub(crate) fn parse_toml<T: DeserializeOwned>(text: &str, name: &str) -> Result<T> {
    let explain = |error: toml::de::Error| {
        let offset = error.span().map_or(0, |span| span.start);
        at(text, name, offset, Error::invalid(with_remedy(error.message())))
    };
    let table = DeTable::parse(text).map_err(explain)?;
    if let Some(offset) = table.get_ref().values().find_map(bare_date) {
        let problem = Error::invalid("a date or a time must be a text here. Put quotes around it");
        return Err(at(text, name, offset, problem));
    }
    T::deserialize(toml::Deserializer::from(table)).map_err(explain)
}

/// Where the first one is. JSON has no dates, so in an input or a schema it would turn into a table.
fn bare_date(value: &Spanned<DeValue<'_>>) -> Option<usize> {
    match value.get_ref() {
        DeValue::Datetime(_) => Some(value.span().start),
        DeValue::Array(items) => items.iter().find_map(bare_date),
        DeValue::Table(table) => table.values().find_map(bare_date),
        _ => None,
    }
}

/// Puts an error at the line that holds this byte.
pub(super) fn at(text: &str, name: &str, offset: usize, error: Error) -> Error {
    let number = text[..text.floor_char_boundary(offset)].matches('\n').count() + 1;
    let line = text.lines().nth(number - 1).unwrap_or_default();
    Error::new(
        error.kind(),
        format_args!("{name}, line {number}: {error}\n{number:>5} | {}", clip(line, 200)),
    )
}

/// Serde names what it met and then all that it knows, each in backquotes.
fn with_remedy(message: &str) -> String {
    let message = message
        .trim_end()
        .replace("unknown field", "unknown key")
        .replace("missing field", "missing key");
    let mut quoted = message.split('`').skip(1).step_by(2);
    match (message.split_once(", expected"), quoted.next()) {
        (Some((problem, _)), Some(given)) if problem.starts_with("unknown") => {
            let advice = if problem.starts_with("unknown key") {
                ". A key belongs to the [table] above it"
            } else {
                ""
            };
            did_you_mean(given, quoted)
                .map_or_else(|| format!("{message}{advice}"), |hint| format!("{problem}: {hint}"))
        }
        _ => PLAIN_WORDS
            .iter()
            .fold(message.clone(), |text, (jargon, plain)| text.replace(jargon, plain)),
    }
}
