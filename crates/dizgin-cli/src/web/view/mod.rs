//! The pages, as HTML. `maud` escapes all text, and [`text`] keeps its characters from acting.

mod ask;
mod chart;
mod list;
mod run;
mod text;
mod timeline;

use std::collections::BTreeMap;

pub(super) use ask::{inbox, outcome};
use axum::response::Html;
use dizgin::file::AgentFile;
use dizgin::{RunId, State, Status, Timestamp};
use jiff::tz::TimeZone;
pub(super) use list::runs;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
pub(crate) use run::file;
pub(super) use run::run;

use super::Token;
use crate::terminal;

pub(super) const STYLE: &str = concat!(
    include_str!("../assets/base.css"),
    include_str!("../assets/lists.css"),
    include_str!("../assets/run.css")
);
pub(super) const STYLE_PATH: &str = "/page.css";
const SCRIPT_PATH: &str = "/page.js";
/// The page's script and the modules that it imports, by path.
pub(super) const SCRIPTS: [(&str, &str); 4] = [
    (SCRIPT_PATH, include_str!("../assets/page.js")),
    ("/cards.js", include_str!("../assets/cards.js")),
    ("/morph.js", include_str!("../assets/morph.js")),
    ("/scroll.js", include_str!("../assets/scroll.js")),
];

/// The Content-Security-Policy of all that is served. The one image is the icon.
pub(super) const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
    connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";
/// That of a file, which has its style inside and no script.
const FILE_POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'";

const ICON: &str = "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 16 16'%3E\
    %3Ccircle cx='8' cy='8' r='5.5' fill='none' stroke='%231f8a7d' stroke-width='3'/%3E%3C/svg%3E";

/// What every served page knows of the server.
pub(super) struct Site<'a> {
    pub(super) token: &'a Token,
    pub(super) agents: &'a BTreeMap<String, AgentFile>,
    /// How many runs wait for a decision.
    pub(super) waiting: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Tab {
    Runs,
    Inbox,
}

impl Site<'_> {
    /// An address on this server, with those of the parameters that have a value.
    fn link(&self, path: &str, parameters: &[(&str, Option<&str>)]) -> String {
        let given = parameters
            .iter()
            .filter_map(|(name, value)| value.map(|value| format!("{name}={}&", encoded(value))));
        format!("{path}?{}token={}", given.collect::<String>(), self.token)
    }

    fn run_link(&self, run: &RunId) -> String {
        self.link(&run_path(run), &[])
    }

    /// The API's address for doing something with a run.
    fn action(&self, run: &RunId, verb: &str) -> String {
        self.link(&format!("/api{}/{verb}", run_path(run)), &[])
    }

    fn page(&self, title: &str, tab: Tab, content: Markup) -> Html<String> {
        let title = match self.waiting {
            0 => title.to_owned(),
            waiting => format!("({waiting}) {title}"),
        };
        let current = |other| (tab == other).then_some("page");
        let head = html! {
            link rel="stylesheet" href=(STYLE_PATH);
            script type="module" src=(self.link(SCRIPT_PATH, &[])) {}
        };
        let body = html! {
            div #live {
                nav {
                    span.brand { "dizgin" }
                    a href=(self.link("/", &[])) aria-current=[current(Tab::Runs)] { "Runs" }
                    a href=(self.link("/inbox", &[])) aria-current=[current(Tab::Inbox)] {
                        "Inbox" @if self.waiting > 0 { " " span.count { (self.waiting) } }
                    }
                    button #clear type="button" { "Clear decided" }
                }
                main { (content) }
            }
            p #notice role="alert" {}
        };
        Html(document(&title, head, body))
    }
}

/// A module as it is served. Its imports are requests too, so they need the token.
pub(super) fn script(source: &str, token: &Token) -> String {
    source.replace(".js\";", &format!(".js?token={token}\";"))
}

/// A page for someone who may have no token, so it links nowhere.
pub(super) fn problem(title: &str, error: &str) -> Html<String> {
    let head = html! { link rel="stylesheet" href=(STYLE_PATH); };
    let body = html! { main { section.empty { h1 { (title) } div.sentence { (text::markdown(error)) } } } };
    Html(document(title, head, body))
}

fn self_contained(title: &str, content: Markup) -> String {
    let head = html! {
        meta http-equiv="Content-Security-Policy" content=(FILE_POLICY);
        style { (PreEscaped(STYLE)) }
    };
    document(title, head, html! { main { (content) } })
}

fn document(title: &str, head: Markup, body: Markup) -> String {
    let document = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (text::line(title)) " · dizgin" }
                (head)
                link rel="icon" href=(ICON);
            }
            body { (body) }
        }
    };
    document.into_string()
}

fn run_path(run: &RunId) -> String {
    format!("/runs/{}", encoded(run.as_str()))
}

fn encoded(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

fn badge(state: State) -> Markup {
    let tone = match state {
        State::Running => "busy",
        State::Stopped(Status::Answered) => "good",
        State::Sample | State::Stopped(Status::Cancelled) => "quiet",
        State::Crashed | State::Stopped(Status::Failed) => "bad",
        State::Stopped(_) => "warn",
    };
    html! { span.badge.(tone) { (state.to_string().replace('_', " ")) } }
}

fn moment(at: Timestamp) -> Markup {
    html! { time { (terminal::time(at, &TimeZone::system()).strftime("%F %R")) } }
}
