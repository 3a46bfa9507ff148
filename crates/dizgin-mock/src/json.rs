//! Reads a request's JSON in place, and words a wrong shape as the API does.

use serde_json_borrow::Value;
use xxhash_rust::xxh64::xxh64;

use crate::Refusal;
use crate::refusal::{Checked, require};

/// A request's body, parsed without copying its strings.
pub(crate) struct Document<'a>(Value<'a>);

impl<'a> Document<'a> {
    pub(crate) const MOST_BYTES: usize = 128 << 20;

    pub(crate) fn parse(body: &'a [u8]) -> Checked<Self> {
        if body.len() > Self::MOST_BYTES {
            return Err(Refusal::with_status(413, None));
        }
        serde_json::from_slice(body)
            .map(Self)
            .map_err(|error| Refusal::new(format!("The request body is not valid JSON: {error}")))
    }

    pub(crate) fn root(&self) -> Node<'_> {
        Node(&self.0)
    }
}

/// One value of a document. A field that is `null` counts as absent.
#[derive(Clone, Copy)]
pub(crate) struct Node<'a>(&'a Value<'a>);

impl<'a> Node<'a> {
    pub(crate) fn fields(self) -> impl Iterator<Item = (&'a str, Node<'a>)> {
        let fields = self.0.as_object().into_iter().flat_map(|object| object.iter());
        fields.map(|(key, value)| (key, Node(value)))
    }

    pub(crate) fn items(self) -> impl Iterator<Item = Node<'a>> {
        self.0.as_array().unwrap_or_default().iter().map(Node)
    }

    pub(crate) fn get(self, key: &str) -> Option<Self> {
        self.0.as_object()?.get(key).filter(|value| !value.is_null()).map(Node)
    }

    pub(crate) fn as_str(self) -> Option<&'a str> {
        self.0.as_str()
    }

    pub(crate) fn str_at(self, key: &str) -> Option<&'a str> {
        self.get(key)?.as_str()
    }

    pub(crate) fn is_scalar(self) -> bool {
        !matches!(self.0, Value::Array(_) | Value::Object(_))
    }

    pub(crate) fn optional<T>(
        self,
        key: &str,
        read: impl FnOnce(Self) -> Checked<T>,
    ) -> Checked<Option<T>> {
        self.object()?.get(key).map(read).transpose().map_err(|refusal| refusal.within(key))
    }

    pub(crate) fn required<T>(
        self,
        key: &str,
        read: impl FnOnce(Self) -> Checked<T>,
    ) -> Checked<T> {
        self.optional(key, read)?.ok_or_else(|| Refusal::new("Field required").within(key))
    }

    /// Whether the field is there and true.
    pub(crate) fn is_set(self, key: &str) -> Checked<bool> {
        let flag = |node: Self| node.0.as_bool().ok_or_else(|| should_be("boolean"));
        Ok(self.optional(key, flag)? == Some(true))
    }

    pub(crate) fn only(self, known: &[&str]) -> Checked {
        self.only_where(|key| known.contains(&key))
    }

    pub(crate) fn only_where(self, is_known: impl Fn(&str) -> bool) -> Checked {
        match self.object()?.fields().find(|(key, _)| !is_known(key)) {
            Some((key, _)) => Err(Refusal::new("Extra inputs are not permitted").within(key)),
            None => Ok(()),
        }
    }

    pub(crate) fn each<T>(self, mut read: impl FnMut(Self) -> Checked<T>) -> Checked<Vec<T>> {
        self.0.as_array().ok_or_else(|| should_be("list"))?;
        self.items()
            .enumerate()
            .map(|(index, item)| read(item).map_err(|refusal| refusal.within(index)))
            .collect()
    }

    pub(crate) fn object(self) -> Checked<Self> {
        self.0.as_object().map(|_| self).ok_or_else(|| should_be("dictionary"))
    }

    pub(crate) fn text(self) -> Checked<&'a str> {
        self.as_str().ok_or_else(|| should_be("string"))
    }

    pub(crate) fn one_of(self, choices: &[&str]) -> Checked<&'a str> {
        let text = self.text()?;
        require!(choices.contains(&text), "Input should be '{}'", choices.join("' or '"));
        Ok(text)
    }

    pub(crate) fn at_least(self, least: u64) -> Checked<u64> {
        let number = self.0.as_i64().ok_or_else(|| should_be("integer"))?;
        u64::try_from(number).ok().filter(|number| *number >= least).ok_or_else(|| {
            Refusal::new(format!("Input should be greater than or equal to {least}"))
        })
    }

    /// A name or an id of at most `longest` characters.
    pub(crate) fn identifier(self, longest: Option<usize>) -> Checked<&'a str> {
        let text = self.text()?;
        let is_plain =
            text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
        require!(
            is_plain && (1..=longest.unwrap_or(usize::MAX)).contains(&text.len()),
            "String should match pattern '^[a-zA-Z0-9_-]{}$'",
            longest.map_or("+".into(), |longest| format!("{{1,{longest}}}"))
        );
        Ok(text)
    }

    /// No more than the length of the value as compact JSON.
    pub(crate) fn size(self) -> usize {
        match self.0 {
            Value::Str(text) => text.len() + 2,
            Value::Array(_) => self.items().map(|item| item.size() + 1).sum(),
            Value::Object(_) => {
                self.fields().map(|(key, value)| key.len() + value.size() + 4).sum()
            }
            _ => 1,
        }
    }

    /// The same for equal values, whatever the order of their keys.
    pub(crate) fn digest(self) -> Digest {
        match self.0 {
            Value::Null => Digest::default(),
            Value::Bool(flag) => Digest::of("flag").and(Digest(u64::from(*flag))),
            Value::Number(_) => {
                Digest::of("number").and(Digest(self.0.as_f64().map_or(0, f64::to_bits)))
            }
            Value::Str(text) => Digest::of(text),
            Value::Array(_) => self.items().map(Self::digest).fold(Digest::of("list"), Digest::and),
            Value::Object(_) => Self::digest_fields(self.fields()),
        }
    }

    /// The digest of a block or a tool, to which a cache marker or a `null` makes no difference.
    pub(crate) fn unmarked_digest(self) -> Digest {
        let counts = |(key, value): &(&str, Self)| *key != "cache_control" && !value.0.is_null();
        Self::digest_fields(self.fields().filter(counts))
    }

    fn digest_fields(fields: impl Iterator<Item = (&'a str, Self)>) -> Digest {
        let digests = fields.map(|(key, value)| Digest::of(key).and(value.digest()).0);
        Digest(digests.fold(1, u64::wrapping_add))
    }

    pub(crate) fn to_value(self) -> serde_json::Value {
        self.0.into()
    }
}

fn should_be(kind: &str) -> Refusal {
    Refusal::new(format!("Input should be a valid {kind}"))
}

/// A hash that is the same in every process. It finds mistakes, not forgeries.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Digest(pub(crate) u64);

impl Digest {
    pub(crate) fn of(text: &str) -> Self {
        Self(xxh64(text.as_bytes(), 0))
    }

    /// The digest of this followed by `next`.
    pub(crate) fn and(self, next: Self) -> Self {
        Self(xxh64(&next.0.to_le_bytes(), self.0))
    }
}
