//! What a text or a JSON value must look like.

use std::fmt;

use dizgin_mock::shorthand::{Either, Several};
use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::is_default;

/// What an answer, a result or a file must say. A string converts into the exact text.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Either<String, Rules>", into = "Either<String, Rules>")]
#[must_use]
pub struct Pattern(Rules);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Rules {
    #[serde(skip_serializing_if = "is_default")]
    equals: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    contains: Several<String>,
    #[serde(skip_serializing_if = "is_default")]
    lacks: Several<String>,
    #[serde(skip_serializing_if = "is_default")]
    matches: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    exists: Option<bool>,
}

impl Pattern {
    /// Any text.
    pub fn any() -> Self {
        Self(Rules { exists: Some(true), ..Rules::default() })
    }

    /// No text at all: no answer, or no file.
    pub fn absent() -> Self {
        Self(Rules { exists: Some(false), ..Rules::default() })
    }

    /// A text that has this part.
    pub fn containing(part: impl Into<String>) -> Self {
        Self::default().and(part)
    }

    /// It has this part too.
    pub fn and(mut self, part: impl Into<String>) -> Self {
        self.0.contains.0.push(part.into());
        self
    }

    /// It does not have this part.
    pub fn without(mut self, part: impl Into<String>) -> Self {
        self.0.lacks.0.push(part.into());
        self
    }

    /// This regular expression is found in it. One that is malformed is found in no text.
    pub fn matching(mut self, expression: impl Into<String>) -> Self {
        self.0.matches = Some(expression.into());
        self
    }

    /// The first of its demands that the text fails, in words.
    pub(super) fn unmet(&self, text: Option<&str>) -> Option<String> {
        let Rules { equals, contains, lacks, matches, exists } = &self.0;
        let is_found = |expression: &&String| {
            text.is_some_and(|text| Regex::new(expression).is_ok_and(|regex| regex.is_match(text)))
        };
        let has = |part: &&String| text.is_some_and(|text| text.contains(*part));
        if *exists == Some(false) {
            return text.map(|_| "none".into());
        }
        (equals
            .as_deref()
            .filter(|&whole| text != Some(whole))
            .map(|whole| Quoted::against(whole, text).to_string()))
        .or_else(|| Some(format!("a text with {:?}", contains.0.iter().find(|part| !has(part))?)))
        .or_else(|| Some(format!("a text without {:?}", lacks.0.iter().find(has)?)))
        .or_else(|| {
            Some(format!(
                "a text that matches {:?}",
                matches.iter().find(|regex| !is_found(regex))?
            ))
        })
        .or_else(|| text.is_none().then(|| "a text".into()))
    }

    /// A text as it is shown beside this pattern.
    pub(super) fn show(&self, text: Option<&str>) -> String {
        text.map_or("none".into(), |text| {
            Quoted::against(text, self.0.equals.as_deref()).to_string()
        })
    }
}

/// A text in quotes. A long one is shown from just before where it parts from another.
struct Quoted<'a> {
    text: &'a str,
    from: usize,
}

impl<'a> Quoted<'a> {
    const BYTES: usize = 400;

    fn against(text: &'a str, other: Option<&str>) -> Self {
        let pairs = text.bytes().zip(other.unwrap_or_default().bytes());
        let common = pairs.take_while(|(own, other)| own == other).count();
        let from = if common < Self::BYTES / 2 { 0 } else { common - Self::BYTES / 8 };
        Self { text, from: text.floor_char_boundary(from) }
    }
}

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = dizgin_core::text::clip(&self.text[self.from..], Self::BYTES);
        write!(f, "{}{shown:?}", if self.from > 0 { "…" } else { "" })
    }
}

impl From<&str> for Pattern {
    fn from(text: &str) -> Self {
        Self(Rules { equals: Some(text.into()), ..Rules::default() })
    }
}

impl TryFrom<Either<String, Rules>> for Pattern {
    type Error = String;

    fn try_from(written: Either<String, Rules>) -> Result<Self, String> {
        let rules = match written {
            Either::Short(text) => return Ok(text.as_str().into()),
            Either::Long(rules) => rules,
        };
        if rules == Rules::default() || rules.contains.0.iter().any(String::is_empty) {
            return Err("every text fits this. Give it `contains`, `lacks`, `matches` or `exists`, with a value".into());
        }
        if rules.exists == Some(false) && rules != Self::absent().0 {
            return Err("what does not exist has no text. Leave `exists = false` by itself".into());
        }
        match rules.matches.as_deref().map(Regex::new) {
            Some(Err(error)) => Err(format!("`matches` is not a regular expression: {error}")),
            _ => Ok(Self(rules)),
        }
    }
}

impl From<Pattern> for Either<String, Rules> {
    fn from(Pattern(rules): Pattern) -> Self {
        match &rules.equals {
            Some(text) if Pattern::from(text.as_str()).0 == rules => Self::Short(text.clone()),
            _ => Self::Long(rules),
        }
    }
}

/// Whether a value has all that `wanted` states. An object may have other fields, and 5 is 5.0.
pub(super) fn fits(value: &Value, wanted: &Value) -> bool {
    match (value, wanted) {
        (Value::Object(fields), Value::Object(wanted)) => (wanted.iter())
            .all(|(name, wanted)| fields.get(name).is_some_and(|field| fits(field, wanted))),
        (Value::Array(items), Value::Array(wanted)) => {
            items.len() == wanted.len()
                && items.iter().zip(wanted).all(|(item, wanted)| fits(item, wanted))
        }
        (Value::Number(number), Value::Number(wanted)) if number.is_f64() || wanted.is_f64() => {
            number.as_f64() == wanted.as_f64()
        }
        _ => value == wanted,
    }
}
