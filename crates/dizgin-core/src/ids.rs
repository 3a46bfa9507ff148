//! The names of runs, calls, asks and stored bodies, and the time on a record.

use std::fmt;
use std::ops::Add;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

macro_rules! text_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(Arc<str>);

        impl $name {
            /// The id as text.
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self(text.into())
            }
        }

        impl From<String> for $name {
            fn from(text: String) -> Self {
                Self(text.into())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

text_id! {
    /// Names a run, or a batch, and with it a wallet. A sub-agent's run has its call's key as its id.
    RunId
}

text_id! {
    /// Names one question to a person. A decision spends it.
    AskId
}

text_id! {
    /// Names a call for services that deduplicate. It stays the same when the call is run again.
    CallKey
}

impl RunId {
    /// An id that is easy to read and type, made from random bits.
    pub fn from_bits(bits: u64) -> Self {
        readable(bits).into()
    }

    /// An id that is the same whenever it is made from the same text.
    pub fn derived(text: &str) -> Self {
        Self::from_bits(Digest::of(text).bits())
    }

    /// The run above all sub-agents: this one, unless it is a sub-agent's.
    #[must_use]
    pub fn root(&self) -> Self {
        self.0.split('-').next().unwrap_or_default().into()
    }

    pub(crate) fn key_of(&self, call: CallId) -> CallKey {
        format!("{self}-{}-{}", call.step, call.position).into()
    }

    pub(crate) fn ask(&self, number: u64) -> AskId {
        readable(Digest::of(format!("{self} {number}")).bits()).into()
    }
}

impl CallKey {
    /// The id of the sub-agent's run that this call starts.
    pub fn child_run(&self) -> RunId {
        RunId(self.0.clone())
    }
}

/// Ten characters of an alphabet without look-alikes.
fn readable(bits: u64) -> String {
    const ALPHABET: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";
    (0..10).map(|place| char::from(ALPHABET[(bits >> (5 * place)) as usize % 32])).collect()
}

/// A call's place in its run. A provider's own ids can be missing or repeated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct CallId {
    /// The step whose reply made the call, from 1.
    pub step: u32,
    /// The call's place in that reply, from 1.
    pub position: u32,
}

impl fmt::Display for CallId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.step, self.position)
    }
}

/// A BLAKE3 hash, written in hexadecimal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Digest([u8; 32]);

impl Digest {
    /// The hash of these bytes.
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(blake3::hash(bytes.as_ref()).into())
    }

    /// The hash of a sequence of hashes.
    pub(crate) fn joined(parts: impl IntoIterator<Item = Self>) -> Self {
        let mut hasher = blake3::Hasher::new();
        for part in parts {
            hasher.update(&part.0);
        }
        Self(hasher.finalize().into())
    }

    /// The hash as bytes.
    pub fn as_bytes(&self) -> &[u8; 32] {
        &self.0
    }

    pub(crate) fn bits(self) -> u64 {
        self.0[..8].iter().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
    }
}

impl From<Digest> for String {
    fn from(digest: Digest) -> Self {
        blake3::Hash::from(digest.0).to_string()
    }
}

impl TryFrom<String> for Digest {
    type Error = blake3::HexError;

    fn try_from(hex: String) -> Result<Self, Self::Error> {
        Ok(Self(blake3::Hash::from_hex(hex)?.into()))
    }
}

/// A moment, in milliseconds since 1970 UTC.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Timestamp(pub u64);

impl Timestamp {
    /// The time from `earlier` to this moment, or none if the clock went back.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0))
    }
}

impl Add<Duration> for Timestamp {
    type Output = Self;

    fn add(self, wait: Duration) -> Self {
        Self(self.0.saturating_add(wait.as_millis().try_into().unwrap_or(u64::MAX)))
    }
}
