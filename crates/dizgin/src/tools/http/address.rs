//! A URL in which the model fills path segments and query values, and nothing else.

use dizgin_core::CallKey;
use reqwest::Url;
use serde_json::{Map, Value};

use super::template::{self, Piece, Variables, encode};
use crate::http::parse_url;
use crate::{Error, Result, ToolError};

pub(super) struct Address {
    /// All before the `?`.
    path: Vec<Piece>,
    /// The query's `name=value` pairs.
    pairs: Vec<Vec<Piece>>,
    example: Url,
}

impl Address {
    pub(super) fn parse(url: &str, variables: &mut Variables<'_>) -> Result<Self> {
        // The address as it was written is safe to show; with its variables put in, it is not.
        let fault = |problem| Error::invalid(format_args!("the URL `{url}` {problem}"));
        let pieces = template::parse(url, variables, |before| has(before, '?'))?;
        let example = |value| parse_url(&String::from_iter(texts(&pieces, value))).ok();
        let (Some(example), Some(other)) = (example("1"), example("2")) else {
            return Err(fault("is malformed. Write one such as https://example.com/items/{id}"));
        };
        if example.authority() != other.authority() {
            return Err(fault("lets the model choose the host. Put fields after the host's `/`"));
        }
        if example.fragment().is_some() {
            return Err(fault("has a `#`, after which nothing is sent. Write it as %23"));
        }
        let (path, pairs) = split(pieces);
        let has_fixed_name = |pair: &Vec<Piece>| {
            let first = pair.iter().position(|piece| matches!(piece, Piece::Field(_)));
            first.is_none_or(|first| has(&pair[..first], '='))
        };
        if !pairs.iter().all(has_fixed_name) {
            return Err(fault("lets the model name a parameter. Write each as name={field}"));
        }
        Ok(Self { path, pairs, example })
    }

    /// An address on the same server as every call's.
    pub(super) fn example(&self) -> &Url {
        &self.example
    }

    pub(super) fn fields(&self) -> impl Iterator<Item = &str> {
        fields(&self.path).chain(self.pairs.iter().flat_map(|pair| fields(pair)))
    }

    /// The address of one call. A pair whose field is absent or null is left out.
    pub(super) fn fill(&self, input: &Map<String, Value>, key: &CallKey) -> Result<Url, ToolError> {
        let value = |field: &str| input.get(field).unwrap_or(&Value::Null);
        let mut url = join(&self.path, key, |field| segment(field, value(field)))?;
        let given =
            self.pairs.iter().filter(|pair| fields(pair).all(|name| !value(name).is_null()));
        for (index, pair) in given.enumerate() {
            url.push(if index == 0 { '?' } else { '&' });
            url += &join(pair, key, |field| scalar(field, value(field)))?;
        }
        let url = Url::parse(&url).ok().filter(|url| url.authority() == self.example.authority());
        url.ok_or_else(|| "These values do not make a valid address.".into())
    }
}

/// Parts the pieces at the first `?`, and then at each `&`.
fn split(pieces: Vec<Piece>) -> (Vec<Piece>, Vec<Vec<Piece>>) {
    let (mut parts, mut part) = (Vec::new(), Vec::new());
    for piece in pieces {
        let Piece::Text(text) = piece else {
            part.push(piece);
            continue;
        };
        let mut rest = text.as_str();
        while let Some((before, after)) = rest.split_once(if parts.is_empty() { '?' } else { '&' })
        {
            part.push(Piece::Text(before.into()));
            parts.push(std::mem::take(&mut part));
            rest = after;
        }
        part.push(Piece::Text(rest.into()));
    }
    parts.push(part);
    (parts.remove(0), parts)
}

fn join(
    pieces: &[Piece],
    key: &CallKey,
    value: impl Fn(&str) -> Result<String, ToolError>,
) -> Result<String, ToolError> {
    let texts = pieces.iter().map(|piece| match piece {
        Piece::Text(text) => Ok(text.clone()),
        Piece::Field(field) => Ok(encode(&value(field)?)),
        Piece::CallKey => Ok(encode(&key.to_string())),
    });
    texts.collect()
}

fn scalar(field: &str, value: &Value) -> Result<String, ToolError> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        _ => Err(format!("`{field}` goes in the URL. Give one text, number or boolean.").into()),
    }
}

/// Slashes are sent encoded, but some servers decode them before they resolve `..`.
fn segment(field: &str, value: &Value) -> Result<String, ToolError> {
    let text = scalar(field, value)?;
    if text.split(['/', '\\']).any(|part| matches!(part, "" | "." | "..")) {
        return Err(format!(
            "`{field}` goes in the URL's path, so no part of it can be empty, `.` or `..`."
        )
        .into());
    }
    Ok(text)
}

fn fields(pieces: &[Piece]) -> impl Iterator<Item = &str> {
    pieces.iter().filter_map(|piece| match piece {
        Piece::Field(field) => Some(field.as_str()),
        _ => None,
    })
}

/// Each piece's text, with `filler` for what a call fills in.
fn texts<'a>(pieces: &'a [Piece], filler: &'a str) -> impl Iterator<Item = &'a str> {
    pieces.iter().map(move |piece| if let Piece::Text(text) = piece { text } else { filler })
}

fn has(pieces: &[Piece], character: char) -> bool {
    texts(pieces, "").any(|text| text.contains(character))
}
