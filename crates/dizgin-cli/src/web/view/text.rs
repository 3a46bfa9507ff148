//! Other people's text on a page. Which characters are shown as codes is the terminal's rule.

use maud::{Markup, PreEscaped, Render, html};
use pulldown_cmark::{Event, Options, Parser, Tag};
use serde_json::Value;

use crate::terminal::{exact as coded, is_hidden};
pub(super) use crate::terminal::{line, text as plain};

/// Text that a person decides on. A code is marked, to tell it from the same letters typed out.
pub(super) fn exact(text: &str) -> Markup {
    html! {
        @for part in text.split_inclusive(is_hidden) {
            @let seen = part.strip_suffix(is_hidden).unwrap_or(part);
            (seen)
            @if seen.len() < part.len() { mark { (coded(&part[seen.len()..])) } }
        }
    }
}

/// A call's whole input, a field at a time.
pub(super) fn input(input: &Value) -> Markup {
    let value = |value: &Value| match value {
        Value::String(text) => html! { dd.code { (exact(text)) } },
        other => html! { dd.code.json { (exact(&format!("{other:#}"))) } },
    };
    html! {
        dl.input {
            @match input.as_object() {
                Some(fields) if fields.is_empty() => dt { "No input" },
                Some(fields) => @for (name, field) in fields { dt { code { (exact(name)) } } (value(field)) },
                None => { dt { "input" } (value(input)) },
            }
        }
    }
}

/// A reply's Markdown. Only the fixed tags below come of it: HTML stays text, and a link or an
/// image is its words and its address, so that nothing is fetched or followed.
pub(super) fn markdown(source: &str) -> Markup {
    let (mut page, mut endings) = (String::new(), Vec::new());
    for event in Parser::new_ext(source, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH) {
        match event {
            Event::Start(tag) => {
                let (opening, ending) = around(&tag);
                page += &opening;
                endings.push(ending);
            }
            Event::End(_) => page += &endings.pop().unwrap_or_default(),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                plain(&text).render_to(&mut page);
            }
            Event::Code(text) => html! { code { (plain(&text)) } }.render_to(&mut page),
            Event::SoftBreak | Event::HardBreak => page += "<br>",
            Event::Rule => page += "<hr>",
            _ => {}
        }
    }
    html! { div.prose { (PreEscaped(page)) } }
}

/// The HTML before and after a part of a Markdown text.
fn around(tag: &Tag<'_>) -> (String, String) {
    let name = match tag {
        Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
            let address = html! { " " span.muted { "(" (line(dest_url)) ")" } };
            return (String::new(), address.into_string());
        }
        Tag::List(Some(first)) => return (format!("<ol start=\"{first}\">"), "</ol>".into()),
        Tag::List(None) => "ul",
        Tag::Item => "li",
        Tag::Paragraph => "p",
        Tag::Heading { .. } => "h4",
        Tag::BlockQuote(_) => "blockquote",
        Tag::CodeBlock(_) | Tag::HtmlBlock => "pre",
        Tag::Emphasis => "em",
        Tag::Strong => "strong",
        Tag::Strikethrough => "del",
        Tag::Table(_) => "table",
        Tag::TableHead | Tag::TableRow => "tr",
        Tag::TableCell => "td",
        _ => "span",
    };
    (format!("<{name}>"), format!("</{name}>"))
}
