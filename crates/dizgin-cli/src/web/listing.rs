//! A page of the list of runs, or of the inbox.

use dizgin::{ErrorKind, Filter, Journal, Pending, Result, RunId, RunInfo, State, Status, Total};
use serde::{Deserialize, Deserializer, Serialize, de};

const USUAL_RUNS: usize = 50;
const MOST_RUNS: usize = 1000;

/// Which runs a request asks for.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct Wanted {
    #[serde(deserialize_with = "state")]
    pub(super) status: Option<State>,
    pub(super) agent: Option<String>,
    pub(super) within: Option<RunId>,
    pub(super) before: Option<RunId>,
    pub(super) limit: Option<usize>,
}

#[derive(Serialize)]
pub(super) struct Listing<Run = RunInfo> {
    pub(super) runs: Vec<Run>,
    /// Of all pages.
    pub(super) total: Total,
    /// The `before` of the next page, if there is one.
    pub(super) next: Option<RunId>,
}

pub(super) type Inbox = Listing<Waiting>;

#[derive(Serialize)]
pub(super) struct Waiting {
    #[serde(flatten)]
    pub(super) info: RunInfo,
    pub(super) pending: Vec<Pending>,
}

impl Wanted {
    pub(super) const WAITING: Option<State> = Some(State::Stopped(Status::Waiting));

    pub(super) async fn list(&self, journal: &Journal) -> Result<Listing> {
        let Self { status, agent, within, before, limit } = self.clone();
        let most = limit.unwrap_or(USUAL_RUNS).clamp(1, MOST_RUNS);
        let filter =
            Filter { status, agent, within, before, limit: Some(most + 1), ..Filter::default() };
        let mut runs = journal.runs(filter.clone()).await?;
        let next = (runs.len() > most).then(|| runs[most - 1].run.clone());
        runs.truncate(most);
        Ok(Listing { runs, next, total: journal.total(filter).await? })
    }

    pub(super) async fn inbox(&self, journal: &Journal) -> Result<Inbox> {
        let listing = Self { status: Self::WAITING, ..self.clone() }.list(journal).await?;
        let mut runs = Vec::new();
        for info in listing.runs {
            match journal.load(&info.run).await {
                // It has just been deleted.
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                stored => {
                    runs.push(Waiting { info, pending: stored?.run.pending().cloned().collect() })
                }
            }
        }
        Ok(Listing { runs, total: listing.total, next: listing.next })
    }
}

/// Parsing, unlike the derived reading, lists the right words in its error.
fn state<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<State>, D::Error> {
    String::deserialize(deserializer)?.parse().map(Some).map_err(de::Error::custom)
}
