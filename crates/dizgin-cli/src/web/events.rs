//! Following a run with server-sent events. The journal is the source, so any process may drive it.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::http::HeaderMap;
use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use dizgin::receipt::Entry;
use dizgin::{Journal, Position, Record, Result, RunId};
use futures_util::{StreamExt, stream};
use serde::{Deserialize, Serialize};

use super::api::Named;
use super::problem::Problem;
use super::runner::Draft;
use super::{Server, Shared};
use crate::report::Report;
use crate::terminal;

/// How often the journal is read for news that no driver here announces.
const POLL: Duration = Duration::from_millis(200);

type Events = Vec<Result<Event, axum::Error>>;

#[derive(Deserialize)]
pub(super) struct Beginning {
    #[serde(default)]
    from: usize,
}

#[derive(Serialize)]
struct Numbered<'a> {
    index: usize,
    #[serde(flatten)]
    entry: &'a Entry,
}

#[derive(Serialize)]
struct Words<'a> {
    index: usize,
    text: &'a str,
    /// The same, with characters that would act on a screen as codes.
    shown: &'a str,
}

struct Follower {
    server: Arc<Server>,
    report: Report,
    /// The last record that the report has.
    position: Position,
    /// The first entry that has not been sent.
    next: usize,
    /// The latest request, as it was sent. It alone can still change.
    open: Option<(usize, Entry)>,
    /// How much of that request's reply has been sent in pieces.
    said: usize,
    is_over: bool,
}

pub(super) async fn follow(
    State(server): Shared,
    Named(run): Named,
    beginning: Result<Query<Beginning>, QueryRejection>,
    headers: HeaderMap,
) -> Result<impl IntoResponse, Problem> {
    let resumed = headers.get("last-event-id").and_then(|id| id.to_str().ok()?.parse().ok());
    let next = resumed.unwrap_or(beginning?.from);
    let mut position = Position::default();
    let records = records_after(&server.journal, &run, &mut position).await?;
    let report = Report::of(&(&server.journal).into(), &run, &records).await?;
    let follower = Follower { server, report, position, next, open: None, said: 0, is_over: false };
    let batches = stream::unfold(follower, async |mut follower| {
        follower.next_events().await.map(|events| (stream::iter(events), follower))
    });
    Ok(Sse::new(batches.flatten()).keep_alive(KeepAlive::default()))
}

impl Follower {
    async fn next_events(&mut self) -> Option<Events> {
        while !self.is_over {
            // The draft is read first, so that it is never ahead of the receipt.
            let mut watched = self.server.runner.draft(&self.report.info.run);
            let draft = watched.as_mut().map(|draft| draft.borrow_and_update().clone());
            self.is_over = self.server.closing.is_cancelled();
            if let Err(error) = self.catch_up().await {
                self.is_over = true;
                return Some(vec![event("problem", &Problem::from(error))]);
            }
            let mut events = self.entries();
            events.extend(draft.and_then(|draft| self.words(&draft)));
            if !self.report.is_running() {
                self.is_over = true;
                events.push(event("result", &self.report.standing()));
            }
            if !events.is_empty() {
                return Some(events);
            }
            tokio::select! {
                Some(()) = async { watched?.changed().await.ok() } => {}
                () = tokio::time::sleep(POLL) => {}
            }
        }
        None
    }

    async fn catch_up(&mut self) -> Result<()> {
        let journal = &self.server.journal;
        let records = records_after(journal, &self.report.info.run, &mut self.position).await?;
        self.report.extend(&journal.into(), &records).await
    }

    /// The entries that are new or have changed. An event's id is where a client that reconnects must begin.
    fn entries(&mut self) -> Events {
        let entries = self.report.receipt.entries();
        let changed = self.open.as_ref().filter(|(index, sent)| entries[*index] != *sent);
        let mut events = Vec::new();
        for index in changed.map(|(index, _)| *index).into_iter().chain(self.next..entries.len()) {
            let entry = &entries[index];
            if entry.exchange().is_some() {
                (self.open, self.said) = (Some((index, entry.clone())), 0);
            }
            let id = self.open.as_ref().map_or(index, |(open, _)| *open).to_string();
            events.push(event("entry", &Numbered { index, entry }).map(|event| event.id(id)));
        }
        self.next = self.next.max(entries.len());
        events
    }

    fn words(&mut self, draft: &Draft) -> Option<Result<Event, axum::Error>> {
        let (index, entry) = self.open.as_ref()?;
        let is_arriving = entry.at == draft.sent && entry.exchange()?.millis.is_none();
        let text = draft.text.get(self.said..).filter(|text| is_arriving && !text.is_empty())?;
        self.said = draft.text.len();
        Some(event("text", &Words { index: *index, text, shown: &terminal::text(text) }))
    }
}

/// The records after a position, which moves past them.
async fn records_after(
    journal: &Journal,
    run: &RunId,
    position: &mut Position,
) -> Result<Vec<Record>> {
    let records = journal.records(run, *position).await?;
    *position = records.last().map_or(*position, |(last, _)| *last);
    Ok(records.into_iter().map(|(_, record)| record).collect())
}

fn event(name: &str, data: &impl Serialize) -> Result<Event, axum::Error> {
    Event::default().event(name).json_data(data)
}
