//! The addresses that a browser opens.

use std::sync::Arc;

use axum::Router;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::http::{StatusCode, header};
use axum::response::Html;
use axum::routing::get;
use dizgin::{Filter, Kind, Result};
use serde::Deserialize;

use super::api::Named;
use super::listing::Wanted;
use super::problem::{Problem, ProblemPage};
use super::view::{self, Site};
use super::{Server, Shared};
use crate::report::Report;

type Page = Result<Html<String>, ProblemPage>;

#[derive(Deserialize)]
struct Part {
    /// The entry before which the timeline ends.
    before: Option<usize>,
}

pub(super) fn routes() -> Router<Arc<Server>> {
    let asset = |kind, text| get(async move || ([(header::CONTENT_TYPE, kind)], text));
    let missing = async || ProblemPage::from(Problem::new(StatusCode::NOT_FOUND, "no such page"));
    Router::new()
        .route("/", get(runs))
        .route("/inbox", get(inbox))
        .route("/runs/{run}", get(run))
        .route(view::STYLE_PATH, asset("text/css; charset=utf-8", view::STYLE))
        .route(view::SCRIPT_PATH, asset("text/javascript; charset=utf-8", view::SCRIPT))
        .fallback(missing)
}

async fn runs(State(server): Shared, wanted: Result<Query<Wanted>, QueryRejection>) -> Page {
    list(&server, &wanted?.0).await
}

async fn list(server: &Server, wanted: &Wanted) -> Page {
    Ok(view::runs(&site(server).await?, wanted, &wanted.list(&server.journal).await?))
}

async fn inbox(State(server): Shared, wanted: Result<Query<Wanted>, QueryRejection>) -> Page {
    let Query(wanted) = wanted?;
    Ok(view::inbox(&site(&server).await?, &wanted, &wanted.inbox(&server.journal).await?))
}

async fn run(
    State(server): Shared,
    run: Result<Named, Problem>,
    part: Result<Query<Part>, QueryRejection>,
) -> Page {
    let Named(run) = run?;
    if server.journal.info(&run).await?.kind == Kind::Batch {
        return list(&server, &Wanted { within: Some(run), ..Wanted::default() }).await;
    }
    let report = Report::load(&server.journal, &run).await?;
    Ok(view::run(&site(&server).await?, &report, part?.before))
}

async fn site(server: &Server) -> Result<Site<'_>> {
    let waiting = Filter { status: Wanted::WAITING, ..Filter::default() };
    let waiting = server.journal.total(waiting).await?.runs;
    Ok(Site { token: &server.token, agents: server.runner.agents(), waiting })
}
