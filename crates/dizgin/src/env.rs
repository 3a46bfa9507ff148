//! Environment variables, and keeping their values out of what is stored and shown.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use crate::{Error, Result};

/// Shorter values, such as `1` or `true`, would match ordinary text.
const SHORTEST_SECRET: usize = 8;

/// The variables that models and tools may read: the process's own, with any others laid over them.
#[derive(Clone, Default)]
pub struct Env {
    added: Arc<HashMap<String, String>>,
    /// Other variables than the usual ones that hold a model's key.
    key_names: Vec<String>,
}

impl Env {
    /// The variables that hold a model's key. No tool is given them.
    const MODEL_KEYS: [&str; 3] = ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY"];

    /// Adds variables, which win over the process's own.
    #[must_use]
    pub fn with(
        mut self,
        variables: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        let variables = variables.into_iter().map(|(name, value)| (name.into(), value.into()));
        Arc::make_mut(&mut self.added).extend(variables);
        self
    }

    /// A variable's value, unless it is unset or empty.
    pub fn get(&self, name: &str) -> Option<String> {
        self.added
            .get(name)
            .cloned()
            .or_else(|| std::env::var(name).ok())
            .filter(|value| !value.is_empty())
    }

    /// A variable's value if [`Env::with`] added it, even an empty one.
    pub(crate) fn added(&self, name: &str) -> Option<String> {
        self.added.get(name).cloned()
    }

    /// Every variable that is text, for a library that reads its settings from a map.
    pub fn all(&self) -> HashMap<String, String> {
        let own = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        let names = own.chain(self.added.keys().cloned());
        names.filter_map(|name| self.get(&name).map(|value| (name, value))).collect()
    }

    /// Treats these variables as models' keys too.
    pub(crate) fn with_key_names(mut self, names: impl IntoIterator<Item = String>) -> Self {
        self.key_names.extend(names);
        self
    }

    fn key_names(&self) -> impl Iterator<Item = &str> {
        Self::MODEL_KEYS.into_iter().chain(self.key_names.iter().map(String::as_str))
    }

    /// Every model's key that is set, whether or not it is in use.
    pub(crate) fn model_keys(&self) -> Secrets {
        let mut secrets = Secrets::default();
        for name in self.key_names() {
            secrets.add(name, self.get(name).unwrap_or_default().trim());
        }
        secrets
    }

    /// The value of a variable that a tool names.
    ///
    /// # Errors
    ///
    /// If it is unset, or holds a model's key.
    pub(crate) fn for_tool(&self, name: &str) -> Result<String> {
        if self.key_names().any(|key| key == name) {
            return Err(Error::invalid(format_args!(
                "{name} is the model's key, and no tool is given it. Give the tool a variable of its own"
            )));
        }
        self.get(name).ok_or_else(|| {
            Error::invalid(format_args!(
                "the variable {name} is not set. Set it, or pass --env-file"
            ))
        })
    }
}

impl fmt::Debug for Env {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.added.keys()).finish()
    }
}

/// Values to take out of any text that comes back from a server or a program.
#[derive(Clone, Default)]
pub(crate) struct Secrets(Vec<(String, String)>);

impl Secrets {
    pub(crate) fn add(&mut self, name: &str, value: &str) {
        if value.len() >= SHORTEST_SECRET {
            self.0.push((value.to_owned(), format!("${{{name}}}")));
        }
    }

    /// Puts each variable's name in place of its value.
    pub(crate) fn redact(&self, text: String) -> String {
        self.0.iter().fold(text, |text, (value, name)| {
            if text.contains(value) { text.replace(value, name) } else { text }
        })
    }
}
