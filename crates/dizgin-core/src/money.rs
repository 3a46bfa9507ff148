//! Exact amounts of dollars.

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

    /// So many hundredths of the amount, rounded up.
    pub(crate) fn percent(self, percent: u64) -> Self {
        let nanos = (u128::from(self.0) * u128::from(percent)).div_ceil(100);
        Self(nanos.try_into().unwrap_or(u64::MAX))
    }

    /// The amount rounded up to a multiple of `unit`.
    pub(crate) fn round_up(self, unit: Self) -> Self {
        unit * self.0.div_ceil(unit.0)
    }

    /// The nearest multiple of `unit`.
    pub(crate) fn round_to(self, unit: Self) -> Self {
        unit * ((self + unit / 2).0 / unit.0)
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
