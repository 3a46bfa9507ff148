//! A run's timeline, with the receipt of each step.

use std::ops::Range;

use dizgin::receipt::{Entry, Exchange, Item, ToolCall};
use dizgin::text::{clip, counted, is_blank};
use dizgin::{CallOutcome, Purpose};
use maud::{Markup, html};

use super::text::{input, line, markdown, plain};
use super::{Site, badge};
use crate::report::{Report, words};

/// How much of its input a folded call shows.
const GLIMPSE_BYTES: usize = 160;
/// A file folds all but its last entries into groups of this many, which a browser need not lay out.
const GROUP: usize = 200;

/// All of it, with the sub-agents' inside.
pub(super) fn whole(report: &Report) -> Markup {
    let entries = report.receipt.entries();
    let folded = (entries.len() / GROUP).saturating_sub(1) * GROUP;
    html! {
        @for start in (0..folded).step_by(GROUP) {
            @let mut steps = entries[start..start + GROUP].iter().filter_map(|entry| entry.exchange()?.step);
            @let first = steps.next().unwrap_or_default();
            details.group {
                summary { "Steps " (first) " to " (steps.next_back().unwrap_or(first)) }
                (part(None, report, start..start + GROUP))
            }
        }
        (part(None, report, folded..entries.len()))
    }
}

/// Some entries. On a site, a sub-agent's run is a link.
pub(super) fn part(site: Option<&Site<'_>>, report: &Report, range: Range<usize>) -> Markup {
    html! {
        ol.timeline id=[site.map(|_| "timeline")] {
            @for index in range {
                li.entry id=[site.map(|_| format!("entry-{index}"))] {
                    (entry(site, report, &report.receipt.entries()[index]))
                }
            }
        }
    }
}

fn entry(site: Option<&Site<'_>>, report: &Report, entry: &Entry) -> Markup {
    html! {
        @match &entry.item {
            Item::Message { text, attachments } => div.message {
                div.words { (plain(text)) }
                @for name in attachments { p.muted { "Attached: " (line(name)) } }
            },
            Item::Request(request) => (exchange(site, report, request, report.is_live(entry))),
            other => p.remark { (line(&words::remark(other).unwrap_or_default())) },
        }
    }
}

fn exchange(site: Option<&Site<'_>>, report: &Report, request: &Exchange, is_live: bool) -> Markup {
    html! {
        h3 { (words::title(request, is_live)) " " small { (words::cost(request)) } }
        @if is_live && request.millis.is_none() {
            div.words.draft {}
        } @else if request.purpose == Purpose::Summary && !is_blank(&request.text) {
            details.call { summary { "What the model kept" } div.inside { (markdown(&request.text)) } }
        } @else if !is_blank(&request.text) {
            (markdown(&request.text))
        }
        @if let Some(trouble) = words::trouble(request) { p.trouble { (plain(&trouble)) } }
        @for made in &request.calls { (call(site, report, made)) }
    }
}

fn call(site: Option<&Site<'_>>, report: &Report, call: &ToolCall) -> Markup {
    let tone = match call.outcome {
        CallOutcome::Ok => "good",
        CallOutcome::Error | CallOutcome::Denied => "bad",
        CallOutcome::Unknown if call.result.is_none() && report.is_running() => "busy",
        _ => "warn",
    };
    let child = report.sub_agent(call);
    html! {
        details.call {
            summary {
                code { (line(&clip(&call.tool, GLIMPSE_BYTES))) }
                span.glimpse { (line(&clip(&call.input.to_string(), GLIMPSE_BYTES))) }
                @if let Some(millis) = call.millis { small { (words::duration(millis)) } }
                span.badge.(tone) { (words::standing(call, report.is_running())) }
            }
            div.inside {
                (input(&call.input))
                @if let Some(child) = child.filter(|_| site.is_none()) { (whole(child)) }
                @if let Some(result) = &call.result {
                    dl.input {
                        dt { "Result" @for media in &call.media { " · " (media.mime()) } }
                        dd.code { (plain(result)) }
                    }
                }
            }
        }
        @for attempt in words::attempts(call) { p.aside { (attempt) } }
        @for decision in &call.decisions { p.aside { (line(&words::decision(decision))) } }
        @if let Some(child) = child { (sub_agent(site, child)) }
    }
}

fn sub_agent(site: Option<&Site<'_>>, Report { info, .. }: &Report) -> Markup {
    let name = html! { "Sub-agent " (line(&info.agent)) };
    html! {
        p.aside {
            @match site {
                Some(site) => a href=(site.run_link(&info.run)) { (name) },
                None => (name),
            }
            " · " (counted(info.steps, "step")) " · " (format!("{:.4}", info.bill.usd))
            " " (badge(info.status))
        }
    }
}
