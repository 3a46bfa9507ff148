//! Text with `{field}`, `{call_key}` and `${NAME}` in it.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::env::Secrets;
use crate::{Env, Result};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub(super) enum Piece {
    Text(String),
    Field(String),
    CallKey,
}

/// Splits a template, and puts in its variables. `is_encoded` says, from the pieces before a
/// variable, whether it stands where it must be percent-encoded. Braces around anything but a name
/// are text.
pub(super) fn parse(
    template: &str,
    variables: &mut Variables<'_>,
    is_encoded: impl Fn(&[Piece]) -> bool,
) -> Result<Vec<Piece>> {
    let mut pieces = Vec::new();
    let mut rest = template;
    while let Some((before, name, after)) = next_name(rest) {
        pieces.push(Piece::Text(before.strip_suffix('$').unwrap_or(before).into()));
        pieces.push(match name {
            _ if before.ends_with('$') => {
                let value = variables.get(name)?;
                Piece::Text(if is_encoded(&pieces) { encode(&value) } else { value })
            }
            "call_key" => Piece::CallKey,
            _ => Piece::Field(name.into()),
        });
        rest = after;
    }
    pieces.push(Piece::Text(rest.into()));
    Ok(pieces)
}

fn next_name(text: &str) -> Option<(&str, &str, &str)> {
    let is_name_char = |character: char| character.is_alphanumeric() || "_-.".contains(character);
    text.match_indices('{').find_map(|(at, _)| {
        let (name, after) = text[at + 1..].split_once('}')?;
        (!name.is_empty() && name.chars().all(is_name_char)).then(|| (&text[..at], name, after))
    })
}

/// Encodes all that could mean something in a URL.
pub(super) fn encode(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// Gives out variables, and remembers their values so that they can be taken out of responses.
pub(super) struct Variables<'a> {
    env: &'a Env,
    forms: Vec<(String, String)>,
}

impl<'a> Variables<'a> {
    pub(super) fn new(env: &'a Env) -> Self {
        Self { env, forms: Vec::new() }
    }

    fn get(&mut self, name: &str) -> Result<String> {
        let value = self.env.for_tool(name)?;
        // A server may echo a value as it came in the URL, or inside a JSON string.
        let quoted = value.replace('\\', "\\\\").replace('"', "\\\"");
        let forms = [encode(&value), quoted.replace('/', "\\/"), quoted, value.clone()];
        self.forms.extend(forms.map(|form| (name.to_owned(), form)));
        Ok(value)
    }

    pub(super) fn into_secrets(mut self) -> Secrets {
        // One value may hold another, which must not be replaced first.
        self.forms.sort_by_key(|(_, form)| std::cmp::Reverse(form.len()));
        self.forms.dedup();
        let mut secrets = Secrets::default();
        self.forms.iter().for_each(|(name, form)| secrets.add(name, form));
        secrets
    }
}
