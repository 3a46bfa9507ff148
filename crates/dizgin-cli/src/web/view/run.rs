//! One run: its figures, its charts, its timeline, and what can be done with it.

use axum::response::Html;
use dizgin::text::clip;
use dizgin::{Kind, State, Status};
use maud::{Markup, html};

use super::text::line;
use super::{Site, Tab, ask, badge, chart, moment, run_path, self_contained, timeline};
use crate::report::Report;
use crate::report::words::{cache_hits, grouped, tokens};
use crate::web::outcomes::card_id;

/// How many entries of the timeline a served page has.
const ENTRIES: usize = 100;
const SCREENFUL: usize = 5;
const TITLE_BYTES: usize = 100;

/// The whole run as one page that needs nothing else.
pub(crate) fn file(report: &Report) -> String {
    let content = html! {
        (heading(None, report, false))
        (timeline::whole(report))
        ol.cards {
            @for pending in report.pending() { (ask::card(None, &report.info.run, pending, None)) }
        }
    };
    self_contained(&title(report), content)
}

/// The served page, with the part of the timeline that ends `before` an entry, or else the latest.
pub(in crate::web) fn run(site: &Site<'_>, report: &Report, before: Option<usize>) -> Html<String> {
    let (id, count) = (&report.info.run, report.receipt.entries().len());
    let end = before.unwrap_or(count).min(count);
    let start = end.saturating_sub(ENTRIES);
    let has_cards = end == count && report.info.kind != Kind::SubAgent;
    let part = |before: usize| site.link(&run_path(id), &[("before", Some(&before.to_string()))]);
    let events = format!("/api{}/events", run_path(id));
    let events = site.link(&events, &[("from", Some(&count.saturating_sub(1).to_string()))]);
    let content = html! {
        (heading(Some(site), report, has_cards))
        @if start > 0 {
            p #earlier .pager { a href=(part(ENTRIES)) { "First" } a href=(part(start)) { "Earlier" } }
        }
        (timeline::part(Some(site), report, start..end))
        (ask::cards(html! {
            @if has_cards {
                @for pending in report.pending() { (ask::card(Some(site), id, pending, None)) }
            }
        }))
        @if end < count {
            p #next .pager {
                @if end + ENTRIES < count { a href=(part(end + ENTRIES)) { "Later" } }
                a href=(site.run_link(id)) { "Latest" }
            }
        } @else {
            div #next data-events=[report.is_running().then_some(events)] { (next(site, report)) }
        }
    };
    site.page(&title(report), Tab::Runs, content)
}

fn title(report: &Report) -> String {
    clip(&report.info.task, TITLE_BYTES).into()
}

fn heading(site: Option<&Site<'_>>, report: &Report, has_cards: bool) -> Markup {
    let (info, bill) = (&report.info, &report.info.bill);
    let stop = report.receipt.run().stop().filter(|stop| stop.status != Status::Waiting);
    let reason = match info.status {
        State::Crashed => Some("Its process died. Nothing is lost, and it can be resumed."),
        _ => stop.and_then(|stop| stop.reason.as_deref()),
    };
    html! {
        header #heading data-path=[site.map(|_| run_path(&info.run))] {
            h1 { (line(&title(report))) }
            p.facts {
                (badge(info.status))
                @if site.is_some() { (shortcut(report, has_cards)) }
                span.muted {
                    (line(&info.agent)) " · " (line(report.model()))
                    @if report.is_scripted() { " (scripted; costs are simulated)" }
                    " · " (moment(info.started)) " · " (info.run)
                }
                @if let (Some(site), Some(parent)) = (site, &info.parent) {
                    a href=(site.run_link(parent)) { "Part of " (parent) }
                }
            }
            @if let Some(reason) = reason { p.trouble { (line(reason)) } }
            section.card.figures {
                dl {
                    div {
                        dt { "Spent, of " (info.max_usd) }
                        dd { (format!("{:.4}", bill.usd)) }
                        @if !bill.usd_unconfirmed.is_zero() && !report.is_running() {
                            dd.doubt { (format!("+ up to {:.4} unconfirmed", bill.usd_unconfirmed)) }
                        }
                    }
                    div { dt { "Steps" } dd { (grouped(report.receipt.run().steps().into())) } }
                    div title=(tokens(&bill.usage)) { dt { "Tokens" } dd { (grouped(bill.usage.tokens())) } }
                    div { dt { "Cache hits" } dd { (cache_hits(&bill.usage)) "%" } }
                }
                (chart::charts(report))
            }
        }
    }
}

/// A link to the first waiting call or the end of the page, if there is reason to go there.
fn shortcut(report: &Report, has_cards: bool) -> Markup {
    html! {
        @if let Some(pending) = report.pending().next().filter(|_| has_cards) {
            a href={ "#" (card_id(pending)) } { "Decide ↓" }
        } @else if report.receipt.entries().len() > SCREENFUL {
            a href="#next" { "To the end ↓" }
        }
    }
}

/// What a person can do now, besides deciding calls.
fn next(site: &Site<'_>, report: &Report) -> Markup {
    let info = &report.info;
    let needs_message = matches!(info.status, State::Stopped(status) if status.is_final());
    html! {
        @if info.kind == Kind::SubAgent {
            p.muted { "This is a sub-agent's run. It is steered through the run that started it." }
        } @else if report.is_running() {
            form #cancel action=(site.action(&info.run, "cancel")) method="post" {
                button { "Cancel the run" }
            }
        } @else if report.pending().next().is_none() {
            form #resume .card.compose action=(site.action(&info.run, "resume")) method="post" {
                textarea name="message" rows="2" required[needs_message] aria-label="Message"
                    placeholder=(if needs_message { "Say more" } else { "Add a message, if you like" }) {}
                div.actions {
                    @if info.status == State::Stopped(Status::BudgetLimit) {
                        label {
                            "New cap in dollars "
                            input name="max_usd" type="number" min="0" step="any" required
                                placeholder={ "now " (info.max_usd.to_decimal()) };
                        }
                    }
                    button.primary { @if needs_message { "Send" } @else { "Resume" } }
                }
            }
        }
    }
}
