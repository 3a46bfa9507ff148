//! A real model on any server that has both APIs, such as llama.cpp's:
//! `DIZGIN_TEST_BASE_URL=http://127.0.0.1:8080 cargo test --test agent real_model -- --ignored`

use dizgin::{Anthropic, Model, OpenAi, Price};

use crate::support::*;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Vat {
    /// Amount in TL
    tutar: f64,
    /// VAT rate in percent
    oran: f64,
}

async fn answers_the_vat_question(at: fn(&str, &str) -> dizgin::Result<Model>) {
    let url = std::env::var("DIZGIN_TEST_BASE_URL").expect("DIZGIN_TEST_BASE_URL names the server");
    let name = std::env::var("DIZGIN_TEST_MODEL").unwrap_or("local".into());
    let model = at(&url, &name)
        .unwrap()
        .price(Price::default())
        .context_window(4096)
        .max_tokens(200)
        .extra("temperature", 0);
    let world = World::default();
    let seen = world.clone();
    let vat = Tool::new(
        "kdv_hesapla",
        "Calculates VAT (KDV) for an amount.",
        move |Vat { tutar, oran }| {
            seen.note(format!("{tutar} {oran}"));
            std::future::ready(Ok::<_, ToolError>(json!({"kdv": tutar * oran / 100.0})))
        },
    );
    let agent = Agent::new(model).tool(vat.pure()).max_steps(4).build().unwrap();
    let outcome = agent.run("What is 18% VAT on 5000 TL?").await.unwrap();

    assert_eq!(
        (outcome.status, world.ran()),
        (Status::Answered, vec!["5000 18".to_owned()]),
        "{outcome:?}"
    );
    assert_has(outcome.answer.unwrap(), "900");
}

#[tokio::test]
#[ignore = "needs a model server"]
async fn over_the_messages_api() {
    answers_the_vat_question(Anthropic::at).await;
}

#[tokio::test]
#[ignore = "needs a model server"]
async fn over_chat_completions() {
    answers_the_vat_question(OpenAi::at).await;
}
