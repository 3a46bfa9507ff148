//! The part of JSON Schema that the API can enforce, in strict tools and output formats.

use std::collections::HashSet;

use crate::json::Node;
use crate::refusal::{Checked, require};

const UNSUPPORTED: &[&str] = &[
    "oneOf",
    "not",
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minLength",
    "maxLength",
    "maxItems",
    "uniqueItems",
    "contains",
    "minContains",
    "maxContains",
];
const FORMATS: &[&str] =
    &["date-time", "time", "date", "duration", "email", "hostname", "uri", "ipv4", "ipv6", "uuid"];

/// How many parameters of a schema count against the limits of a request.
#[derive(Clone, Copy, Default)]
pub(super) struct Load {
    optional: usize,
    unions: usize,
}

pub(super) fn check(schema: Node<'_>) -> Checked<Load> {
    let mut walk =
        Walk { root: schema, open: vec!["#"], done: HashSet::new(), load: Load::default() };
    walk.schema(schema.object()?)?;
    Ok(walk.load)
}

/// Checks the strict tools of one request together.
pub(super) fn check_total(loads: Vec<Load>, model: &str) -> Checked {
    let is_roomy = model.contains("-5-6") || !model.starts_with("claude-");
    let most_tools = if is_roomy { 256 } else { 20 };
    let tools = loads.len();
    require!(tools <= most_tools, "Too many strict tools ({tools}). The maximum is {most_tools}.");
    if !is_roomy {
        let optional: usize = loads.iter().map(|load| load.optional).sum();
        let unions: usize = loads.iter().map(|load| load.unions).sum();
        require!(optional <= 24, "Schemas contain too many optional parameters ({optional} > 24).");
        require!(
            unions <= 16,
            "Schemas contain too many parameters with union types ({unions} > 16)."
        );
    }
    Ok(())
}

struct Walk<'a> {
    root: Node<'a>,
    /// The references that are being followed.
    open: Vec<&'a str>,
    done: HashSet<&'a str>,
    load: Load,
}

impl<'a> Walk<'a> {
    fn schema(&mut self, schema: Node<'a>) -> Checked {
        if schema.is_scalar() {
            return Ok(());
        }
        check_keywords(schema)?;
        schema.optional("$ref", |reference| self.follow(reference.text()?))?;
        schema.optional("items", |items| self.schema(items))?;
        for key in ["anyOf", "allOf"] {
            schema.optional(key, |parts| parts.each(|part| self.schema(part)))?;
        }
        let required = || schema.get("required").into_iter().flat_map(Node::items);
        for (name, property) in schema.get("properties").into_iter().flat_map(Node::fields) {
            let has_many_types = property.get("type").is_some_and(|kind| !kind.is_scalar());
            self.load.optional += usize::from(!required().any(|key| key.as_str() == Some(name)));
            self.load.unions += usize::from(has_many_types || property.get("anyOf").is_some());
            self.schema(property).map_err(|refusal| refusal.within(name).within("properties"))?;
        }
        Ok(())
    }

    fn follow(&mut self, reference: &'a str) -> Checked {
        require!(!self.open.contains(&reference), "Recursive schemas are not supported");
        require!(self.open.len() < 100, "Schema is too complex for compilation");
        if !self.done.insert(reference) {
            return Ok(());
        }
        let target = reference
            .strip_prefix("#/")
            .and_then(|path| path.split('/').try_fold(self.root, |node, key| node.get(key)));
        require!(target.is_some(), "Reference '{reference}' is not defined in this schema");
        self.open.push(reference);
        target.map(|target| self.schema(target)).transpose()?;
        self.open.pop();
        Ok(())
    }
}

fn check_keywords(schema: Node<'_>) -> Checked {
    for (key, _) in schema.fields() {
        require!(!UNSUPPORTED.contains(&key), "property '{key}' is not supported");
    }
    let has = |key: &str| schema.get(key).is_some();
    require!(
        !(has("anyOf") && (has("type") || has("properties"))),
        "'anyOf' is not supported beside 'type' or 'properties'"
    );
    let is_object = |kind: Node<'_>| kind.as_str() == Some("object");
    if schema.get("type").is_some_and(|kind| is_object(kind) || kind.items().any(is_object)) {
        require!(
            has("additionalProperties") && schema.is_set("additionalProperties") == Ok(false),
            "For 'object' type, 'additionalProperties' must be explicitly set to false"
        );
    }
    let choices = schema.get("enum").into_iter().flat_map(Node::items);
    require!(
        choices.chain(schema.get("const")).all(Node::is_scalar),
        "'enum' and 'const' support only strings, numbers, booleans and null"
    );
    let least_items = schema.optional("minItems", |count| count.at_least(0))?;
    require!(least_items <= Some(1), "'minItems' values other than 0 or 1 are not supported");
    schema.optional("format", |format| format.one_of(FORMATS))?;
    schema.optional("pattern", |pattern| check_pattern(pattern.text()?)).map(drop)
}

fn check_pattern(pattern: &str) -> Checked {
    let unescaped = pattern.replace(r"\\", "").replace(r"\(", "");
    let mut escapes = unescaped.split('\\').skip(1);
    require!(
        !escapes.any(|rest| rest.starts_with(|c| matches!(c, '1'..='9' | 'b' | 'B')))
            && !["(?=", "(?!", "(?<=", "(?<!"].iter().any(|look| unescaped.contains(look)),
        "backreferences, lookaround and word boundaries are not supported"
    );
    Ok(())
}
