//! What dizgin tells a server about itself, and how it answers the server's questions.

use rmcp::model::{
    ClientCapabilities, ClientConfig, ElicitRequestParams, ElicitResult, ElicitationAction,
    Implementation, ProtocolVersion,
};
use rmcp::service::RequestContext;
use rmcp::{ClientHandler, ErrorData, RoleClient};
use serde_json::{Map, Value};

/// It never offers sampling, so a server cannot spend the run's money.
#[derive(Clone, Copy)]
pub(super) struct Client {
    pub(super) accepts_defaults: bool,
}

impl ClientHandler for Client {
    fn get_info(&self) -> ClientConfig {
        let mut capabilities = ClientCapabilities::default();
        capabilities.elicitation = self.accepts_defaults.then(Default::default);
        let dizgin = Implementation::new("dizgin", env!("CARGO_PKG_VERSION"));
        ClientConfig::new(capabilities, dizgin)
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }

    async fn create_elicitation(
        &self,
        question: ElicitRequestParams,
        _: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        let answer = match question {
            ElicitRequestParams::FormElicitationParams { requested_schema, .. }
                if self.accepts_defaults =>
            {
                serde_json::to_value(requested_schema).ok().as_ref().and_then(defaults)
            }
            _ => None,
        };
        Ok(match answer {
            Some(content) => {
                ElicitResult::new(ElicitationAction::Accept).with_content(content.into())
            }
            None => ElicitResult::new(ElicitationAction::Decline),
        })
    }
}

/// A form's defaults, if every field has one. A form with no field is a bare "are you sure?".
fn defaults(form: &Value) -> Option<Map<String, Value>> {
    let fields = form["properties"].as_object().filter(|fields| !fields.is_empty())?;
    fields.iter().map(|(name, field)| Some((name.clone(), field.get("default")?.clone()))).collect()
}
