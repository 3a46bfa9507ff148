//! What the model gets of a server's result.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use dizgin::{Media, MediaType, Output, ToolError};
use serde_json::{Value, json};

use crate::fake::{offering, tool};
use crate::{assert_has, call, tools};

async fn answered(input: Value) -> Result<Output, ToolError> {
    call(&tools(&offering([tool("t")]).await).await, "s_t", input).await
}

async fn output_of(content: Value) -> Output {
    answered(json!({"result": {"content": content}})).await.expect("an output")
}

#[tokio::test]
async fn text_resources_and_links_arrive_in_order() {
    let output = output_of(json!([
        {"type": "text", "text": "çıktı"},
        {"type": "resource", "resource": {"uri": "note://1", "text": "A note."}},
        {"type": "resource_link", "uri": "note://2", "name": "Another"},
    ]));
    assert_eq!(output.await.text, "çıktı\n[note://1]\nA note.\n[Link to note://2: Another]");
}

#[tokio::test]
async fn structured_content_is_used_when_there_is_no_text() {
    let mut result = json!({"content": [], "structuredContent": {"n": 1}});
    assert_eq!(answered(json!({"result": result})).await.unwrap().text, r#"{"n":1}"#);
    result["content"] = json!([{"type": "text", "text": "n is 1"}]);
    assert_eq!(answered(json!({"result": result})).await.unwrap().text, "n is 1");
}

#[tokio::test]
async fn an_image_gets_its_true_type_and_one_that_a_provider_would_refuse_is_left_out() {
    let jpeg = STANDARD.encode(b"\xFF\xD8\xFF\xE0 and the rest");
    let output = output_of(json!([
        {"type": "image", "mimeType": "image/png", "data": jpeg},
        {"type": "image", "mimeType": "image/svg+xml", "data": STANDARD.encode("<svg/>")},
        {"type": "image", "mimeType": "image/gif", "data": "not Base64"},
        {"type": "audio", "mimeType": "audio/wav", "data": ""},
    ]));
    let Output { text, media } = output.await;
    assert_eq!(media, [Media::new(MediaType::Jpeg, jpeg)]);
    assert_has(&text, &["Left out", "image/svg+xml", "image/gif", "audio/wav"]);
}

#[tokio::test]
async fn the_servers_errors_pass_through_as_known_failures() {
    let failed = json!({"isError": true, "content": [{"type": "text", "text": "No such row."}]});
    assert_eq!(answered(json!({"result": failed})).await, Err("No such row.".into()));

    let error = json!({"error": {"code": -32602, "message": "id is negative"}});
    let error = answered(error).await.unwrap_err();
    assert!(!error.effect_unknown && error.message.contains("id is negative"), "{error:?}");
}
