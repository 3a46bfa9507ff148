//! What a collector receives over OTLP.

mod support;

use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode};
use dizgin::testing::{Fault, Mock, Script, Step};
use dizgin::{Status, Usage};
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::KeyValue;
use opentelemetry_proto::tonic::common::v1::any_value::Value;
use opentelemetry_proto::tonic::trace::v1::Span;
use prost::Message;
use serde_json::json;
use support::{Folder, KEY, RUNTIME, Ran};

const ENDPOINT: &str = "OTEL_EXPORTER_OTLP_ENDPOINT";
const CAPTURE: &str = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT";
const DEMO: [&str; 6] =
    ["run", "agent.toml", "I play Ahri and Lux mid.", "--script", "demo.json", "--json"];

struct Collector {
    url: String,
    received: Arc<Mutex<Vec<(HeaderMap, Bytes)>>>,
}

impl Collector {
    fn answering(status: StatusCode) -> Self {
        let received = Arc::<Mutex<Vec<_>>>::default();
        let kept = received.clone();
        let receive = move |headers: HeaderMap, body: Bytes| async move {
            kept.lock().expect("a lock").push((headers, body));
            status
        };
        let routes = axum::Router::new().route("/v1/traces", axum::routing::post(receive));
        let listener = RUNTIME.block_on(tokio::net::TcpListener::bind("127.0.0.1:0"));
        let listener = listener.expect("a free port");
        let url = format!("http://{}", listener.local_addr().expect("an address"));
        RUNTIME.spawn(async { axum::serve(listener, routes).await });
        Self { url, received }
    }

    fn new() -> Self {
        Self::answering(StatusCode::OK)
    }

    fn run(&self, folder: &Folder, args: &[&str], variables: &[(&str, &str)]) -> Ran {
        let mut command = folder.command(args);
        command.env(ENDPOINT, &self.url).envs(variables.iter().copied());
        command.output().expect("the binary starts").into()
    }

    fn exports(&self) -> Vec<ExportTraceServiceRequest> {
        let received = self.received.lock().expect("a lock");
        received.iter().map(|(_, body)| Message::decode(&**body).expect("OTLP")).collect()
    }

    fn spans(&self) -> Vec<Span> {
        let resources = self.exports().into_iter().flat_map(|export| export.resource_spans);
        resources.flat_map(|resource| resource.scope_spans).flat_map(|scope| scope.spans).collect()
    }

    fn has_seen(&self, text: &str) -> bool {
        let received = self.received.lock().expect("a lock");
        received.iter().any(|(_, body)| String::from_utf8_lossy(body).contains(text))
    }
}

fn attribute<'a>(attributes: &'a [KeyValue], name: &str) -> Option<&'a Value> {
    attributes.iter().find(|pair| pair.key == name)?.value.as_ref()?.value.as_ref()
}

fn text<'a>(attributes: &'a [KeyValue], name: &str) -> &'a str {
    match attribute(attributes, name) {
        Some(Value::StringValue(text)) => text,
        other => panic!("{name} is {other:?}"),
    }
}

fn named<'a>(spans: &'a [Span], name: &str) -> Vec<&'a Span> {
    spans.iter().filter(|span| span.name == name).collect()
}

/// The tokens on all spans, as a receipt counts them.
fn usage(spans: &[Span]) -> Usage {
    let sum = |name: &str| -> u64 {
        let values = spans.iter().filter_map(|span| attribute(&span.attributes, name));
        let number = |value: &Value| match value {
            Value::IntValue(number) => number.unsigned_abs(),
            other => panic!("{name} is {other:?}"),
        };
        values.map(number).sum()
    };
    let cache_write = sum("gen_ai.usage.cache_creation.input_tokens");
    let cache_read = sum("gen_ai.usage.cache_read.input_tokens");
    let input = sum("gen_ai.usage.input_tokens") - cache_write - cache_read;
    let output = sum("gen_ai.usage.output_tokens");
    Usage { input, cache_write, cache_read, output, ..Usage::default() }
}

#[test]
fn a_run_is_one_trace_whose_tokens_match_its_receipt() {
    let (collector, folder) = (Collector::new(), Folder::example("patch-notes"));
    let args = [&DEMO[..], &["--allow", "save_summary"]].concat();
    let outcome = collector.run(&folder, &args, &[]).ends(0, &[]).outcome();

    let spans = collector.spans();
    let [root] = named(&spans, "invoke_agent patch-notes")[..] else { panic!("{spans:#?}") };
    assert_eq!(text(&root.attributes, "gen_ai.conversation.id"), outcome.run.as_str());
    assert_eq!(text(&root.attributes, "dizgin.run.status"), "answered");
    assert!(root.parent_span_id.is_empty());
    for span in spans.iter().filter(|span| *span != root) {
        assert_eq!((&span.trace_id, &span.parent_span_id), (&root.trace_id, &root.span_id));
    }
    assert_eq!(named(&spans, "chat claude-opus-5-5").len(), outcome.steps as usize);
    let counts = ["champion", "read_notes", "save_summary"]
        .map(|tool| named(&spans, &format!("execute_tool {tool}")).len());
    assert_eq!((counts, spans.len()), ([2, 3, 1], 11));
    assert!(outcome.usage.cache_read > 0 && outcome.usage.cache_write > 0);
    assert_eq!(usage(&spans), outcome.usage);
    let export = collector.exports().remove(0).resource_spans.remove(0);
    assert_eq!(text(&export.resource.unwrap().attributes, "service.name"), "dizgin");
}

#[test]
fn an_approved_call_is_in_a_later_trace_of_the_same_conversation() {
    let folder = Folder::example("patch-notes");
    let waiting = folder.run(&DEMO).outcome();
    let collector = Collector::new();
    collector
        .run(&folder, &["approve", "last", waiting.pending[0].call.as_str()], &[])
        .ends(0, &[]);

    let spans = collector.spans();
    let value = |name, key| text(&named(&spans, name)[0].attributes, key);
    assert_eq!(value("execute_tool save_summary", "dizgin.call.outcome"), "ok");
    assert_eq!(value("invoke_agent patch-notes", "gen_ai.conversation.id"), waiting.run.as_str());
}

#[test]
fn content_is_left_out_unless_it_is_asked_for() {
    let content =
        ["League of Legends", "I play Ahri", "Play more Ahri", "Mid plates", "difficulty"];
    for (capture, is_sent) in [("", false), ("false", false), ("true", true)] {
        let (collector, folder) = (Collector::new(), Folder::example("patch-notes"));
        let args = [&DEMO[..], &["--allow", "save_summary"]].concat();
        collector.run(&folder, &args, &[(CAPTURE, capture)]).ends(0, &[]);
        assert!(collector.has_seen("execute_tool"));
        assert_eq!(content.map(|text| collector.has_seen(text)), [is_sent; 5], "`{capture}`");
    }
}

#[test]
fn a_sub_agent_nests_under_its_call() {
    let model = "[model]\nname = 'claude-opus-5-5'\n";
    let script = Script::new([Step::call("ask", json!({"task": "Look."})), Step::say("Done.")])
        .agent("ask", Script::new([Step::say("Seen.")]));
    let folder = Folder::new()
        .with("lead.toml", format!("{model}[[tools]]\nname = 'ask'\nagent = 'scout.toml'"))
        .with("scout.toml", model)
        .with_script(&script);
    let collector = Collector::new();
    let args = ["run", "lead.toml", "Go.", "--script", "script.json", "--json"];
    let outcome = collector.run(&folder, &args, &[]).ends(0, &[]).outcome();

    let spans = collector.spans();
    let parent = |span: &Span| spans.iter().find(|other| other.span_id == span.parent_span_id);
    let first_to_end_inside = named(&spans, "chat claude-opus-5-5")[1];
    let line = std::iter::successors(parent(first_to_end_inside), |span| parent(span));
    assert_eq!(
        line.map(|span| &*span.name).collect::<Vec<_>>(),
        ["invoke_agent scout", "execute_tool ask", "invoke_agent lead"]
    );
    assert_eq!(usage(&spans), outcome.usage);
}

#[test]
fn failures_and_denials_are_marked_and_the_key_is_not_sent() {
    let save = Step::call("save_summary", json!({"text": "x"})).and_call("missing", json!({}));
    let mock = Mock::new(Script::new([save, Step::say("No.").fault(Fault::status(401))]));
    let (collector, folder) = (Collector::new(), Folder::example("patch-notes").serving(&mock));
    let args = ["run", "agent.toml", "Go.", "--on-ask", "deny"];
    collector.run(&folder, &args, &[(CAPTURE, "true")]).ends(1, &[]);

    let spans = collector.spans();
    let last = |name, key| text(&named(&spans, name).last().unwrap().attributes, key);
    assert_eq!(last("execute_tool save_summary", "dizgin.call.outcome"), "denied");
    assert_eq!(last("execute_tool missing", "error.type"), "error");
    assert_eq!(last("chat claude-opus-5-5", "error.type"), "permanent");
    assert_eq!(last("invoke_agent patch-notes", "error.type"), "failed");
    assert!(!collector.has_seen(KEY));
}

#[test]
fn the_variables_can_come_from_an_env_file() {
    let collector = Collector::new();
    let variables = format!(
        "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT={}/v1/traces\nOTEL_SERVICE_NAME=nightly\n\
        OTEL_EXPORTER_OTLP_HEADERS=Authorization=Basic%20YTpi,x-team=a\n",
        collector.url
    );
    let folder = Folder::example("patch-notes").with("otel.env", variables);
    folder.run(&[&DEMO[..], &["--env-file", "otel.env"]].concat()).ends(4, &[]);
    let (headers, _) = collector.received.lock().unwrap()[0].clone();
    assert_eq!([&headers["authorization"], &headers["x-team"]], ["Basic YTpi", "a"]);
    assert!(collector.has_seen("nightly"));
}

#[test]
fn nothing_is_sent_when_that_is_turned_off_or_cannot_work() {
    let (collector, folder) = (Collector::new(), Folder::example("patch-notes"));
    collector.run(&folder, &DEMO, &[("OTEL_SDK_DISABLED", "true")]).ends(4, &[]);
    collector.run(&folder, &DEMO, &[("OTEL_TRACES_EXPORTER", "none")]).ends(4, &[]);
    collector.run(&folder, &DEMO, &[("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")]).ends(4, &["no gRPC"]);
    assert!(collector.exports().is_empty());
}

#[test]
fn a_collector_that_refuses_or_never_answers_costs_only_a_warning() {
    let folder = Folder::example("patch-notes");
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", silent.local_addr().unwrap());
    let refusing = Collector::answering(StatusCode::UNAUTHORIZED);
    // Past this test's patience, if the exit waited for it.
    let never = [(ENDPOINT, &*url), ("OTEL_EXPORTER_OTLP_TIMEOUT", "86400000")];
    for (variables, cause) in [(&[][..], "401"), (&never[..], "did not answer")] {
        let ran = refusing.run(&folder, &DEMO, variables).ends(4, &["traces were not sent", cause]);
        assert_eq!(ran.outcome().status, Status::Waiting);
    }
}
