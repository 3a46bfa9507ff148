//! The addresses that a browser opens.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::http::{StatusCode, header};
use axum::response::Html;
use axum::routing::{get, post};
use axum::{Json, Router};
use dizgin::{Filter, Kind, Result, RunId};
use serde::Deserialize;

use super::api::Named;
use super::listing::Wanted;
use super::outcomes::{self, Card};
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
    let style = async || ([(header::CONTENT_TYPE, "text/css; charset=utf-8")], view::STYLE);
    let missing = async || ProblemPage::from(Problem::new(StatusCode::NOT_FOUND, "no such page"));
    let mut routes = Router::new()
        .route("/", get(runs))
        .route("/inbox", get(inbox))
        .route("/runs/{run}", get(run))
        // A page can have more cards than an address can name.
        .route("/outcomes", post(card_outcomes))
        .route(view::STYLE_PATH, get(style));
    for (path, source) in view::SCRIPTS {
        let script = async move |State(server): Shared| {
            let kind = [(header::CONTENT_TYPE, "text/javascript; charset=utf-8")];
            (kind, view::script(source, &server.token))
        };
        routes = routes.route(path, get(script));
    }
    routes.fallback(missing)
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

async fn card_outcomes(
    State(server): Shared,
    Json(cards): Json<BTreeMap<RunId, Vec<Card>>>,
) -> Page {
    let (site, mut html) = (site(&server).await?, String::new());
    for (run, cards) in &cards {
        for (card, outcome) in outcomes::load(&server.journal, run, cards).await? {
            html += &view::outcome(&site, run, card, &outcome).into_string();
        }
    }
    Ok(Html(html))
}

async fn site(server: &Server) -> Result<Site<'_>> {
    let waiting = Filter { status: Wanted::WAITING, ..Filter::default() };
    let waiting = server.journal.total(waiting).await?.runs;
    Ok(Site { token: &server.token, agents: server.runner.agents(), waiting })
}
