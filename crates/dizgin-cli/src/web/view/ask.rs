//! Calls that wait for a decision.

use axum::response::Html;
use dizgin::text::clip;
use dizgin::{Pending, RunId, RunInfo, Why};
use maud::{Markup, html};

use super::text::{exact, input, line};
use super::{Site, Tab, moment};
use crate::report::words;
use crate::terminal;
use crate::web::listing::{Inbox, Waiting, Wanted};
use crate::web::outcomes::{Card, CardOutcome, card_id};

const TASK_BYTES: usize = 140;

pub(in crate::web) fn inbox(site: &Site<'_>, wanted: &Wanted, inbox: &Inbox) -> Html<String> {
    let is_only_page = wanted.before.is_none() && inbox.next.is_none();
    let decided = inbox.runs.iter().filter(|run| run.pending.is_empty()).count();
    // All that can change is below the cards, where it moves none of them.
    let content = html! {
        h1 { "Inbox" }
        (cards(html! {
            @for Waiting { info, pending } in &inbox.runs {
                @for pending in pending { (card(Some(site), &info.run, pending, Some(info))) }
            }
        }))
        (super::list::pager(site, "/inbox", wanted, inbox.next.as_ref()))
        @if decided > 0 {
            p #decided .pager {
                a href=(site.link("/", &[("status", Some("waiting"))])) {
                    (decided) @if decided == 1 { " run has" } @else { " runs have" }
                    " no call left to decide, and can be resumed"
                }
            }
        }
        @if decided == inbox.runs.len() {
            section #none .empty {
                h2 {
                    @if !is_only_page { "No call waits on this page" }
                    @else if decided > 0 { "No call waits" }
                    @else { "Nothing waits for you" }
                }
                p { "When a call needs a yes, it appears here with its whole input." }
            }
        }
    };
    site.page("Inbox", Tab::Inbox, content)
}

/// A served page's list of cards, to which its script adds those that come later.
pub(super) fn cards(cards: Markup) -> Markup {
    html! {
        ol #cards .cards { (cards) }
        p #full .trouble { "More calls wait than fit on this page. Decide some, then press Clear decided." }
    }
}

/// A call with its whole input. With a site, it can be decided here. With an origin, it names its run.
pub(super) fn card(
    site: Option<&Site<'_>>,
    run: &RunId,
    pending: &Pending,
    origin: Option<&RunInfo>,
) -> Markup {
    let Pending { call, tool, via, .. } = pending;
    let (yes, no) = match pending.why {
        Why::Approval => ("Approve", "Deny"),
        Why::Interrupted => ("Run it again", "Do not run it again"),
    };
    html! {
        li.card.ask #(card_id(pending)) data-run=(run) data-call=(call) {
            @if let (Some(site), Some(info)) = (site, origin) {
                p.origin {
                    a href=(site.run_link(run)) { (line(&clip(&info.task, TASK_BYTES))) }
                    span.muted {
                        (line(&info.agent)) " · "
                        (format!("{:.4} of {}", info.bill.usd, info.max_usd)) " · since "
                        (moment(info.updated))
                    }
                }
            }
            h2 {
                @for agent in via { code { (exact(agent)) } " › " }
                code { (exact(tool)) } " " (terminal::situation(pending))
            }
            @if let Some(preview) = &pending.preview { (change(preview)) }
            (input(&pending.input))
            @for write in &pending.then {
                p.muted { "If it succeeds, " code { (exact(&write.tool)) } " then runs without a question:" }
                (input(&write.input))
            }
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
                p.outcome role="status" { span.quiet { "Waiting for a decision" } }
            } @else {
                p.muted { "To decide: " code { "dizgin approve " (run) " " (call) } }
            }
        }
    }
}

/// The last line of a card that can no longer be decided.
pub(in crate::web) fn outcome(
    site: &Site<'_>,
    run: &RunId,
    card: &Card,
    outcome: &CardOutcome,
) -> Markup {
    let (tone, text) = match outcome {
        CardOutcome::Decided(decision) => {
            (if decision.approved { "good" } else { "bad" }, words::decision(decision))
        }
        CardOutcome::Replaced => ("warn", "Replaced below: the question changed".into()),
        CardOutcome::Dropped => ("quiet", "No longer waiting".into()),
        CardOutcome::RunDeleted => ("quiet", "No longer waiting: its run was deleted".into()),
    };
    let text = line(&text);
    html! {
        p data-card=(card.id) {
            span class=(tone) title=(text) { (text) }
            @if !matches!(outcome, CardOutcome::RunDeleted) {
                a href=(site.run_link(run)) { "Open the run" }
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
