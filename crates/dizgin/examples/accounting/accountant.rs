//! The agent and its three tools.

use std::sync::Arc;

use dizgin::{Agent, Model, Tool, ToolError};
use rust_decimal::{Decimal, RoundingStrategy};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::rates::{Bulletin, Currency, Source};

const DEFAULT_VAT_PERCENT: u8 = 20;
const TOO_LARGE: &str = "The amount is too large. Check it, or work in thousands.";

pub(crate) fn agent(model: Model, rates: Source) -> dizgin::Result<Agent> {
    let rates = Arc::new(rates);
    let for_convert = rates.clone();
    let vat = Tool::new(
        "vat",
        "Works out the VAT (KDV) on a net amount, and the total. Use it when the user says \
         \"add VAT\", \"KDV dahil ne kadar?\" or \"what is 18% tax on this?\".",
        vat,
    );
    let convert = Tool::new(
        "convert",
        "Converts an amount between currencies at today's rate. Use it when the user says \
         \"500 dollars in lira\", \"kaç euro eder?\" or \"convert this to pounds\".",
        move |input| convert(input, for_convert.clone()),
    );
    let table = Tool::new(
        "rates",
        "Returns today's rate of each currency in TL. Use it when the user names no amount: \
         \"what are the rates?\", \"dolar bugün ne kadar?\".",
        move |NoInput {}| {
            let rates = rates.clone();
            async move { rates.read().await }
        },
    );
    Agent::new(model)
        .name("accounting")
        .system(
            "You are an accountant's assistant. Use the tools for every figure, and name the rate \
             and its date when you convert. Answer in the user's language.",
        )
        .tools([vat.pure(), convert.read(), table.read()])
        .max_steps(8)
        .max_usd("0.25")
        .build()
}

#[derive(Deserialize, JsonSchema)]
struct NoInput {}

#[derive(Deserialize, JsonSchema)]
struct Vat {
    /// The net amount, before VAT.
    amount: Decimal,
    /// The rate in percent, such as 18. The default is 20.
    rate: Option<Decimal>,
}

#[derive(Serialize)]
struct Taxed {
    net: Decimal,
    rate_percent: Decimal,
    vat: Decimal,
    total: Decimal,
}

async fn vat(Vat { amount, rate }: Vat) -> Result<Taxed, ToolError> {
    let rate = rate.unwrap_or(DEFAULT_VAT_PERCENT.into());
    if !rate.is_zero() && !(Decimal::ONE..=Decimal::ONE_HUNDRED).contains(&rate) {
        return Err(format!("{rate} is not a VAT rate. Give it in percent: 18, not 0.18.").into());
    }
    let vat = to_cents(amount.checked_mul(rate).ok_or(TOO_LARGE)? / Decimal::ONE_HUNDRED);
    let total = amount.checked_add(vat).ok_or(TOO_LARGE)?;
    Ok(Taxed { net: amount, rate_percent: rate, vat, total })
}

#[derive(Deserialize, JsonSchema)]
struct Convert {
    /// The amount to convert.
    amount: Decimal,
    /// The currency that the amount is in.
    from: Currency,
    /// The currency that is wanted.
    to: Currency,
}

#[derive(Serialize)]
struct Converted {
    amount: Decimal,
    currency: Currency,
    rate: Decimal,
    rate_kind: &'static str,
    date: String,
}

async fn convert(input: Convert, rates: Arc<Source>) -> Result<Converted, ToolError> {
    let bulletin = rates.read().await?;
    let (from, to) = (bulletin.in_lira(input.from)?, bulletin.in_lira(input.to)?);
    let amount = input.amount.checked_mul(from).and_then(|lira| lira.checked_div(to));
    let Bulletin { date, rate_kind, .. } = bulletin;
    Ok(Converted {
        amount: to_cents(amount.ok_or(TOO_LARGE)?),
        currency: input.to,
        rate: (from / to).round_dp(6).normalize(),
        rate_kind,
        date,
    })
}

/// Invoices round half a cent up, not to the even cent.
fn to_cents(amount: Decimal) -> Decimal {
    let mut cents = amount.round_dp_with_strategy(2, RoundingStrategy::MidpointAwayFromZero);
    cents.rescale(2);
    cents
}
