//! Values of any size in a workflow's history: a large one goes on the shelf, and the history holds
//! its claim. The SDK makes the exchange outside the workflow's code, and on replay too.

use dizgin_core::{Digest, RunId};
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, try_join_all};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use temporalio_common::data_converters::{
    PayloadCodec, PayloadConversionError, SerializationContextData,
};
use temporalio_common::protos::temporal::api::common::v1::{Payload, Payloads};

use crate::Error;
use crate::shelf::Shelf;

/// The most that a parcel takes of a history.
const INLINE_BYTES: usize = 48 << 10;
/// The metadata key that marks a payload as a claim.
pub(crate) const CLAIM: &str = "dizgin-claim";

/// A value that may be too large for a history.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Parcel<T> {
    /// The run with which it is deleted.
    pub(crate) owner: RunId,
    pub(crate) content: T,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Claim {
    owner: RunId,
    digest: Digest,
}

impl Shelf {
    /// Makes a parcel, and stores it now if it is large, so that handing it over takes no time.
    pub(crate) async fn wrap<T: Serialize>(
        &self,
        owner: RunId,
        content: T,
    ) -> Result<Parcel<T>, Error> {
        let parcel = Parcel { owner, content };
        let bytes = serde_json::to_vec(&parcel)?;
        if bytes.len() > INLINE_BYTES {
            self.put(&parcel.owner, bytes.into()).await?;
        }
        Ok(parcel)
    }

    /// The content of the parcel in a history event.
    pub(crate) async fn open<T: DeserializeOwned>(
        &self,
        input: Option<Payloads>,
    ) -> Result<T, Error> {
        let payload = input.and_then(|mut input| input.payloads.pop()).unwrap_or_default();
        let payload = self.clone().claim(payload).await?;
        Ok(dizgin_core::decode::<Parcel<T>>(&payload.data)?.content)
    }

    async fn check_in(self, mut payload: Payload) -> Result<Payload, Error> {
        // What is not a parcel is a local activity's input, which never leaves the worker.
        if payload.data.len() > INLINE_BYTES
            && let Ok(Parcel::<serde::de::IgnoredAny> { owner, .. }) =
                serde_json::from_slice(&payload.data)
        {
            let digest = self.put_once(&owner, std::mem::take(&mut payload.data).into()).await?;
            payload.data = serde_json::to_vec(&Claim { owner, digest })?;
            payload.metadata.insert(CLAIM.into(), Vec::new());
        }
        Ok(payload)
    }

    async fn claim(self, mut payload: Payload) -> Result<Payload, Error> {
        if payload.metadata.remove(CLAIM).is_some() {
            let Claim { owner, digest } = serde_json::from_slice(&payload.data)?;
            payload.data = self.get(&owner, digest).await?.into();
        }
        Ok(payload)
    }
}

type Converted = BoxFuture<'static, Result<Vec<Payload>, PayloadConversionError>>;

impl PayloadCodec for Shelf {
    fn encode(&self, _: &SerializationContextData, payloads: Vec<Payload>) -> Converted {
        convert(payloads.into_iter().map(|payload| self.clone().check_in(payload)))
    }

    fn decode(&self, _: &SerializationContextData, payloads: Vec<Payload>) -> Converted {
        convert(payloads.into_iter().map(|payload| self.clone().claim(payload)))
    }
}

fn convert<F>(payloads: impl Iterator<Item = F>) -> Converted
where
    F: Future<Output = Result<Payload, Error>> + Send + 'static,
{
    let failed = |error: Error| PayloadConversionError::EncodingError(error.into());
    try_join_all(payloads).map(move |result| result.map_err(failed)).boxed()
}
