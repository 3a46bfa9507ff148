use base64::prelude::{BASE64_STANDARD, Engine};
use dizgin_mock::{Endpoint, Step};
use serde_json::{Value, json};

use crate::support::*;

/// The header of a PNG, in Base64.
fn png(width: u32, height: u32) -> String {
    let parts =
        [&b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"[..], &width.to_be_bytes(), &height.to_be_bytes()];
    BASE64_STANDARD.encode(parts.concat())
}

/// The header of a JPEG, whose size comes after 60 KB of metadata.
fn jpeg(width: u16, height: u16) -> String {
    let metadata = [&b"\xff\xe1"[..], &60_002_u16.to_be_bytes(), &vec![0; 60_000]].concat();
    let frame = [&b"\xff\xc0\0\x11\x08"[..], &height.to_be_bytes(), &width.to_be_bytes()].concat();
    BASE64_STANDARD.encode([&b"\xff\xd8"[..], &metadata, &frame].concat())
}

fn pdf(pages: usize) -> String {
    let objects = "<< /Type /Page /Parent 1 0 R >>\n".repeat(pages);
    BASE64_STANDARD.encode(format!("%PDF-1.4\n<</Type/Pages>>\n{objects}"))
}

fn block(kind: &str, media_type: &str, data: &str) -> Value {
    json!({"type": kind, "source": {"type": "base64", "media_type": media_type, "data": data}})
}

fn picture(data: &str) -> Value {
    block("image", "image/png", data)
}

fn document(pages: usize) -> Value {
    block("document", "application/pdf", &pdf(pages))
}

fn image_url(data: &str) -> Value {
    json!({"type": "image_url", "image_url": {"url": format!("data:image/png;base64,{data}")}})
}

fn showing(blocks: impl Into<Value>) -> Value {
    request([user(blocks)])
}

fn answer(endpoint: Endpoint, request: &Value) -> Value {
    body(playing([Step::say("Seen")]).respond(endpoint, None, request.to_string().into()))
}

#[test]
fn a_picture_may_have_8000_pixels_on_a_side() {
    accepts(showing([picture(&png(8000, 8000))]));
    let words = "messages.0.content.0.image.source.base64.data: At least one of the image \
                 dimensions exceed max allowed size: 8000 pixels";
    refuses(showing([picture(&png(800, 8001))]), words);
    refuses(showing([block("image", "image/jpeg", &jpeg(8001, 800))]), words);
}

#[test]
fn among_more_than_20_pictures_each_may_have_2000_pixels_on_a_side() {
    let history = |width, others| {
        let shot = with(result("a"), json!({"content": [picture(&png(width, 100))]}));
        request([user(vec![image(); others]), assistant([call("a")]), user([shot])])
    };
    accepts(history(2001, 19));
    accepts(history(2000, 20));
    refuses(
        history(2001, 20),
        "messages.2.content.0.tool_result.content.0.image.source.base64.data: At least one of the \
         image dimensions exceed max allowed size for many-image requests: 2000 pixels",
    );
}

#[test]
fn a_picture_may_have_5_mb_of_base64() {
    accepts(showing([picture(&"A".repeat(5 << 20))]));
    let words = "image exceeds 5 MB maximum: 5242884 bytes > 5242880 bytes";
    refuses(showing([picture(&"A".repeat((5 << 20) + 4))]), words);
}

#[test]
fn a_picture_must_be_of_its_stated_type() {
    let words = "using the image/png media type, but the image appears to be a image/jpeg image";
    refuses(showing([picture(&jpeg(10, 10))]), words);
}

#[test]
fn a_request_may_have_100_pictures_and_as_many_pages_as_its_model_takes() {
    accepts(showing(vec![image(); 100]));
    refuses(showing(vec![image(); 101]), "Too much media: 0 document pages + 101 images > 100");
    accepts(showing([document(101)]));
    refuses(showing([document(601)]), "601 document pages + 0 images > 600");
    let small = with(showing([document(100), image()]), json!({"model": "claude-haiku-4-5"}));
    refuses(small, "100 document pages + 1 images > 100");
}

#[test]
fn a_count_refuses_the_same_pictures() {
    let request = json!({"model": MODEL, "messages": [user([picture(&png(800, 9500))])]});
    let error = answer(Endpoint::CountTokens, &request)["error"]["message"].to_string();
    assert!(error.contains("max allowed size: 8000 pixels"), "{error}");
}

#[test]
fn chat_completions_has_openais_limits() {
    let error = |parts: Vec<Value>| {
        answer(Endpoint::ChatCompletions, &showing(parts))["error"]["message"].take()
    };
    assert_eq!(error(vec![image_url(&png(800, 9500)); 101]), Value::Null);
    for (parts, words) in [
        (vec![image_url(&png(6400, 6400))], "requires 40000 patches"),
        (vec![image_url(&"A".repeat(27 << 20))], "below 20 MB"),
        (vec![image_url("AAAA"); 1501], "Too many images"),
    ] {
        let error = error(parts).to_string();
        assert!(error.contains(words), "{error} lacks `{words}`");
    }
}

#[test]
fn a_pdf_is_billed_by_its_pages() {
    let reply = answer(Endpoint::Messages, &showing([document(3)]));
    assert_eq!(reply["usage"]["input_tokens"], 3 + 3 * 2300);
    let url = format!("data:application/pdf;base64,{}", pdf(3));
    let file = json!({"type": "file", "file": {"filename": "a.pdf", "file_data": url}});
    let reply = answer(Endpoint::ChatCompletions, &showing([file]));
    assert_eq!(reply["usage"]["prompt_tokens"], 3 + 3 * 2300);
}
