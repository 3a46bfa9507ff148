//! Calls that wait for a decision.

use axum::response::Html;
use dizgin::text::clip;
use dizgin::{Pending, RunId, Why};
use maud::{Markup, html};

use super::text::{exact, input, line};
use super::{Site, Tab, moment};
use crate::terminal;
use crate::web::listing::{Inbox, Waiting, Wanted};

const TASK_BYTES: usize = 140;

pub(in crate::web) fn inbox(site: &Site<'_>, wanted: &Wanted, inbox: &Inbox) -> Html<String> {
    let content = html! {
        h1 { "Inbox" }
        @if inbox.runs.is_empty() {
            section #none .empty {
                h2 { "Nothing waits for you" }
                p { "When a call needs a yes, it appears here with its whole input." }
            }
        }
        @for Waiting { info, pending } in &inbox.runs {
            section.waiting #{ "run-" (info.run) } {
                p.origin {
                    a href=(site.run_link(&info.run)) { (line(&clip(&info.task, TASK_BYTES))) }
                    span.muted {
                        (line(&info.agent)) " · "
                        (format!("{:.4} of {}", info.bill.usd, info.max_usd)) " · since "
                        (moment(info.updated))
                    }
                }
                @for pending in pending { (card(Some(site), &info.run, pending)) }
            }
        }
        (super::list::pager(site, "/inbox", wanted, inbox.next.as_ref()))
    };
    site.page("Inbox", Tab::Inbox, content)
}

/// A call with its whole input. With a site, it can be decided here.
pub(super) fn card(site: Option<&Site<'_>>, run: &RunId, pending: &Pending) -> Markup {
    let Pending { call, tool, via, .. } = pending;
    let (yes, no) = match pending.why {
        Why::Approval => ("Approve", "Deny"),
        Why::Interrupted => ("Run it again", "Do not run it again"),
    };
    html! {
        article.card.ask #{ "ask-" (call) } {
            h2 {
                @for agent in via { code { (exact(agent)) } " › " }
                code { (exact(tool)) } " " (terminal::situation(pending))
            }
            @if let Some(preview) = &pending.preview { (change(preview)) }
            (input(&pending.input))
            @if let Some(site) = site {
                div.actions {
                    form action=(site.action(run, "approve")) method="post" {
                        input type="hidden" name="call" value=(call);
                        button.primary.approve { (yes) }
                    }
                    form.grow action=(site.action(run, "deny")) method="post" {
                        input type="hidden" name="call" value=(call);
                        input name="reason" aria-label="Reason for a no" autocomplete="off"
                            placeholder="If not, tell the model why";
                        button { (no) }
                    }
                }
            } @else {
                p.muted { "To decide: " code { "dizgin approve " (run) " " (call) } }
            }
        }
    }
}

/// What a call would change. The lines of a diff are coloured.
fn change(preview: &str) -> Markup {
    let tone = |(number, line): (usize, &str)| match line.as_bytes().first() {
        _ if !preview.starts_with("--- ") => None,
        _ if number < 2 => Some("muted"),
        Some(b'@') => Some("muted"),
        Some(b'+') => Some("added"),
        Some(b'-') => Some("removed"),
        _ => None,
    };
    html! {
        dl.input {
            dt { "What would change" }
            dd.code.diff {
                @for line in preview.split_terminator('\n').enumerate() {
                    div class=[tone(line)] { (exact(line.1)) }
                }
            }
        }
    }
}
