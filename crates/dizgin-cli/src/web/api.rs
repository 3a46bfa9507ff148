//! The JSON API, which the page uses too.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::rejection::QueryRejection;
use axum::extract::{FromRequest, FromRequestParts, Path, Query, Request, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use dizgin::{AskId, Decision, Error, ErrorKind, Limits, ResumeInput, RunId};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::listing::{Inbox, Listing, Wanted};
use super::problem::Problem;
use super::{Server, Shared, events};
use crate::flags::LimitFlags;
use crate::report::Report;
use crate::terminal;

type Answer<T> = Result<(StatusCode, Json<T>), Problem>;

/// The run that a path names by its id, the start of one, or `last`.
pub(super) struct Named(pub(super) RunId);

/// A JSON body. An empty one is `{}`.
struct Body<T>(T);

#[derive(Serialize)]
struct Served {
    name: String,
    limits: Limits,
    scripted: bool,
}

#[derive(Serialize)]
struct Accepted {
    run: RunId,
    /// Why the server cannot go on with the run, though it has recorded the decision.
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Start {
    agent: Option<String>,
    task: String,
    #[serde(default)]
    limits: LimitFlags,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Resume {
    message: Option<String>,
    max_tokens: Option<std::num::NonZeroU32>,
    #[serde(default)]
    new_server: bool,
    #[serde(default)]
    limits: LimitFlags,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Decide {
    call: AskId,
    reason: Option<String>,
    by: Option<String>,
}

pub(super) fn routes() -> Router<Arc<Server>> {
    Router::new()
        .route("/agents", get(agents))
        .route("/inbox", get(inbox))
        .route("/runs", get(runs).post(start))
        .route("/runs/{run}", get(show))
        .route("/runs/{run}/events", get(events::follow))
        .route("/runs/{run}/approve", post(|server, run, body| decide(server, run, body, true)))
        .route("/runs/{run}/deny", post(|server, run, body| decide(server, run, body, false)))
        .route("/runs/{run}/resume", post(resume))
        .route("/runs/{run}/cancel", post(cancel))
        .fallback(async || Problem::new(StatusCode::NOT_FOUND, "the API has no such path"))
}

async fn agents(State(server): Shared) -> Result<Json<Vec<Served>>, Problem> {
    let served = server.runner.agents().values().map(|file| {
        let (name, limits) = file.heading()?;
        Ok(Served { name, limits, scripted: file.script.is_some() })
    });
    served.collect::<Result<_, _>>().map(Json)
}

async fn inbox(
    State(server): Shared,
    wanted: Result<Query<Wanted>, QueryRejection>,
) -> Result<Json<Inbox>, Problem> {
    Ok(Json(wanted?.inbox(&server.journal).await?))
}

async fn runs(
    State(server): Shared,
    wanted: Result<Query<Wanted>, QueryRejection>,
) -> Result<Json<Listing>, Problem> {
    Ok(Json(wanted?.list(&server.journal).await?))
}

async fn show(State(server): Shared, Named(run): Named) -> Result<Response, Problem> {
    Ok(Json(Report::load(&server.journal, &run).await?.json()).into_response())
}

async fn start(State(server): Shared, Body(start): Body<Start>) -> Answer<Accepted> {
    let run = server.runner.start(start.agent.as_deref(), start.task.into(), start.limits).await?;
    Ok((StatusCode::CREATED, Json(Accepted { run, reason: None })))
}

async fn decide(
    State(server): Shared,
    Named(run): Named,
    Body(Decide { call, reason, by }): Body<Decide>,
    approved: bool,
) -> Answer<Accepted> {
    let by = by.map_or_else(|| terminal::person("web"), |name| format!("{name} (web)"));
    let decisions = vec![(call, Decision { approved, reason, ..Decision::no().by(by) })];
    let input = ResumeInput { decisions, ..ResumeInput::default() };
    accepted(run.clone(), server.runner.go_on(run, input, LimitFlags::default()).await?)
}

async fn resume(State(server): Shared, Named(run): Named, body: Body<Resume>) -> Answer<Accepted> {
    let Body(Resume { message, limits, max_tokens, new_server }) = body;
    let message = message.map(Into::into);
    let input = ResumeInput { message, max_tokens, new_server, ..ResumeInput::default() };
    accepted(run.clone(), server.runner.go_on(run, input, limits).await?)
}

async fn cancel(State(server): Shared, Named(run): Named) -> Answer<Accepted> {
    if !server.journal.cancel(&run).await? {
        return Err(
            Error::new(ErrorKind::Busy, format_args!("the run {run} is not running")).into()
        );
    }
    accepted(run, None)
}

fn accepted(run: RunId, reason: Option<String>) -> Answer<Accepted> {
    Ok((StatusCode::ACCEPTED, Json(Accepted { run, reason })))
}

impl FromRequestParts<Arc<Server>> for Named {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, server: &Arc<Server>) -> Result<Self, Problem> {
        let name =
            Path::<String>::from_request_parts(parts, server).await.map_err(Error::invalid)?;
        Ok(Self(server.journal.find(&name).await?))
    }
}

impl<T: DeserializeOwned, S: Sync + Send> FromRequest<S> for Body<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self, Problem> {
        let bytes = Bytes::from_request(request, state).await?;
        let body = serde_json::from_slice(if bytes.is_empty() { b"{}" } else { &bytes });
        Ok(Self(body.map_err(|error| Error::invalid(error).within("the request's JSON"))?))
    }
}
