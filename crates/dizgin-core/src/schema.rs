//! JSON Schemas, and what is wrong with a value that misses one.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use jsonschema::error::ValidationErrorKind;
use jsonschema::{ValidationError, Validator};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::text::{clip, did_you_mean};

const MOST_PROBLEMS: usize = 5;
const LONGEST_PROBLEM: usize = 600;

/// A JSON Schema. It is compiled on first use, once for all its clones.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Schema {
    json: Arc<Value>,
    #[serde(skip)]
    compiled: Arc<OnceLock<Result<Validator, String>>>,
}

impl Schema {
    /// The schema of a Rust type, with its doc comments as descriptions.
    pub fn of<T: JsonSchema>() -> Self {
        let settings = SchemaSettings::default().with(|settings| {
            settings.meta_schema = None;
            settings.inline_subschemas = true;
        });
        let mut schema = settings.into_generator().into_root_schema_for::<T>();
        schema.remove("title");
        schema.to_value().into()
    }

    /// The schema as JSON.
    pub fn json(&self) -> &Value {
        &self.json
    }

    /// Compiles the schema. References to other documents are never followed.
    ///
    /// # Errors
    ///
    /// Says why this is not a usable schema.
    pub fn compile(&self) -> Result<(), String> {
        self.validator().map(drop)
    }

    /// Checks a value against the whole schema.
    ///
    /// # Errors
    ///
    /// Lists the first few problems, in words that a model can act on.
    pub fn check(&self, value: &Value) -> Result<(), String> {
        let validator = self.validator()?;
        if validator.is_valid(value) {
            return Ok(());
        }
        let problems: Vec<_> =
            validator.iter_errors(value).take(MOST_PROBLEMS).map(describe).collect();
        Err(problems.join("; "))
    }

    fn validator(&self) -> Result<&Validator, String> {
        let compile = || jsonschema::options().offline().build(&self.json).map_err(describe);
        self.compiled.get_or_init(compile).as_ref().map_err(String::clone)
    }
}

fn describe(error: ValidationError<'_>) -> String {
    let mut problem = clip(&error.to_string(), LONGEST_PROBLEM).into_owned();
    if let (ValidationErrorKind::Enum { options }, Some(given)) =
        (error.kind(), error.instance().as_str())
    {
        let options = options.as_array().into_iter().flatten().filter_map(Value::as_str);
        if let Some(hint) = did_you_mean(given, options) {
            problem = format!("{problem} ({hint})");
        }
    }
    match error.instance_path().as_str() {
        "" => problem,
        path => format!("at {path}, {problem}"),
    }
}

impl From<Value> for Schema {
    fn from(json: Value) -> Self {
        Self { json: json.into(), compiled: Arc::default() }
    }
}

impl JsonSchema for Schema {
    fn schema_name() -> Cow<'static, str> {
        "JsonSchema".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> schemars::Schema {
        json_schema!({"type": "object"})
    }
}
