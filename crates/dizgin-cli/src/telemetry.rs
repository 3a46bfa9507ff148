//! Sending the library's spans over OTLP, when the standard variables ask for that.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use dizgin::Env;
use opentelemetry::trace::TracerProvider;
use opentelemetry_otlp::{Protocol, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{SdkTracerProvider, SpanData, SpanExporter};
use percent_encoding::percent_decode_str;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;

use crate::terminal;

/// How long the end of a command waits for the collector.
const LAST_EXPORT: Duration = Duration::from_secs(3);

/// While this lives, spans are sent. Dropping it sends the last ones.
pub(crate) struct Telemetry {
    provider: SdkTracerProvider,
    failure: Arc<OnceLock<String>>,
}

/// Keeps the first failure, which the SDK would drop in silence.
#[derive(Debug)]
struct Exporter {
    otlp: opentelemetry_otlp::SpanExporter,
    failure: Arc<OnceLock<String>>,
}

impl Telemetry {
    /// Starts sending, if an endpoint is named. Traces are never a reason to stop a command.
    pub(crate) fn start(env: &Env) -> Option<Self> {
        let endpoint = env.get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT").or_else(|| {
            let base = env.get("OTEL_EXPORTER_OTLP_ENDPOINT")?;
            Some(format!("{}/v1/traces", base.trim_end_matches('/')))
        })?;
        if is(env, "OTEL_SDK_DISABLED", "true") || is(env, "OTEL_TRACES_EXPORTER", "none") {
            return None;
        }
        Self::connect(endpoint, env)
            .inspect_err(|problem| terminal::warn(&format!("no traces are sent: {problem}")))
            .ok()
    }

    fn connect(endpoint: String, env: &Env) -> Result<Self, Box<dyn std::error::Error>> {
        if otlp_setting(env, "PROTOCOL").is_some_and(|protocol| protocol == "grpc") {
            return Err("dizgin has no gRPC. Set OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf, \
                and name the collector's HTTP port, usually 4318"
                .into());
        }
        let otlp = opentelemetry_otlp::SpanExporter::builder()
            .with_http()
            .with_protocol(Protocol::HttpBinary)
            .with_endpoint(endpoint)
            .with_headers(headers(&otlp_setting(env, "HEADERS").unwrap_or_default()))
            .build()?;
        let failure = Arc::<OnceLock<_>>::default();
        let provider = SdkTracerProvider::builder()
            .with_batch_exporter(Exporter { otlp, failure: failure.clone() })
            .with_resource(resource(env))
            .build();
        let layer = tracing_opentelemetry::layer()
            .with_tracer(provider.tracer("dizgin"))
            .with_location(false)
            .with_threads(false)
            .with_target(false)
            .with_tracked_inactivity(false);
        // Other crates' spans may hold content.
        let own = Targets::new().with_target(dizgin::trace::TARGET, Level::INFO);
        tracing::subscriber::set_global_default(
            tracing_subscriber::registry().with(layer).with(own),
        )?;
        let capture = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT";
        dizgin::trace::include_content(
            ["true", "span_only", "span_and_event"].iter().any(|yes| is(env, capture, yes)),
        );
        Ok(Self { provider, failure })
    }
}

impl Drop for Telemetry {
    fn drop(&mut self) {
        let is_done = self.provider.shutdown_with_timeout(LAST_EXPORT).is_ok();
        let silence = (!is_done).then_some("the collector did not answer in time");
        if let Some(problem) = self.failure.get().map(String::as_str).or(silence) {
            terminal::warn(&format!(
                "some traces were not sent: {problem}. Check the collector and the OTEL_EXPORTER_OTLP variables"
            ));
        }
    }
}

impl SpanExporter for Exporter {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let result = self.otlp.export(batch).await;
        result.inspect_err(|error| drop(self.failure.set(error.to_string())))
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.otlp.set_resource(resource);
    }
}

fn is(env: &Env, name: &str, value: &str) -> bool {
    env.get(name).is_some_and(|set| set.eq_ignore_ascii_case(value))
}

/// The SDK reads these too, but it cannot see `--env-file`.
fn otlp_setting(env: &Env, name: &str) -> Option<String> {
    env.get(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}"))
        .or_else(|| env.get(&format!("OTEL_EXPORTER_OTLP_{name}")))
}

fn headers(list: &str) -> HashMap<String, String> {
    let decoded = |text: &str| percent_decode_str(text.trim()).decode_utf8_lossy().into_owned();
    let pairs = list.split(',').filter_map(|pair| pair.split_once('='));
    pairs.map(|(name, value)| (decoded(name), decoded(value))).collect()
}

fn resource(env: &Env) -> Resource {
    let is_named =
        env.get("OTEL_RESOURCE_ATTRIBUTES").is_some_and(|list| list.contains("service.name="));
    let name = env.get("OTEL_SERVICE_NAME").or_else(|| (!is_named).then(|| "dizgin".into()));
    name.into_iter()
        .fold(Resource::builder(), |builder, name| builder.with_service_name(name))
        .build()
}
