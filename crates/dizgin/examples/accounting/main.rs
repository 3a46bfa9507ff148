//! An accountant's assistant: VAT, currency conversion, and the Turkish central bank's rates.

mod accountant;
mod rates;

use std::process::ExitCode;

use dizgin::testing::Script;
use dizgin::{Anthropic, Model, Status};

use crate::rates::Source;

const DEMO_QUESTION: &str = "Convert 500 USD to TL, then add 18% VAT.";
const TODAY: &str = "https://www.tcmb.gov.tr/kurlar/today.xml";

/// With no argument, plays the demo. With a question, and a URL or file of rates if not today's,
/// asks the real model.
#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<ExitCode, Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let (model, question, rates): (Model, _, _) = match arguments.next() {
        Some(question) => {
            let rates = Source::at(arguments.next().unwrap_or(TODAY.into()));
            (Anthropic::from_env("claude-opus-5-5")?, question, rates)
        }
        None => {
            eprintln!("A script stands in for the model, on invented rates: {DEMO_QUESTION}");
            let rates = Source::Xml(include_str!("rates.xml").into());
            (Script::parse(include_str!("demo.json"))?.into(), DEMO_QUESTION.into(), rates)
        }
    };
    let outcome = accountant::agent(model, rates)?.run(question).await?;

    println!("{}", outcome.answer.or(outcome.reason).unwrap_or_default());
    let tools: Vec<_> = outcome.calls.iter().map(|call| &*call.tool).collect();
    eprintln!("{} · {:.4} · tools: {}", outcome.status, outcome.usd, tools.join(", "));
    Ok(if outcome.status == Status::Answered { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
