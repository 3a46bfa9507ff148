//! The Turkish central bank's daily bulletin of rates.

use std::collections::BTreeMap;
use std::path::PathBuf;

use dizgin::{ToolError, bounds, input};
use rust_decimal::Decimal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "UPPERCASE")]
pub(crate) enum Currency {
    Tl,
    Usd,
    Eur,
    Gbp,
    Sar,
}

/// Where the bulletin is.
pub(crate) enum Source {
    Url(String),
    File(PathBuf),
    Xml(String),
}

#[derive(Serialize)]
pub(crate) struct Bulletin {
    pub(crate) date: String,
    pub(crate) rate_kind: &'static str,
    tl_per_unit: BTreeMap<Currency, Decimal>,
}

#[derive(Deserialize)]
struct Document {
    #[serde(rename = "@Tarih")]
    date: String,
    #[serde(rename = "Currency")]
    currencies: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Entry {
    #[serde(rename = "@Kod")]
    code: String,
    /// How many of the currency the rate is for.
    unit: u32,
    /// Empty for some currencies.
    forex_buying: String,
}

impl Source {
    pub(crate) fn at(place: String) -> Self {
        if place.contains("://") { Self::Url(place) } else { Self::File(place.into()) }
    }

    pub(crate) async fn read(&self) -> Result<Bulletin, ToolError> {
        let bulletin = async { Ok::<_, ToolError>(Bulletin::parse(&self.xml().await?)?) };
        bulletin.await.map_err(|ToolError { message, .. }| {
            format!("The rates cannot be read: {message}. Tell the user, and do not guess a rate.")
                .into()
        })
    }

    async fn xml(&self) -> Result<String, ToolError> {
        Ok(match self {
            Self::Url(url) => reqwest::get(url).await?.error_for_status()?.text().await?,
            Self::File(path) => input::read_text(path, bounds::DATA_FILE_BYTES)?,
            Self::Xml(xml) => xml.clone(),
        })
    }
}

impl Bulletin {
    fn parse(xml: &str) -> Result<Self, quick_xml::DeError> {
        let Document { date, currencies } = quick_xml::de::from_str(xml)?;
        let rate = |entry: Entry| {
            let currency = serde_json::from_value(entry.code.into()).ok()?;
            let rate = entry
                .forex_buying
                .trim()
                .parse::<Decimal>()
                .ok()?
                .checked_div(entry.unit.into())?;
            (rate > Decimal::ZERO).then_some((currency, rate))
        };
        let tl_per_unit = currencies.into_iter().filter_map(rate).collect();
        Ok(Self { date, rate_kind: "central bank forex buying", tl_per_unit })
    }

    pub(crate) fn in_lira(&self, currency: Currency) -> Result<Decimal, String> {
        match currency {
            Currency::Tl => Ok(Decimal::ONE),
            _ => self.tl_per_unit.get(&currency).copied().ok_or_else(|| {
                format!("The bulletin of {} has no rate for that currency. Call rates to see which it has.", self.date)
            }),
        }
    }
}
