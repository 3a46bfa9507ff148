//! Against a real model's server:
//! `DIZGIN_TEST_BASE_URL=http://127.0.0.1:8080 cargo test --test kit real_model -- --ignored`

use crate::support::Folder;

fn agent(api: &str) -> String {
    format!(
        r#"
        memory.recall = false

        [model]
        name = "local"
        api = "{api}"
        price = {{ input = 0, output = 0 }}
        context_window = 4096
        max_tokens = 200
        extra = {{ temperature = 0 }}

        [[tools]]
        name = "kdv_hesapla"
        description = "Calculates VAT (KDV) for an amount."
        command = ["echo", '{{"kdv": 900}}']
        effect = "pure"
        input_schema.type = "object"
        input_schema.properties.tutar = {{ type = "number", description = "Amount in TL" }}
        input_schema.properties.oran = {{ type = "number", description = "VAT rate in percent" }}
        input_schema.required = ["tutar", "oran"]
        "#
    )
}

#[test]
#[ignore = "needs a model's server at DIZGIN_TEST_BASE_URL"]
fn a_real_models_run_passes_live_and_without_the_server_until_its_tool_is_renamed() {
    let url = std::env::var("DIZGIN_TEST_BASE_URL").expect("DIZGIN_TEST_BASE_URL names the server");
    for api in ["anthropic", "openai"] {
        let connected = agent(api).replace("[model]", &format!("[model]\nbase_url = '{url}'"));
        let folder = Folder::new().with("agent.toml", connected);
        folder.run(&["run", "agent.toml", "What is 18% VAT on 5000 TL?"]).prints(0, &["900"]);
        folder.run(&["export", "last", "-o", "vat.test.toml"]).ends(0, &[]);
        let live = "agent = 'agent.toml'\ntask = 'What is 18% VAT on 5000 TL?'
            expect.calls = [{ tool = 'kdv_hesapla', input = { tutar = 5000, oran = 18 } }]";
        folder.write("live.toml", live);
        folder
            .run(&["test", "live.toml", "--live", "--max-usd", "0"])
            .prints(0, &["1 × kdv_hesapla"]);

        // With no address and no key, no server can be reached.
        folder.write("agent.toml", agent(api));
        folder.run(&["test"]).prints(0, &["1 passed"]);
        folder.write("agent.toml", agent(api).replace("kdv_hesapla", "vat"));
        folder.run(&["test"]).prints(1, &["There is no tool named `kdv_hesapla`"]);
    }
}
