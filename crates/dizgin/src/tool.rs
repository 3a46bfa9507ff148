//! A tool: its definition, and the code that a call runs.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use dizgin_core::{Approval, CallKey, Effect, Output, Schema, ToolSpec};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::{Agent, ToolError};

type Function =
    dyn Fn(Value, Context) -> BoxFuture<'static, Result<Output, ToolError>> + Send + Sync;
type Preview = dyn Fn(&Value) -> Option<String> + Send + Sync;

/// Something that the model can call. Until it is declared otherwise, it is a write and asks first.
///
/// ```
/// use dizgin::{Tool, ToolError};
///
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Count {
///     /// The text whose words are counted.
///     text: String,
/// }
///
/// async fn count(input: Count) -> Result<usize, ToolError> {
///     Ok(input.text.split_whitespace().count())
/// }
///
/// let tool = Tool::new("count", "Counts the words of a text.", count).pure();
/// assert_eq!(tool.spec().input_schema.json()["required"][0], "text");
/// ```
#[derive(Clone)]
#[must_use]
pub struct Tool {
    pub(crate) spec: ToolSpec,
    pub(crate) work: Work,
    preview: Option<Arc<Preview>>,
}

/// What a call runs.
#[derive(Clone)]
pub(crate) enum Work {
    Function(Arc<Function>),
    SubAgent(Agent),
    Recall,
}

impl Tool {
    /// A tool made of an async function of one typed argument, from which the schema derives. A
    /// string that it returns reaches the model as it is, and any other value as JSON.
    pub fn new<A, R, E, F>(
        name: &str,
        description: impl Into<String>,
        function: impl Fn(A) -> F + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema,
        R: Serialize,
        E: Into<ToolError>,
        F: Future<Output = Result<R, E>> + Send + 'static,
    {
        Self::with_context(name, description, move |input, _| function(input))
    }

    /// As [`Tool::new`], for a function that also takes the call's [`Context`].
    pub fn with_context<A, R, E, F>(
        name: &str,
        description: impl Into<String>,
        function: impl Fn(A, Context) -> F + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema,
        R: Serialize,
        E: Into<ToolError>,
        F: Future<Output = Result<R, E>> + Send + 'static,
    {
        Self::from_spec(
            ToolSpec::new(name, description, Schema::of::<A>()),
            move |input, context| {
                let call = serde_json::from_value(input).map(|input| function(input, context));
                async move {
                    let call = call
                        .map_err(|error| format!("The input does not fit: {error}. Correct it."))?;
                    Ok(match serde_json::to_value(call.await.map_err(Into::into)?)? {
                        Value::String(text) => text.into(),
                        value => value.to_string().into(),
                    })
                }
            },
        )
    }

    /// A tool whose schema is known only at run time. Its function gets input that fits the schema.
    pub fn from_spec<F>(
        spec: ToolSpec,
        function: impl Fn(Value, Context) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Output, ToolError>> + Send + 'static,
    {
        let function = move |input, context| function(input, context).boxed();
        Self::from_work(spec, Work::Function(Arc::new(function)))
    }

    pub(crate) fn from_work(spec: ToolSpec, work: Work) -> Self {
        Self { spec, work, preview: None }
    }

    /// Declares that it changes nothing, and that the same input always gives the same result.
    pub fn pure(self) -> Self {
        self.effect(Effect::Pure)
    }

    /// Declares that it changes nothing, though its result may change.
    pub fn read(self) -> Self {
        self.effect(Effect::Read)
    }

    /// Declares what its calls do to the world.
    pub fn effect(mut self, effect: Effect) -> Self {
        self.spec.effect = effect;
        self
    }

    /// Sets what the gate does with its calls.
    pub fn approval(mut self, approval: Approval) -> Self {
        self.spec.approval = Some(approval);
        self
    }

    /// Declares that running a call twice does no more than once, so that it is rerun after a crash.
    pub fn idempotent(mut self) -> Self {
        self.spec.idempotent = true;
        self
    }

    /// Lets the model make the same call again.
    pub fn repeatable(mut self) -> Self {
        self.spec.repeatable = true;
        self
    }

    /// Declares that it is called until something changes, so that its calls are never a cycle.
    pub fn polls(mut self) -> Self {
        self.spec.polls = true;
        self
    }

    /// Has the provider hold the model to the schema.
    pub fn strict(mut self) -> Self {
        self.spec.strict = true;
        self
    }

    /// Has the provider stream its input as the model writes it.
    pub fn eager_input(mut self) -> Self {
        self.spec.eager_input = true;
        self
    }

    /// Sets how long a call may take. The default is two minutes.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.spec.timeout = Some(timeout);
        self
    }

    /// Shows a person, beside the input, what a call would change: a diff, say. If that is no longer
    /// so when the approved call's turn comes, the call is not run.
    pub fn preview(
        mut self,
        preview: impl Fn(&Value) -> Option<String> + Send + Sync + 'static,
    ) -> Self {
        self.preview = Some(Arc::new(preview));
        self
    }

    /// Its definition.
    pub fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    /// What a call with this input would change, if the tool can say.
    pub fn preview_of(&self, input: &Value) -> Option<String> {
        self.preview.as_ref().and_then(|preview| preview(input))
    }

    /// Calls the function directly, past the schema, the gate and the time-out, as a test of the
    /// tool itself does. Dropping the future ends the call.
    pub fn call(
        &self,
        input: Value,
        context: Context,
    ) -> BoxFuture<'static, Result<Output, ToolError>> {
        match &self.work {
            Work::Function(function) => function(input, context),
            _ => async { Err("This tool works only inside a run.".into()) }.boxed(),
        }
    }

    /// The agent that does its work, if it is a sub-agent.
    pub fn sub_agent(&self) -> Option<&Agent> {
        if let Work::SubAgent(agent) = &self.work { Some(agent) } else { None }
    }
}

impl fmt::Debug for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.spec.fmt(f)
    }
}

/// What a call knows besides its input. The model can set none of it.
#[derive(Clone, Debug)]
pub struct Context {
    /// The same whenever this call is run, for services that deduplicate.
    pub key: CallKey,
    /// What the application attached to the run, such as a user's id.
    pub labels: Arc<BTreeMap<String, String>>,
    /// Fires on a cancel or a time-out, shortly before the call's future is dropped.
    pub cancel: CancellationToken,
}

impl Context {
    /// A context outside any run, with no labels.
    pub fn new(key: impl Into<CallKey>) -> Self {
        Self { key: key.into(), labels: Arc::default(), cancel: CancellationToken::new() }
    }
}
