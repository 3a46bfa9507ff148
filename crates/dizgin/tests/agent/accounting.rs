//! The accounting example.

#[path = "../../examples/accounting/accountant.rs"]
mod accountant;
#[path = "../../examples/accounting/rates.rs"]
mod rates;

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
