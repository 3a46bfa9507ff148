//! The accounting example.

#[path = "../../examples/accounting/accountant.rs"]
mod accountant;
#[path = "../../examples/accounting/rates.rs"]
mod rates;

use dizgin::testing::{Expect, ExpectedCall, Pattern};
use rates::Source;

use crate::support::*;

const RATES: &str = include_str!("../../examples/accounting/rates.xml");

async fn results(rates: Source, mock: Mock) -> Vec<String> {
    accountant::agent(mock.clone().into(), rates).unwrap().run("Go.").await.unwrap();
    (1..sent(&mock).len()).map(|request| result(&mock, request)).collect()
}

#[tokio::test]
async fn the_demo_chains_a_conversion_into_vat_and_says_what_the_tools_said() {
    let script = Script::parse(include_str!("../../examples/accounting/demo.json")).unwrap();
    let results = results(Source::Xml(RATES.into()), Mock::new(script)).await;
    assert_eq!(
        results,
        [
            r#"{"amount":"24107.50","currency":"TL","rate":"48.215","rate_kind":"central bank forex buying","date":"30.10.2026"}"#,
            r#"{"net":"24107.50","rate_percent":"18","vat":"4339.35","total":"28446.85"}"#,
        ]
    );
}

#[tokio::test]
async fn vat_is_20_percent_by_default_and_mistakes_say_what_to_try() {
    let steps = [
        Step::call("vat", json!({"amount": 0.125})),
        Step::call("vat", json!({"amount": 100, "rate": 0.18})),
        Step::call("convert", json!({"amount": 1, "from": "EURO", "to": "TL"})),
        done(),
    ];
    let results = results(Source::Xml(RATES.into()), mock(steps)).await;
    for (result, phrase) in
        results.iter().zip([r#""vat":"0.03""#, "18, not 0.18", "did you mean `EUR`"])
    {
        assert_has(result, phrase);
    }
}

#[tokio::test]
async fn rates_come_by_url_or_file() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/today.xml", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(async || RATES)).into_future());
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/accounting/rates.xml");

    for (place, phrase) in [
        (&*url, r#""SAR":"12.8500""#),
        (file, r#""SAR":"12.8500""#),
        ("missing.xml", "do not guess"),
    ] {
        let results =
            results(Source::at(place.into()), mock([Step::call("rates", json!({})), done()])).await;
        assert_has(&results[0], phrase);
    }
}

/// A tool, its input, and a figure that its result has.
type Call = (&'static str, serde_json::Value, &'static str);

/// Each question of the README's table, with the calls that answer it.
fn questions() -> [(&'static str, Vec<Call>); 5] {
    let to_lira = |amount: u32, from: &str| json!({"amount": amount, "from": from, "to": "TL"});
    [
        (
            "What is 18% VAT on 5000 TL?",
            vec![("vat", json!({"amount": 5000, "rate": 18}), "5900.00")],
        ),
        ("How much is 100 euros in lira?", vec![("convert", to_lira(100, "EUR"), "5544.00")]),
        ("What are today's rates?", vec![("rates", json!({}), "63.7100")]),
        (
            "Convert 500 USD to TL, then add 18% VAT.",
            vec![
                ("convert", to_lira(500, "USD"), "24107.50"),
                ("vat", json!({"amount": "24107.50", "rate": 18}), "28446.85"),
            ],
        ),
        ("What does KDV stand for?", vec![]),
    ]
}

#[tokio::test]
async fn the_readmes_five_questions_are_answered_by_the_tools_beside_them() {
    for (question, calls) in questions() {
        let tools: Vec<_> = calls.iter().map(|(tool, ..)| format!("`{tool}`")).collect();
        let tools = if tools.is_empty() { "none".into() } else { tools.join(", ") };
        let readme = include_str!("../../examples/accounting/README.md");
        assert_has(readme, &format!("| {question} | {tools} |"));

        let steps = calls.iter().map(|(tool, input, _)| Step::call(*tool, input.clone()));
        let model = Script::new(steps.chain([done()])).into();
        let agent = accountant::agent(model, Source::Xml(RATES.into())).unwrap();
        let expected = calls
            .into_iter()
            .map(|(tool, _, figure)| ExpectedCall::new(tool).result(Pattern::containing(figure)));
        let expect = Expect::default().calls(expected).max_usd("0.05".parse().unwrap());
        expect.assert(&agent, &agent.run(question).await.unwrap()).await;
    }
}

#[tokio::test]
#[should_panic(expected = "step 1, call 1\n  expected: vat: ok\n  actual:   rates {}: ok")]
async fn the_wrong_tool_fails_the_assertion_with_its_step() {
    let model = mock([Step::call("rates", json!({})), done()]).into();
    let agent = accountant::agent(model, Source::Xml(RATES.into())).unwrap();
    Expect::default().calls(["vat"]).assert(&agent, &agent.run("Add VAT.").await.unwrap()).await;
}
