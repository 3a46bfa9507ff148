//! Emphasis, code and links, within a piece of one line.

use anstyle::{AnsiColor, Style};
use pulldown_cmark::{Event, LinkType, Parser, Tag, TagEnd};

use crate::terminal::style::DIM;
use crate::terminal::text;

/// What goes on each side of a piece, so that the parser takes it for the middle of a paragraph.
const BEFORE: &str = "x";
const AFTER: &str = " x";
/// Characters whose meaning depends on the next one.
const MARKERS: &str = "*_`[]\\!\r";

/// Whether nothing in a piece that follows the character `last` is still open.
pub(super) fn is_settled(last: char, piece: &str) -> bool {
    let may_be_entity = piece
        .trim_end_matches(|part: char| part.is_ascii_alphanumeric() || part == '#')
        .ends_with('&');
    if may_be_entity || piece.ends_with(|character| MARKERS.contains(character)) {
        return false;
    }
    let source = padded(last, piece);
    let may_open = |at: usize| {
        let (before, after) = (&source[..at], &source[at + 1..]);
        match source.as_bytes()[at] {
            b'`' => true,
            b'[' => after.split_once(']').is_none_or(|(_, rest)| rest.starts_with('(')),
            b'*' => !is_in_word(before) && !after.starts_with(' '),
            _ => !before.ends_with(char::is_alphanumeric) && !after.starts_with(' '),
        }
    };
    !Parser::new(&source).into_offset_iter().any(|(event, range)| {
        let mut marks = source[range.clone()].match_indices(['*', '_', '`', '[']);
        matches!(event, Event::Text(_)) && marks.any(|(at, _)| may_open(range.start + at))
    })
}

/// A piece that follows the character `last`, in its styles. A link's address is always shown.
pub(super) fn draw(last: char, piece: &str, base: Style) -> String {
    let source = padded(last, piece);
    let mut runs = Vec::<(Style, String)>::new();
    // For each open tag, the style around it and what is drawn when it ends.
    let (mut style, mut open) = (base, Vec::<(Style, Style, String)>::new());
    for (event, range) in Parser::new(&source).into_offset_iter() {
        match event {
            Event::Start(Tag::Paragraph) | Event::End(TagEnd::Paragraph) => {}
            Event::Start(tag) => {
                let (inner, end_style, end) = match tag {
                    Tag::Link { link_type: LinkType::Inline, dest_url, .. }
                    | Tag::Image { dest_url, .. } => {
                        (style.underline(), DIM, format!(" ({dest_url})"))
                    }
                    Tag::Link { .. } => (style.underline(), style, String::new()),
                    // `2*3*4` is a product.
                    _ if is_in_word(&source[..range.start]) => {
                        let marks = if tag == Tag::Strong { "**" } else { "*" }.to_owned();
                        runs.push((style, marks.clone()));
                        (style, style, marks)
                    }
                    Tag::Strong => (style.bold(), style, String::new()),
                    _ => (style.italic(), style, String::new()),
                };
                open.push((std::mem::replace(&mut style, inner), end_style, end));
            }
            Event::End(_) => {
                let (outer, end_style, end) = open.pop().unwrap_or_default();
                runs.push((end_style, end));
                style = outer;
            }
            Event::Code(code) => {
                runs.push((style.fg_color(Some(AnsiColor::Cyan.into())), code.into_string()))
            }
            Event::Text(words) => runs.push((style, words.into_string())),
            _ => runs.push((style, source[range].into())),
        }
    }
    unpadded(runs)
}

fn padded(last: char, piece: &str) -> String {
    let kind = match last {
        _ if last.is_ascii_alphanumeric() => 'x',
        _ if last.is_alphanumeric() => 'ü',
        _ if last.is_whitespace() => ' ',
        _ => '.',
    };
    // A carriage return would end the paragraph.
    format!("{BEFORE}{kind}{}{AFTER}", text(piece))
}

/// Entities such as `&#27;` have been decoded, so the text is made safe once more.
fn unpadded(mut runs: Vec<(Style, String)>) -> String {
    if let Some((_, first)) = runs.first_mut() {
        *first = first.chars().skip(BEFORE.len() + 1).collect();
    }
    if let Some((_, last)) = runs.last_mut() {
        last.truncate(last.strip_suffix(AFTER).unwrap_or(last).len());
    }
    let runs = runs.iter().filter(|(_, words)| !words.is_empty());
    runs.map(|(style, words)| format!("{style}{}{style:#}", text(words))).collect()
}

fn is_in_word(before: &str) -> bool {
    before.ends_with(|character: char| character.is_ascii_alphanumeric())
}
