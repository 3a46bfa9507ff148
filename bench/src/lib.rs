//! What the two clients that are programs have in common.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde_json::{Value, json};

pub const SYSTEM: &str = "You read pages, one at a time.";
pub const TASK: &str = "Read every page.";
pub const DESCRIPTION: &str = "Returns one page.";

/// What a client is started with: `RUNS CACHES`, in a folder that has `pages.md`.
pub struct Order {
    pub runs: usize,
    pub caches: bool,
    pub pages: BTreeMap<String, String>,
}

impl Order {
    pub fn read() -> Result<Self> {
        let mut args = std::env::args().skip(1);
        let (runs, caches) = args.next().zip(args.next()).context("give RUNS and CACHES")?;
        let page = |text: &str| (text.lines().take(1).collect(), format!("# {}", text.trim_end()));
        let pages = std::fs::read_to_string("pages.md")?.split("# ").skip(1).map(page).collect();
        Ok(Self { runs: runs.parse()?, caches: caches.parse()?, pages })
    }

    /// The schema that dizgin's `sections` tool has for these pages.
    pub fn schema(&self) -> Value {
        json!({
            "type": "object",
            "properties": {"section": {"type": "string", "enum": Vec::from_iter(self.pages.keys())}},
            "required": ["section"],
            "additionalProperties": false,
        })
    }
}
