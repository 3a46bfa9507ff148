//! HTTP tools, against a server that each test starts.

#[path = "../calling/mod.rs"]
mod calling;
mod server;

use calling::{KEY, fails, ok};
use dizgin::tools::http::{Http, Method};
use dizgin::{Env, Tool};
use serde_json::{Map, json};
use server::Server;

const TOKEN: &str = "s3cr3t/+&token";

fn build(http: Http, fields: &[&str]) -> dizgin::Result<Tool> {
    let properties = Map::from_iter(fields.iter().map(|&field| (field.into(), json!({}))));
    let schema = json!({"type": "object", "properties": properties});
    let env = Env::default().with([("TOKEN", TOKEN), ("TWO_LINES", "s3cr3t\nline")]);
    http.tool("request", "Sends it.", schema.into(), &env)
}

fn tool(method: Method, url: &str, fields: &[&str]) -> Tool {
    build(Http::new(method, url), fields).expect(url)
}

#[tokio::test]
async fn the_body_is_the_input_less_the_fields_of_the_url() {
    let server = Server::answering("201 Created", "", "{\"id\":7}");
    let http = Http::new(Method::Post, format!("{}/p/{{project}}/tickets", server.url))
        .header("Authorization", "Bearer ${TOKEN}")
        .header("Idempotency-Key", "{call_key}")
        .header("Options", "{\"a\": 1}");
    let tool = build(http, &["project", "title"]).unwrap();
    assert_eq!(ok(&tool, json!({"project": 12, "title": "Çöktü ${TOKEN}"})).await, "{\"id\":7}");
    let request = server.requests().remove(0);
    assert!(request.starts_with("POST /p/12/tickets HTTP/1.1\r\n"), "{request}");
    assert!(request.ends_with("\r\n\r\n{\"title\":\"Çöktü ${TOKEN}\"}"), "{request}");
    for header in [
        &format!("authorization: Bearer {TOKEN}"),
        &format!("idempotency-key: {KEY}"),
        "options: {\"a\": 1}",
        "content-type: application/json",
    ] {
        assert!(request.lines().any(|line| line == header), "{request}");
    }
}

#[tokio::test]
async fn a_value_stays_inside_its_segment_or_parameter() {
    let server = Server::answering("204 No Content", "", "");
    let url = format!("{}/items/{{id}}/notes?q={{q}}&fixed=1", server.url);
    let tool = tool(Method::Get, &url, &["id", "q"]);
    for (value, encoded) in [
        ("a/b?c#d", "a%2Fb%3Fc%23d"),
        ("x&fixed=2", "x%26fixed%3D2"),
        ("%2e%2e", "%252e%252e"),
        ("ğ +\r\nHost: x", "%C4%9F%20%2B%0D%0AHost%3A%20x"),
        ("${TOKEN}{call_key}", "%24%7BTOKEN%7D%7Bcall_key%7D"),
    ] {
        assert_eq!(ok(&tool, json!({"id": value, "q": value})).await, "HTTP 204 No Content");
        let expected = format!("GET /items/{encoded}/notes?q={encoded}&fixed=1 HTTP/1.1\r\n");
        let request = server.requests().remove(0);
        assert!(request.starts_with(&expected) && request.ends_with("\r\n\r\n"), "{request}");
    }
    ok(&tool, json!({"id": 1})).await;
    assert!(server.requests()[0].starts_with("GET /items/1/notes?fixed=1 "));
}

#[tokio::test]
async fn a_value_that_would_change_the_path_is_not_sent() {
    let server = Server::answering("200 OK", "", "");
    let tool = tool(Method::Delete, &format!("{}/items/{{id}}", server.url), &["id"]);
    let texts = ["", ".", "..", "../admin", "a/../b", "..\\a", "/a"].map(|text| json!(text));
    for id in texts.into_iter().chain([json!(null), json!(["a"])]) {
        assert!(!fails(&tool, json!({"id": id}), "`id` goes in the URL").await.effect_unknown);
    }
    assert_eq!(server.requests(), [""; 0]);
}

#[test]
fn a_request_that_is_unsafe_or_cannot_work_is_refused_when_it_is_built() {
    let post = |url: &str| Http::new(Method::Post, url);
    let with = |name, value| post("http://localhost/").header(name, value);
    for (http, expected) in [
        (post("http://{id}.localhost/"), "choose the host"),
        (post("http://localhost:80{id}/"), "choose the host"),
        (post("http://{id}@localhost/"), "choose the host"),
        (post("http://localhost{id}"), "choose the host"),
        (post("{id}://localhost/"), "malformed"),
        (post("file:///${TOKEN}"), "`file:///${TOKEN}` is malformed"),
        (post("http://localhost/?{id}=1"), "name a parameter"),
        (post("http://localhost/#{id}"), "%23"),
        (post("http://localhost/{idd}"), "did you mean `id`"),
        (post("http://localhost/${DIZGIN_UNSET}"), "DIZGIN_UNSET is not set"),
        (Http::new(Method::Get, "http://localhost/"), "`id` would not be sent"),
        (with("User", "{id}"), "cannot go in a header"),
        (with("Two words", "a"), "not a name"),
        (with("Key", "${TWO_LINES}"), "line break"),
        (with("Key", "${ANTHROPIC_API_KEY}"), "the model's key"),
    ] {
        let error = build(http, &["id"]).unwrap_err().to_string();
        assert!(error.contains(expected) && !error.contains("s3cr3t"), "{error}");
    }
}

#[tokio::test]
async fn a_variables_value_is_sent_but_never_shown() {
    let echo = format!("{TOKEN} s3cr3t%2F%2B%26token s3cr3t\\/+&token");
    for status in ["200 OK", "401 Unauthorized"] {
        let server = Server::answering(status, "", &echo);
        let tool = tool(Method::Get, &format!("{}/?key=${{TOKEN}}", server.url), &[]);
        let result = calling::call(&tool, json!({})).await;
        let shown = format!("{result:?} {tool:?} {:?}", tool.preview_of(&json!({})));
        assert!(
            shown.contains("${TOKEN} ${TOKEN} ${TOKEN}") && !shown.contains("s3cr3t"),
            "{shown}"
        );
        assert!(server.requests()[0].starts_with("GET /?key=s3cr3t%2F%2B%26token "));
    }
}

#[tokio::test]
async fn a_variable_may_hold_the_start_of_the_address() {
    let server = Server::answering("200 OK", "", "found");
    let env = Env::default().with([("BASE", format!("{}/v1", server.url))]);
    let schema = json!({"properties": {"id": {}}}).into();
    let tool = Http::new(Method::Get, "${BASE}/{id}").tool("get", "Gets.", schema, &env).unwrap();
    assert_eq!(ok(&tool, json!({"id": 3})).await, "found");
    assert!(server.requests()[0].starts_with("GET /v1/3 "));
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let other = Server::answering("200 OK", "", "");
    let location = format!("location: {}/\r\n", other.url);
    let server = Server::answering("307 Temporary Redirect", &location, "");
    fails(&tool(Method::Post, &server.url, &[]), json!({}), "was not followed").await;
    assert_eq!(other.requests(), [""; 0]);
}

#[tokio::test]
async fn the_effect_is_unknown_when_the_request_left_and_no_clear_answer_came() {
    let cut = b"HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\nhalf";
    for (server, expected, is_unknown) in [
        (Server::sending(Vec::new()), "No response came", true),
        (Server::sending(cut.into()), "HTTP 200 OK, then it broke", true),
        (Server::answering("504 Gateway Timeout", "", ""), "HTTP 504", true),
        (Server::answering("200 OK", "", vec![b'a'; 17 << 20]), "limit of 16 MiB", true),
        (Server::answering("400 Bad Request", "", "no title"), "Request\nno title", false),
    ] {
        let error = fails(&tool(Method::Post, &server.url, &[]), json!({}), expected).await;
        assert_eq!(error.effect_unknown, is_unknown, "{expected}");
        assert_eq!(server.requests().len(), 1);
    }
}

#[tokio::test]
async fn a_refused_connection_has_no_effect() {
    // A port that is bound but not listening stays this test's own.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("http://{}/?key=${{TOKEN}}", socket.local_addr().unwrap());
    let error = fails(&tool(Method::Post, &url, &[]), json!({}), "Nothing was sent").await;
    assert!(!error.effect_unknown && !error.message.contains("s3cr3t"), "{error:?}");
}

#[tokio::test]
async fn a_body_is_read_in_the_character_set_that_it_states() {
    let latin = "content-type: text/xml; charset=\"ISO-8859-9\"\r\n";
    for (server, expected) in [
        (Server::answering("200 OK", latin, b"Mu\xf0la"), "Muğla"),
        (Server::answering("200 OK", "", "GIFT_ID,%PDF"), "GIFT_ID,%PDF"),
        (Server::answering("200 OK", "", b"\x89PNG\0"), "[5 bytes that are not text.]"),
    ] {
        assert_eq!(ok(&tool(Method::Get, &server.url, &[]), json!({})).await, expected);
    }
}
