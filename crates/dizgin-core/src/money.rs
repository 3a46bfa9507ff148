//! Dollars, tokens, and the price that turns one into the other.

use std::borrow::Cow;
use std::fmt;
use std::ops::{Add, AddAssign, Div, Mul, Sub};
use std::str::FromStr;

use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;
use schemars::{JsonSchema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

const NANOS_PER_DOLLAR: u64 = 1_000_000_000;
const MOST_DOLLARS: u64 = 1_000_000;
const PRICED_TOKENS: u128 = 1_000_000;

/// An amount of US dollars, exact to a billionth. Arithmetic saturates, so it is never negative.
///
/// ```
/// let cap: dizgin_core::Usd = "0.25".parse()?;
/// assert_eq!(cap.to_string(), "$0.25");
/// assert!("0,25".parse::<dizgin_core::Usd>().is_err());
/// # Ok::<(), dizgin_core::InvalidUsd>(())
/// ```
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Usd(u64);

/// Text that is not an amount of dollars.
#[derive(Debug, thiserror::Error)]
#[error(
    "`{0}` is not an amount of dollars: write a number from 0 to 1000000 with a decimal point, such as 0.25"
)]
pub struct InvalidUsd(String);

impl Usd {
    /// Nothing.
    pub const ZERO: Self = Self(0);

    /// The largest amount that can be written down: a million dollars.
    pub const MAX: Self = Self(MOST_DOLLARS * NANOS_PER_DOLLAR);

    /// So many billionths of a dollar.
    pub const fn from_nanos(nanos: u64) -> Self {
        Self(nanos)
    }

    /// So many cents.
    pub const fn from_cents(cents: u64) -> Self {
        Self(cents * (NANOS_PER_DOLLAR / 100))
    }

    /// The amount in billionths of a dollar.
    pub const fn nanos(self) -> u64 {
        self.0
    }

    /// Whether it is nothing.
    pub const fn is_zero(self) -> bool {
        self.0 == 0
    }

    /// The amount in dollars.
    pub fn to_decimal(self) -> Decimal {
        Decimal::from_i128_with_scale(self.0.into(), 9).normalize()
    }
}

impl FromStr for Usd {
    type Err = InvalidUsd;

    fn from_str(text: &str) -> Result<Self, InvalidUsd> {
        Decimal::from_str(text.trim())
            .ok()
            .filter(|dollars| (Decimal::ZERO..=MOST_DOLLARS.into()).contains(dollars))
            .and_then(|dollars| (dollars * Decimal::from(NANOS_PER_DOLLAR)).to_u64())
            .map(Self)
            .ok_or_else(|| InvalidUsd(text.to_owned()))
    }
}

impl TryFrom<&str> for Usd {
    type Error = InvalidUsd;

    fn try_from(text: &str) -> Result<Self, InvalidUsd> {
        text.parse()
    }
}

/// Shows every digit, or as many as the format's precision asks for.
impl fmt::Display for Usd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dollars = self.to_decimal();
        let places = f.precision().unwrap_or(dollars.scale().max(2) as usize);
        write!(f, "${:.places$}", dollars.round_dp(places as u32))
    }
}

impl fmt::Debug for Usd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

// Serde has no decimals. Up to a million dollars an amount has at most 15 digits, which a float
// carries to and from text unchanged.
impl Serialize for Usd {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.0.is_multiple_of(NANOS_PER_DOLLAR) {
            serializer.serialize_u64(self.0 / NANOS_PER_DOLLAR)
        } else {
            serializer.serialize_f64(self.0 as f64 / NANOS_PER_DOLLAR as f64)
        }
    }
}

impl<'de> Deserialize<'de> for Usd {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Dollars;

        impl de::Visitor<'_> for Dollars {
            type Value = Usd;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an amount of dollars, such as 0.25")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Usd, E> {
                text.parse().map_err(E::custom)
            }

            fn visit_f64<E: de::Error>(self, number: f64) -> Result<Usd, E> {
                self.visit_str(&number.to_string())
            }

            fn visit_i64<E: de::Error>(self, number: i64) -> Result<Usd, E> {
                self.visit_str(&number.to_string())
            }

            fn visit_u64<E: de::Error>(self, number: u64) -> Result<Usd, E> {
                self.visit_str(&number.to_string())
            }
        }

        deserializer.deserialize_any(Dollars)
    }
}

impl JsonSchema for Usd {
    fn schema_name() -> Cow<'static, str> {
        "Usd".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> schemars::Schema {
        json_schema!({"type": "number", "minimum": 0, "maximum": MOST_DOLLARS})
    }
}

impl Add for Usd {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl AddAssign for Usd {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sub for Usd {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl Mul<u64> for Usd {
    type Output = Self;

    fn mul(self, times: u64) -> Self {
        Self(self.0.saturating_mul(times))
    }
}

impl Div<u64> for Usd {
    type Output = Self;

    fn div(self, parts: u64) -> Self {
        Self(self.0 / parts)
    }
}

impl std::iter::Sum for Usd {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::ZERO, Add::add)
    }
}

/// What a provider bills for, by kind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Usage {
    /// Prompt tokens that were neither read from the cache nor written to it.
    pub input: u64,
    /// Prompt tokens written to the cache.
    pub cache_write: u64,
    /// Prompt tokens read from the cache.
    pub cache_read: u64,
    /// Tokens that the model wrote, thinking included.
    pub output: u64,
    /// Searches that the provider ran.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub web_searches: u64,
}

impl Usage {
    /// The size of the whole prompt.
    pub fn prompt(&self) -> u64 {
        self.input.saturating_add(self.cache_write).saturating_add(self.cache_read)
    }

    /// Prompt and output together.
    pub fn tokens(&self) -> u64 {
        self.prompt().saturating_add(self.output)
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input = self.input.saturating_add(other.input);
        self.cache_write = self.cache_write.saturating_add(other.cache_write);
        self.cache_read = self.cache_read.saturating_add(other.cache_read);
        self.output = self.output.saturating_add(other.output);
        self.web_searches = self.web_searches.saturating_add(other.web_searches);
    }
}

/// A model's price, in USD per million tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Price {
    /// For the prompt.
    pub input: Usd,
    /// For what the model writes.
    pub output: Usd,
    /// For the part of the prompt that is read from the cache. Default: the input price.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache_read: Option<Usd>,
    /// For the part of the prompt that is written to the cache. Default: 1.25 times the input price.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache_write: Option<Usd>,
    /// Dearer rates for long prompts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tier: Option<Tier>,
}

/// A prompt size above which the whole request costs more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Tier {
    /// The largest prompt that has the ordinary rates.
    pub above_tokens: u64,
    /// What every rate is multiplied by above it.
    pub times: u32,
}

impl Price {
    /// What one search by the provider costs.
    pub const WEB_SEARCH: Usd = Usd::from_cents(1);

    /// A price with the default cache rates and no tier.
    pub fn new(input: Usd, output: Usd) -> Self {
        Self { input, output, ..Self::default() }
    }

    /// What one request with this usage costs, rounded up.
    pub fn cost(&self, usage: &Usage) -> Usd {
        let tokens = [
            (usage.input, self.input),
            (usage.cache_write, self.cache_write_rate()),
            (usage.cache_read, self.cache_read.unwrap_or(self.input)),
            (usage.output, self.output),
        ];
        self.at_tier(usage.prompt(), &tokens) + Self::WEB_SEARCH * usage.web_searches
    }

    /// The most that a request of these sizes can cost, however the cache serves it.
    pub(crate) fn worst_case(&self, prompt: u64, output: u64) -> Usd {
        let dearest =
            self.cache_write_rate().max(self.input).max(self.cache_read.unwrap_or_default());
        self.at_tier(prompt, &[(prompt, dearest), (output, self.output)])
    }

    /// How many output tokens `money` buys after a prompt of this size.
    pub(crate) fn output_tokens(&self, prompt: u64, money: Usd) -> u64 {
        (u128::from(money.0) * PRICED_TOKENS)
            .checked_div(u128::from(self.output.0) * self.multiplier(prompt))
            .and_then(|tokens| tokens.try_into().ok())
            .unwrap_or(u64::MAX)
    }

    fn cache_write_rate(&self) -> Usd {
        self.cache_write.unwrap_or(self.input * 5 / 4)
    }

    fn multiplier(&self, prompt: u64) -> u128 {
        self.tier
            .filter(|tier| prompt > tier.above_tokens)
            .map_or(1, |tier| tier.times.max(1).into())
    }

    fn at_tier(&self, prompt: u64, tokens: &[(u64, Usd)]) -> Usd {
        let total: u128 =
            tokens.iter().map(|&(count, rate)| u128::from(count) * u128::from(rate.0)).sum();
        let nanos = total.saturating_mul(self.multiplier(prompt)).div_ceil(PRICED_TOKENS);
        Usd(nanos.try_into().unwrap_or(u64::MAX))
    }
}
