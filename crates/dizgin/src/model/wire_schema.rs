//! Schemas in the forms that providers accept. Input is still checked against the original.

use dizgin_core::Schema;
use serde_json::{Map, Value, json};

const COMBINATORS: [&str; 3] = ["allOf", "anyOf", "oneOf"];
const STRICT_FORMATS: [&str; 10] =
    ["date-time", "time", "date", "duration", "email", "hostname", "uri", "ipv4", "ipv6", "uuid"];
/// How many schemas are visited at most, since references can multiply without end.
const MOST_VISITS: usize = 2000;
const DEEPEST: usize = 32;

/// A schema whose root is a plain object, as a tool's must be. The fields of the root's
/// alternatives become optional fields of the root.
pub(super) fn for_tool(schema: &Schema) -> Value {
    let mut root = schema.json().as_object().cloned().unwrap_or_default();
    let mut alternatives = Map::new();
    for key in COMBINATORS.into_iter().chain(["$ref"]) {
        alternatives.extend(root.shift_remove_entry(key));
    }
    root.shift_remove("$schema");
    root.insert("type".into(), "object".into());
    let mut properties =
        root.get("properties").and_then(Value::as_object).cloned().unwrap_or_default();
    if !alternatives.is_empty() {
        let alternatives = Value::from(alternatives);
        gather(schema.json(), &alternatives, &mut properties, &mut { DEEPEST * 4 });
        describe(&mut root, &format!("The input must also match: {alternatives}"));
    }
    root.insert("properties".into(), properties.into());
    root.into()
}

fn gather(root: &Value, schema: &Value, properties: &mut Map<String, Value>, visits: &mut usize) {
    let Some(fewer) = visits.checked_sub(1) else { return };
    *visits = fewer;
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        match properties.get_mut(name) {
            Some(known) if known != property => *known = json!({"anyOf": [known.take(), property]}),
            Some(_) => {}
            None => drop(properties.insert(name.clone(), property.clone())),
        }
    }
    let branches = COMBINATORS.iter().filter_map(|key| schema[key].as_array()).flatten();
    for branch in branches.chain(target(root, schema)) {
        gather(root, branch, properties, visits);
    }
}

/// The schema in the subset that providers can enforce, with other rules moved into descriptions.
/// None if the subset cannot hold all that the schema allows: recursion, or an open-ended object.
pub(super) fn strict(schema: &Value) -> Option<Value> {
    Strict { root: schema, visits: MOST_VISITS }.convert(schema, DEEPEST)
}

struct Strict<'a> {
    root: &'a Value,
    visits: usize,
}

impl Strict<'_> {
    fn convert(&mut self, schema: &Value, depth: usize) -> Option<Value> {
        self.visits = self.visits.checked_sub(1)?;
        let depth = depth.checked_sub(1)?;
        if schema.get("$ref").is_some() {
            let mut inlined = self.convert(target(self.root, schema)?, depth)?;
            if let Some(description) = schema["description"].as_str() {
                describe(inlined.as_object_mut()?, description);
            }
            return Some(inlined);
        }
        let (mut kept, mut rules) = (Map::new(), Map::new());
        for (key, value) in schema.as_object()? {
            let (key, value) = match (key.as_str(), value) {
                ("$schema" | "$id" | "$defs" | "definitions" | "title", _) => continue,
                ("additionalProperties", Value::Bool(false)) => continue,
                ("additionalProperties" | "patternProperties" | "prefixItems" | "allOf", _) => {
                    return None;
                }
                ("type" | "description" | "required" | "default", _) => {
                    (key.as_str(), value.clone())
                }
                ("const", _) if is_scalar(value) => ("const", value.clone()),
                ("enum", Value::Array(options)) if options.iter().all(is_scalar) => {
                    ("enum", value.clone())
                }
                ("format", _) if STRICT_FORMATS.iter().any(|known| value == known) => {
                    ("format", value.clone())
                }
                ("items", _) => ("items", self.convert(value, depth)?),
                ("anyOf" | "oneOf", Value::Array(branches)) => {
                    let branches = branches.iter().map(|branch| self.convert(branch, depth));
                    ("anyOf", branches.collect::<Option<Value>>()?)
                }
                ("properties", Value::Object(fields)) => {
                    let fields = fields
                        .iter()
                        .map(|(name, field)| Some((name, self.convert(field, depth)?)));
                    ("properties", fields.collect::<Option<Value>>()?)
                }
                _ => {
                    rules.insert(key.clone(), value.clone());
                    continue;
                }
            };
            kept.insert(key.into(), value);
        }
        if !rules.is_empty() {
            describe(&mut kept, &Value::from(rules).to_string());
        }
        close(kept)
    }
}

/// Forbids other fields in an object, or gives up on a schema whose shape the subset lacks.
fn close(mut schema: Map<String, Value>) -> Option<Value> {
    let has = |key| schema.contains_key(key);
    let is_object = |kind: &Value| {
        kind == "object" || kind.as_array().is_some_and(|kinds| kinds.contains(&"object".into()))
    };
    let is_open_ended = schema.get("type").is_some_and(is_object) && !has("properties");
    let is_mixed = has("anyOf") && (has("type") || has("properties"));
    if is_open_ended || is_mixed || !["type", "anyOf", "enum", "const"].into_iter().any(has) {
        return None;
    }
    if has("properties") {
        schema.insert("additionalProperties".into(), false.into());
    }
    Some(schema.into())
}

/// Whether every field at every level is required, as OpenAI's strict mode demands.
pub(super) fn requires_all(schema: &Value) -> bool {
    let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
    let mut fields = schema["properties"].as_object().into_iter().flatten();
    let mut inner = schema["anyOf"].as_array().into_iter().flatten().chain(schema.get("items"));
    fields.all(|(name, field)| required.iter().any(|known| known == name) && requires_all(field))
        && inner.all(requires_all)
}

/// What a schema's `$ref` points at in the same document.
fn target<'a>(root: &'a Value, schema: &Value) -> Option<&'a Value> {
    root.pointer(schema["$ref"].as_str()?.strip_prefix('#')?)
}

fn describe(schema: &mut Map<String, Value>, more: &str) {
    let description = match schema.get("description").and_then(Value::as_str) {
        Some(description) => format!("{description}\n{more}"),
        None => more.to_owned(),
    };
    schema.insert("description".into(), description.into());
}

fn is_scalar(value: &Value) -> bool {
    !value.is_object() && !value.is_array()
}
