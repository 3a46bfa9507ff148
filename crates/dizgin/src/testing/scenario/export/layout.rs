//! Writing a scenario as a person would: short things on one line, and long ones as sections.

use serde::Serialize;
use serde_json::Value as Json;
use toml::{Table, Value};

use crate::{Error, Result};

const WIDTH: usize = 110;
/// These hold the model's own JSON, which reads best in one piece.
const ALWAYS_INLINE: [&str; 3] = ["input", "blocks", "usage"];

pub(super) fn to_toml(document: &impl Serialize) -> Result<String> {
    let table = Table::try_from(document).map_err(|error| {
        Error::invalid(format_args!("the run cannot be written as TOML: {error}"))
    })?;
    let mut text = String::new();
    write_table(&mut text, "", &table);
    Ok(text)
}

/// A value without the fields that TOML has no way to write: `null`, and numbers past 64 signed bits.
pub(super) fn writable(value: &Json) -> Option<Json> {
    Some(match value {
        Json::Null => return None,
        Json::Number(number) if number.is_u64() && !number.is_i64() => return None,
        Json::Array(items) => items.iter().map(writable).collect::<Option<_>>()?,
        Json::Object(fields) => fields
            .iter()
            .filter_map(|(name, field)| Some((name.clone(), writable(field)?)))
            .collect(),
        _ => value.clone(),
    })
}

fn write_table(text: &mut String, path: &str, table: &Table) {
    let mut sections = Vec::new();
    for (name, value) in table {
        let key = key(name);
        let is_long = |value: &Value| key.len() + value.to_string().len() > WIDTH;
        let may_part = !ALWAYS_INLINE.contains(&name.as_str());
        match value {
            Value::Table(inner) if may_part && (path.is_empty() || is_long(value)) => {
                sections.push((format!("{path}{key}"), inner, false));
            }
            Value::Array(items)
                if may_part && (name == "steps" || path.is_empty()) && are_tables(items) =>
            {
                let tables = items.iter().filter_map(Value::as_table);
                sections.extend(tables.map(|inner| (format!("{path}{key}"), inner, true)));
            }
            Value::Array(items) if items.len() > 1 && is_long(value) => {
                *text += &format!("{key} = [\n");
                text.extend(items.iter().map(|item| format!("  {item},\n")));
                *text += "]\n";
            }
            _ => *text += &format!("{key} = {value}\n"),
        }
    }
    for (path, inner, is_item) in sections {
        let mut body = String::new();
        write_table(&mut body, &format!("{path}."), inner);
        if is_item {
            *text += &format!("\n[[{path}]]\n");
        } else if !body.starts_with('\n') {
            *text += &format!("\n[{path}]\n");
        }
        *text += &body;
    }
}

fn are_tables(items: &[Value]) -> bool {
    !items.is_empty() && items.iter().all(Value::is_table)
}

fn key(name: &str) -> String {
    let is_bare = !name.is_empty() && name.chars().all(dizgin_core::is_name_char);
    if is_bare { name.into() } else { Json::from(name).to_string() }
}
