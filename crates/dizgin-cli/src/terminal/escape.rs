//! Keeping other people's text from acting on the terminal.

use std::borrow::Cow;

/// Text of any number of lines. Characters that would move the cursor, colour or reorder are shown as codes.
pub(crate) fn text(text: &str) -> Cow<'_, str> {
    let is_harmful = |character| acts(character) && !matches!(character, '\n' | '\t');
    if text.contains("\r\n") {
        escape(&text.replace("\r\n", "\n"), is_harmful).into_owned().into()
    } else {
        escape(text, is_harmful)
    }
}

/// Text on one line.
pub(crate) fn line(text: &str) -> Cow<'_, str> {
    let breaks = ['\n', '\r', '\t'];
    if text.contains(breaks) {
        escape(&text.replace(breaks, " "), acts).into_owned().into()
    } else {
        escape(text, acts)
    }
}

/// Text that a person decides on: characters that take no space are shown too.
pub(crate) fn exact(text: &str) -> Cow<'_, str> {
    escape(text, is_hidden)
}

/// Whether [`exact`] shows a character as its code.
pub(crate) fn is_hidden(character: char) -> bool {
    (acts(character) || is_unseen(character)) && !matches!(character, '\n' | '\t')
}

/// Compact JSON, with the same value.
pub(super) fn json(json: &str) -> Cow<'_, str> {
    escape(json, acts)
}

fn acts(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn is_unseen(character: char) -> bool {
    unicode_width::UnicodeWidthChar::width(character) == Some(0) && !character.is_alphabetic()
        || matches!(character, '\u{115f}' | '\u{1160}' | '\u{3164}' | '\u{ffa0}')
}

/// The codes are JSON's, so that they are right inside a JSON string too.
fn escape(text: &str, must_show: impl Fn(char) -> bool) -> Cow<'_, str> {
    if !text.contains(&must_show) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if must_show(character) {
            shown.extend(
                character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")),
            );
        } else {
            shown.push(character);
        }
    }
    shown.into()
}
