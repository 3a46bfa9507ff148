//! The list of runs, and the form that starts one.

use axum::response::Html;
use dizgin::text::counted;
use dizgin::{Kind, RunId, RunInfo, State, Status};
use maud::{Markup, html};

use super::text::line;
use super::{Site, Tab, badge, moment};
use crate::report::words::grouped;
use crate::terminal;
use crate::web::listing::{Listing, Wanted};

const FILTERS: [(&str, Option<State>); 7] = [
    ("All", None),
    ("Running", Some(State::Running)),
    ("Waiting", Wanted::WAITING),
    ("Answered", Some(State::Stopped(Status::Answered))),
    ("Out of money", Some(State::Stopped(Status::BudgetLimit))),
    ("Failed", Some(State::Stopped(Status::Failed))),
    ("Crashed", Some(State::Crashed)),
];

pub(in crate::web) fn runs(site: &Site<'_>, wanted: &Wanted, listing: &Listing) -> Html<String> {
    let Listing { runs, total, next } = listing;
    let is_filtered = wanted.status.is_some() || wanted.agent.is_some() || wanted.within.is_some();
    let content = html! {
        h1 {
            "Runs"
            @if let Some(agent) = &wanted.agent { " of " (line(agent)) }
            @if let Some(batch) = &wanted.within { " in " (batch) }
        }
        @if wanted.within.is_none() && !site.agents.is_empty() { (start(site)) }
        @if is_filtered || total.runs > 0 {
            div #filters .toolbar {
                div.chips {
                    @for (name, status) in FILTERS {
                        @let filter = Wanted { status, before: None, ..wanted.clone() };
                        a href=(link(site, "/", &filter))
                            aria-current=[(status == wanted.status).then_some("true")] { (name) }
                    }
                }
                span.muted {
                    (grouped(total.runs)) @if total.runs == 1 { " run · " } @else { " runs · " }
                    (terminal::dollars(total.usd, total.usd_unconfirmed))
                }
            }
        }
        @if runs.is_empty() {
            section #none .empty {
                @if is_filtered {
                    h2 { "No such runs" }
                } @else if site.agents.is_empty() {
                    h2 { "No runs yet" }
                    p { "Runs appear here as soon as " code { "dizgin run" } " starts them." }
                    p { "To start them from this page, name an agent: " code { "dizgin serve agent.toml" } }
                } @else {
                    h2 { "No runs yet" }
                    p { "Give the agent a task above. It asks you before it writes anything that you have not allowed." }
                }
            }
        } @else {
            ul #runs .card.runs { @for run in runs { (row(site, run)) } }
        }
        (pager(site, "/", wanted, next.as_ref()))
    };
    site.page("Runs", Tab::Runs, content)
}

pub(super) fn pager(site: &Site<'_>, path: &str, wanted: &Wanted, next: Option<&RunId>) -> Markup {
    let page = |before: Option<&RunId>| {
        link(site, path, &Wanted { before: before.cloned(), ..wanted.clone() })
    };
    html! {
        p #pager .pager {
            @if wanted.before.is_some() { a href=(page(None)) { "Newest" } }
            @if next.is_some() { a href=(page(next)) { "Older" } }
        }
    }
}

fn link(site: &Site<'_>, path: &str, wanted: &Wanted) -> String {
    let status = wanted.status.map(|status| status.to_string());
    site.link(
        path,
        &[
            ("status", status.as_deref()),
            ("agent", wanted.agent.as_deref()),
            ("within", wanted.within.as_ref().map(RunId::as_str)),
            ("before", wanted.before.as_ref().map(RunId::as_str)),
        ],
    )
}

fn start(site: &Site<'_>) -> Markup {
    html! {
        form #start .card.compose action=(site.link("/api/runs", &[])) method="post" data-opens-run {
            textarea name="task" rows="2" required aria-label="Task"
                placeholder="What should the agent do?" {}
            div.actions {
                select name="agent" aria-label="Agent" {
                    @for (name, file) in site.agents {
                        option value=(name) {
                            (line(name))
                            @if let Ok((_, limits)) = file.heading() { " · up to " (limits.max_usd) }
                            @if file.script.is_some() { " · scripted" }
                        }
                    }
                }
                button.primary { "Start" }
            }
        }
    }
}

fn row(site: &Site<'_>, run: &RunInfo) -> Markup {
    html! {
        li #{ "run-" (run.run) } {
            a href=(site.run_link(&run.run)) {
                span.task { (line(&run.task)) }
                (badge(run.status))
                span.muted {
                    (line(&run.agent)) " · "
                    @if run.kind == Kind::Batch { "batch" } @else { (counted(run.steps, "step")) }
                    " · " (moment(run.started))
                }
                span.muted { (format!("{:.4}", run.bill.usd)) }
            }
        }
    }
}
