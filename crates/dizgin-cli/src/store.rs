//! Where a command finds stored runs: in the journal, or on Temporal.

use dizgin::{Filter, Journal, Kind, Position, Record, Result, RunId, RunInfo, Stored, Total};

#[derive(Clone)]
pub(crate) enum Store {
    Local(Journal),
    #[cfg(feature = "temporal")]
    Temporal(dizgin_temporal::Cluster),
}

/// Methods that a journal and a cluster both have.
macro_rules! of_either {
    ($($name:ident($argument:ident: $input:ty) -> $output:ty;)*) => {$(
        pub(crate) async fn $name(&self, $argument: $input) -> Result<$output> {
            match self {
                Self::Local(journal) => journal.$name($argument).await,
                #[cfg(feature = "temporal")]
                Self::Temporal(cluster) => cluster.$name($argument).await,
            }
        }
    )*};
}

impl Store {
    of_either! {
        find(name: &str) -> RunId;
        runs(filter: Filter) -> Vec<RunInfo>;
        total(filter: Filter) -> Total;
        info(run: &RunId) -> RunInfo;
        load(run: &RunId) -> Stored;
        remove(run: &RunId) -> ();
    }

    /// The journal, if this id is a batch's. Only a journal has batches.
    pub(crate) async fn journal_of_batch(&self, id: &RunId) -> Result<Option<Journal>> {
        match self {
            Self::Local(journal) => {
                Ok((journal.info(id).await?.kind == Kind::Batch).then(|| journal.clone()))
            }
            #[cfg(feature = "temporal")]
            Self::Temporal(_) => Ok(None),
        }
    }

    pub(crate) async fn records(&self, run: &RunId) -> Result<Vec<Record>> {
        match self {
            Self::Local(journal) => {
                let records = journal.records(run, Position::default()).await?;
                Ok(records.into_iter().map(|(_, record)| record).collect())
            }
            #[cfg(feature = "temporal")]
            Self::Temporal(cluster) => cluster.records(run).await,
        }
    }
}

impl From<&Journal> for Store {
    fn from(journal: &Journal) -> Self {
        Self::Local(journal.clone())
    }
}

impl From<&Self> for Store {
    fn from(store: &Self) -> Self {
        store.clone()
    }
}
