//! Putting a call to a person.

use dizgin::{Decision, Pending, Why};
use serde_json::Value;

use super::escape::exact;
use super::{Screen, line, style, write_note};
use crate::system;

/// Shows a call and reads the answer. Anything but `y` or `yes` is a no.
pub(crate) async fn ask(screen: Screen, pending: Pending) -> Decision {
    let question = screen.hold();
    // One yes too many must not land on a call that nobody has seen.
    if !question.is_first {
        system::drop_typed_ahead();
    }
    let (bold, words) =
        (style::BOLD, if pending.why == Why::Interrupted { "Run it again?" } else { "Allow it?" });
    write_note(&format!("{}{bold}{words} [y/N]{bold:#} ", describe(&pending)));
    let typed = system::read_line().await;
    question.end(typed.is_some() && super::is_attended());
    let is_yes =
        typed.is_some_and(|typed| matches!(&*typed.trim().to_ascii_lowercase(), "y" | "yes"));
    if is_yes { Decision::yes() } else { Decision::no() }.by(person("terminal"))
}

/// Who is deciding, and where, for the receipt.
pub(crate) fn person(place: &str) -> String {
    std::env::var("USER").map_or_else(|_| place.into(), |user| format!("{user} ({place})"))
}

/// A call with its whole input, in lines.
pub(super) fn describe(pending: &Pending) -> String {
    let notice = style::NOTICE;
    let path: Vec<_> = pending.via.iter().chain([&pending.tool]).map(|name| line(name)).collect();
    let situation = situation(pending);
    let mut lines = format!("{notice}? {}{notice:#} {situation}\n", path.join(" › "));
    for (name, value) in pending.input.as_object().into_iter().flatten() {
        lines += &field(name, value);
    }
    if let Some(preview) = &pending.preview {
        lines += &format!("  {}It would change:{:#}\n{}", style::DIM, style::DIM, quoted(preview));
    }
    for write in &pending.then {
        let tool = line(&write.tool);
        lines +=
            &format!("{notice}+ {tool}{notice:#} then runs without a question, if that succeeds\n");
        for (name, value) in write.input.as_object().into_iter().flatten() {
            lines += &field(name, value);
        }
    }
    lines
}

/// What follows a waiting call's name.
pub(crate) fn situation(pending: &Pending) -> &'static str {
    match pending.why {
        Why::Interrupted => "was interrupted, and may or may not have taken effect",
        Why::Approval if pending.may_repeat => {
            "asks to run. The same call may already have taken effect"
        }
        Why::Approval => "asks to run",
    }
}

fn field(name: &str, value: &Value) -> String {
    let is_plain = name.chars().all(dizgin::is_name_char);
    let name = if is_plain { name.to_owned() } else { Value::from(name).to_string() };
    match value.as_str().filter(|text| text.contains('\n')) {
        Some(text) => format!("  {}:\n{}", exact(&name), quoted(text)),
        None => format!("  {}: {}\n", exact(&name), exact(&value.to_string())),
    }
}

/// Each line behind a bar, so that none can pass for a field or a question.
fn quoted(text: &str) -> String {
    let dim = style::DIM;
    exact(text).split_terminator('\n').map(|line| format!("  {dim}│{dim:#} {line}\n")).collect()
}
