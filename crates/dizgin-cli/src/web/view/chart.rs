//! A run's cost and context size, request by request.

use std::ops::Range;

use dizgin::receipt::Item;
use dizgin::{Usage, Usd};
use maud::{Markup, html};

use crate::report::Report;
use crate::report::words::{self, grouped};

/// A longer run has several requests in each column.
const MOST_COLUMNS: usize = 120;
/// A shorter one leaves room on the right, so that its columns stay slim.
const LEAST_COLUMNS: usize = 12;
/// A cap this many times the cost would flatten the chart, and is only named.
const FAR_CAP: u64 = 8;
const HEIGHT: u64 = 1000;
const COLUMN: usize = 10;

#[derive(Clone, Default)]
struct Column {
    title: String,
    /// The cost up to and including this, with that of sub-agents.
    spent: Usd,
    usage: Usage,
    /// The history restarted after it.
    is_summary: bool,
}

pub(super) fn charts(report: &Report) -> Markup {
    let (columns, cap) = (columns(report), report.info.max_usd);
    let spent = columns.last().map(|column| column.spent).unwrap_or_default();
    let is_far = !spent.is_zero() && cap > spent * FAR_CAP;
    let top = if is_far { spent * 5 / 4 } else { cap.max(spent) }.nanos();
    let largest = columns.iter().map(|column| column.usage.prompt()).max().unwrap_or_default();
    let cost = |place, column: &Column| {
        let label = format!("{}: {:.4} so far", column.title, column.spent);
        html! { g { title { (label) } (bar("strong", place, 0..column.spent.nanos(), top)) } }
    };
    let context = |place, Column { title, usage, .. }: &Column| {
        html! {
            g {
                title { (title) ": " (words::tokens(usage)) }
                (bar("strong", place, usage.cache_read..usage.prompt(), largest))
                (bar("soft", place, 0..usage.cache_read, largest))
            }
        }
    };
    let cap_height = (!is_far).then(|| HEIGHT - scaled(cap.nanos(), top));
    html! {
        div.charts {
            figure {
                figcaption {
                    b { "Cost so far" }
                    @if is_far { span { "cap " (cap) ", far above" } } @else { span.key.cap { "cap " (cap) } }
                }
                (plot("Cost so far, by step", &columns, cap_height, cost))
            }
            figure {
                figcaption {
                    b { "Context" }
                    span { "up to " (grouped(largest)) " tokens" }
                    span.key.soft { "cached" }
                    @if columns.iter().any(|column| column.is_summary) { span.key.summary { "summary" } }
                }
                (plot("Context size, by step", &columns, None, context))
            }
        }
    }
}

fn columns(report: &Report) -> Vec<Column> {
    let (mut columns, mut spent) = (Vec::<Column>::new(), Usd::ZERO);
    for entry in report.receipt.entries() {
        match &entry.item {
            Item::Request(request) if request.millis.is_some() => {
                let children = request.calls.iter().filter_map(|call| report.sub_agent(call));
                spent += request.usd + children.map(|child| child.info.bill.usd).sum();
                let title = words::title(request, false);
                columns.push(Column { title, spent, usage: request.usage, is_summary: false });
            }
            Item::Summarised => {
                columns.last_mut().into_iter().for_each(|last| last.is_summary = true)
            }
            _ => {}
        }
    }
    columns.chunks(columns.len().div_ceil(MOST_COLUMNS).max(1)).map(merged).collect()
}

/// Neighbours as one column: their last cost, and their largest context.
fn merged(columns: &[Column]) -> Column {
    let [first, .., last] = columns else { return columns.first().cloned().unwrap_or_default() };
    let usages = columns.iter().map(|column| column.usage);
    Column {
        title: format!("{} to {}", first.title, last.title),
        spent: last.spent,
        usage: usages.max_by_key(Usage::prompt).unwrap_or_default(),
        is_summary: columns.iter().any(|column| column.is_summary),
    }
}

fn plot(
    label: &str,
    columns: &[Column],
    cap: Option<u64>,
    draw: impl Fn(usize, &Column) -> Markup,
) -> Markup {
    let width = columns.len().max(LEAST_COLUMNS) * COLUMN;
    html! {
        svg role="img" aria-label=(label) viewBox={ "0 0 " (width) " " (HEIGHT) } preserveAspectRatio="none" {
            @for (place, column) in columns.iter().enumerate() {
                (draw(place, column))
                @let x = (place + 1) * COLUMN;
                @if column.is_summary { line.summary x1=(x) x2=(x) y1="0" y2=(HEIGHT) {} }
            }
            @if let Some(y) = cap { line.cap x1="0" x2=(width) y1=(y) y2=(y) {} }
        }
    }
}

fn bar(class: &str, place: usize, values: Range<u64>, top: u64) -> Markup {
    let (low, high, x) = (scaled(values.start, top), scaled(values.end, top), place * COLUMN + 1);
    html! { rect class=(class) x=(x) y=(HEIGHT - high) width=(COLUMN - 2) height=(high - low) {} }
}

fn scaled(value: u64, top: u64) -> u64 {
    value.saturating_mul(HEIGHT).checked_div(top).unwrap_or(0).min(HEIGHT)
}
