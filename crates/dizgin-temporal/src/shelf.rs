//! Bytes that every worker can read although they share no disk: Temporal itself holds them.
//!
//! Each piece is the input of a workflow that never begins. It needs no worker to be written or
//! read, and as it never closes, the namespace's retention period does not delete it.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use dizgin_core::{Digest, RunId};
use futures_util::{TryStreamExt, stream};
use lru::LruCache;
use serde::Serialize;
use serde::de::DeserializeOwned;
use temporalio_client::grpc::WorkflowService;
use temporalio_client::tonic::{Code, IntoRequest};
use temporalio_common::protos::temporal::api::common::v1::{Payload, Payloads, WorkflowType};
use temporalio_common::protos::temporal::api::history::v1::history_event::Attributes;
use temporalio_common::protos::temporal::api::taskqueue::v1::TaskQueue;
use temporalio_common::protos::temporal::api::workflowservice::v1::StartWorkflowExecutionRequest;

use crate::Error;
use crate::server::{Events, Execution, Server};

/// The workflow type of a piece, and the task queue that nobody polls for it.
const PIECE: &str = "dizgin-data";
/// Under the size at which a server warns of a payload.
const PIECE_BYTES: usize = 500_000;
const PIECES_AT_ONCE: usize = 4;
const NEVER: Duration = Duration::from_hours(100 * 365 * 24);
const CACHE_BYTES: usize = 256 << 20;

/// Immutable bytes by their hash. They belong to a run, and are deleted with it.
#[derive(Clone)]
pub(crate) struct Shelf {
    server: Server,
    cache: Arc<Mutex<Cache>>,
}

/// What this process has lately stored or fetched.
struct Cache {
    entries: LruCache<(RunId, Digest), Bytes>,
    bytes: usize,
}

impl Shelf {
    pub(crate) fn new(server: Server) -> Self {
        let cache = Cache { entries: LruCache::unbounded(), bytes: 0 };
        Self { server, cache: Arc::new(Mutex::new(cache)) }
    }

    /// What the workflow ids of a run's pieces begin with.
    pub(crate) fn prefix(owner: &RunId) -> String {
        format!("{PIECE}/{owner}/")
    }

    pub(crate) async fn put(&self, owner: &RunId, bytes: Bytes) -> Result<Digest, Error> {
        let digest = Digest::of(&bytes);
        // The last piece is the first that is not full, so an empty one may end the row.
        let piece = |start: usize| bytes.slice(start..bytes.len().min(start + PIECE_BYTES));
        let pieces: Vec<_> = (0..=bytes.len()).step_by(PIECE_BYTES).map(piece).collect();
        stream::iter(pieces.into_iter().enumerate().map(Ok))
            .try_for_each_concurrent(PIECES_AT_ONCE, |(place, piece)| {
                self.put_piece(piece_id(owner, digest, place), piece)
            })
            .await?;
        self.remember(owner, digest, bytes);
        Ok(digest)
    }

    /// Stores bytes, unless this process has lately done so.
    pub(crate) async fn put_once(&self, owner: &RunId, bytes: Bytes) -> Result<Digest, Error> {
        let digest = Digest::of(&bytes);
        if self.cached(owner, digest).is_some() { Ok(digest) } else { self.put(owner, bytes).await }
    }

    pub(crate) async fn get(&self, owner: &RunId, digest: Digest) -> Result<Bytes, Error> {
        if let Some(bytes) = self.cached(owner, digest) {
            return Ok(bytes);
        }
        let mut bytes = Vec::new();
        for place in 0.. {
            let piece = self.get_piece(piece_id(owner, digest, place)).await?;
            bytes.extend_from_slice(&piece);
            if piece.len() < PIECE_BYTES {
                break;
            }
        }
        let bytes = Bytes::from(bytes);
        self.remember(owner, digest, bytes.clone());
        Ok(bytes)
    }

    pub(crate) async fn get_text(&self, owner: &RunId, digest: Digest) -> Result<String, Error> {
        Ok(String::from_utf8_lossy(&self.get(owner, digest).await?).into())
    }

    pub(crate) async fn put_json(
        &self,
        owner: &RunId,
        value: &impl Serialize,
    ) -> Result<Digest, Error> {
        self.put(owner, serde_json::to_vec(value)?.into()).await
    }

    pub(crate) async fn get_json<T: DeserializeOwned>(
        &self,
        owner: &RunId,
        digest: Digest,
    ) -> Result<T, Error> {
        Ok(dizgin_core::decode(&self.get(owner, digest).await?)?)
    }

    async fn put_piece(&self, workflow_id: String, piece: Bytes) -> Result<(), Error> {
        let metadata = [("encoding".to_owned(), b"binary/plain".to_vec())].into();
        let payload = Payload { metadata, data: piece.into(), ..Payload::default() };
        let request = StartWorkflowExecutionRequest {
            namespace: self.server.namespace.clone(),
            workflow_id,
            workflow_type: Some(WorkflowType { name: PIECE.into() }),
            task_queue: Some(TaskQueue { name: PIECE.into(), ..TaskQueue::default() }),
            input: Some(Payloads { payloads: vec![payload] }),
            workflow_start_delay: NEVER.try_into().ok(),
            ..StartWorkflowExecutionRequest::default()
        };
        match self.server.service().start_workflow_execution(request.into_request()).await {
            Err(status) if status.code() != Code::AlreadyExists => Err(status.into()),
            _ => Ok(()),
        }
    }

    async fn get_piece(&self, workflow_id: String) -> Result<Vec<u8>, Error> {
        let execution = Execution { workflow_id, run_id: String::new() };
        let events =
            match self.server.read(&mut self.server.history(&execution, Events::SoFar)).await {
                Err(error) if error.is_not_found() => None,
                events => events?,
            };
        let input = match events.into_iter().flatten().next() {
            Some(Attributes::WorkflowExecutionStartedEventAttributes(start)) => start.input,
            _ => None,
        };
        let piece = input.and_then(|mut input| input.payloads.pop());
        piece.map(|piece| piece.data).ok_or(Error::Missing(execution.workflow_id))
    }

    fn cached(&self, owner: &RunId, digest: Digest) -> Option<Bytes> {
        let mut cache = self.cache.lock().unwrap_or_else(PoisonError::into_inner);
        cache.entries.get(&(owner.clone(), digest)).cloned()
    }

    fn remember(&self, owner: &RunId, digest: Digest, bytes: Bytes) {
        let mut cache = self.cache.lock().unwrap_or_else(PoisonError::into_inner);
        let size = bytes.len();
        if cache.entries.put((owner.clone(), digest), bytes).is_none() {
            cache.bytes += size;
        }
        while cache.bytes > CACHE_BYTES
            && let Some((_, oldest)) = cache.entries.pop_lru()
        {
            cache.bytes -= oldest.len();
        }
    }
}

fn piece_id(owner: &RunId, digest: Digest, place: usize) -> String {
    format!("{}{}/{place}", Shelf::prefix(owner), String::from(digest))
}
