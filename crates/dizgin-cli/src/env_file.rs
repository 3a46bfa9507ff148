//! Reading `--env-file`. A value is read exactly or refused, and no error quotes any part of one.
//!
//! The `dotenvy` crate is not used, since it changes values silently: it drops an unset `$NAME`,
//! and ends a name at its first underscore.

use std::collections::HashMap;
use std::path::Path;

use dizgin::{Env, Error, Result, bounds, input};

const NOT_AN_ENTRY: &str = "this is not NAME=value. Correct it, or start the line with #";
const UNSET: &str = "a `$` in the value names a variable that is not set. Put single quotes around \
    the value to keep the `$`, or write ${NAME:-} for a variable that may be unset";
const MALFORMED_VARIABLE: &str = "a `${` in the value is not ${NAME} or ${NAME:-text}. Correct it, \
    or put single quotes around the value";
const SPACE: &str = "the value has a space. Put quotes around it";
const UNCLOSED: &str = "a quote is not closed. Close it, or put the other kind around the value";
const INNER_QUOTE: &str = "the value has a quote inside it. Put the other kind around the value";
const BACKSLASH: &str = "the value has a backslash. Put single quotes around the value to keep it, \
    or double quotes for \\n to be a line break";

/// A parsed part, or what is wrong. A fixed text cannot hold a secret.
type Parsed<T> = Result<T, &'static str>;

pub(crate) fn read(path: &Path) -> Result<Env> {
    let text = input::read_text(path, bounds::AGENT_FILE_BYTES)?;
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let mut parser = Parser { rest: &text, variables: HashMap::new() };
    while !parser.rest.is_empty() {
        let before = &text[..text.len() - parser.rest.len()];
        parser.line().map_err(|problem| {
            let line = 1 + before.matches('\n').count();
            Error::invalid(format_args!("{}, line {line}: {problem}", path.display()))
        })?;
    }
    Ok(Env::default().with(parser.variables))
}

struct Parser<'a> {
    rest: &'a str,
    variables: HashMap<&'a str, String>,
}

impl<'a> Parser<'a> {
    /// Reads a blank line, a comment or an entry. Quotes can make an entry span lines.
    fn line(&mut self) -> Parsed<()> {
        self.skip_spaces();
        if !self.is_at_line_end() {
            let name = self.entry_name()?;
            let is_comment = self.skip_spaces() && self.is_at_line_end();
            let value = if is_comment { String::new() } else { self.value()? };
            self.variables.insert(name, value);
            self.skip_spaces();
            if !self.is_at_line_end() {
                return Err(SPACE);
            }
        }
        self.take_while(|next| next != '\n');
        self.skip("\n");
        Ok(())
    }

    /// Reads `NAME=`, with or without `export` before it.
    fn entry_name(&mut self) -> Parsed<&'a str> {
        let is_part = |next| is_name_part(next) || next == '.';
        let mut name = self.take_while(is_part);
        self.skip_spaces();
        if name == "export" && !self.rest.starts_with('=') {
            name = self.take_while(is_part);
            self.skip_spaces();
        }
        if name.starts_with(is_name_start) && self.skip("=") { Ok(name) } else { Err(NOT_AN_ENTRY) }
    }

    fn value(&mut self) -> Parsed<String> {
        let (mut value, starts_quoted) = (String::new(), self.rest.starts_with(['\'', '"']));
        while !self.rest.starts_with(is_space)
            && !self.rest.starts_with('\n')
            && let Some(next) = self.next()
        {
            match next {
                '\'' | '"' => {
                    let start = self.rest;
                    value += &self.quoted(next)?;
                    // Quotes that protect nothing, as in a password or JSON, may be meant to stay.
                    let inside = &start[..start.len() - self.rest.len()];
                    if !starts_quoted && !inside.contains(['$', ' ']) {
                        return Err(INNER_QUOTE);
                    }
                }
                '\\' => value.push(self.escaped("$'\" ")?),
                '$' => value += &self.expansion()?,
                _ => value.push(next),
            }
        }
        Ok(value)
    }

    /// Reads from after an opening quote to after the closing one.
    fn quoted(&mut self, quote: char) -> Parsed<String> {
        let mut text = String::new();
        loop {
            match self.next().ok_or(UNCLOSED)? {
                next if next == quote => return Ok(text),
                next if quote == '\'' => text.push(next),
                '\\' if self.skip("n") => text.push('\n'),
                '\\' => text.push(self.escaped("$'\" \\")?),
                '$' => text += &self.expansion()?,
                next => text.push(next),
            }
        }
    }

    fn escaped(&mut self, allowed: &str) -> Parsed<char> {
        self.next().filter(|&next| allowed.contains(next)).ok_or(BACKSLASH)
    }

    /// Reads what follows a `$`. If that is no name, the `$` stands for itself.
    fn expansion(&mut self) -> Parsed<String> {
        let is_braced = self.skip("{");
        if !self.rest.starts_with(is_name_start) {
            return if is_braced { Err(MALFORMED_VARIABLE) } else { Ok("$".into()) };
        }
        let name = self.take_while(|next| is_name_part(next) || (is_braced && next == '.'));
        let mut value = self.variables.get(name).cloned().or_else(|| std::env::var(name).ok());
        if is_braced && self.skip(":-") {
            let default = self.take_while(|next| !"}$'\"\\\n".contains(next));
            value = value.filter(|value| !value.is_empty()).or_else(|| Some(default.into()));
        }
        if is_braced && !self.skip("}") {
            return Err(MALFORMED_VARIABLE);
        }
        value.ok_or(UNSET)
    }

    fn is_at_line_end(&self) -> bool {
        self.rest.is_empty() || self.rest.starts_with(['\n', '#'])
    }

    fn next(&mut self) -> Option<char> {
        let mut characters = self.rest.chars();
        let next = characters.next();
        self.rest = characters.as_str();
        next
    }

    fn take_while(&mut self, is_wanted: impl Fn(char) -> bool) -> &'a str {
        let rest = self.rest.trim_start_matches(is_wanted);
        let taken = &self.rest[..self.rest.len() - rest.len()];
        self.rest = rest;
        taken
    }

    /// Skips `text` if it comes next, and says whether it did.
    fn skip(&mut self, text: &str) -> bool {
        self.rest.strip_prefix(text).map(|rest| self.rest = rest).is_some()
    }

    fn skip_spaces(&mut self) -> bool {
        !self.take_while(is_space).is_empty()
    }
}

fn is_space(character: char) -> bool {
    character.is_whitespace() && character != '\n'
}

fn is_name_start(character: char) -> bool {
    character.is_ascii_alphabetic() || character == '_'
}

fn is_name_part(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}
