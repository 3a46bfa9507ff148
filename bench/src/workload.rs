//! The work that every client is given: runs that read one page a step.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Result, ensure};
use dizgin_core::{Purpose, Usd};
use dizgin_mock::{Mock, Request, Step};
use serde_json::json;

use crate::site::{Bench, Cost, Site, sibling};

/// A longer run starts over, by when a summary has replaced the first pages.
const MOST_PAGES: usize = 200;
const BYTES_PER_TOKEN: f64 = 3.3;
const SUMMARY_TOKENS: u64 = 2000;
const STEP_TOKENS: u64 = 200;
const ANSWER: &str = "All the pages are read.";

#[derive(Clone, Copy)]
pub struct Workload {
    pub runs: usize,
    pub jobs: usize,
    /// Each step reads a page, but the last, which answers.
    pub steps: usize,
    pub page_bytes: usize,
    /// Whether dizgin has its default memory settings. Otherwise it never summarises.
    pub summarises: bool,
}

#[derive(Clone, Copy)]
pub enum Client {
    /// The release binary, on a new SQLite store.
    Dizgin,
    /// One of this package's programs, which keep nothing on disk.
    Program { name: &'static str, caches: bool },
}

pub const RIG: Client = Client::Program { name: "rig-client", caches: true };

/// A workload that a client has done.
pub struct Done<'a> {
    pub cost: Cost,
    pub bill: Usd,
    pub site: Site<'a>,
}

impl Workload {
    pub const fn one_run(steps: usize) -> Self {
        Self { runs: 1, jobs: 1, steps, page_bytes: 2048, summarises: false }
    }

    /// Has a client do the work, and checks that each run was answered and each page sent whole.
    pub fn run(self, bench: &Bench, client: Client) -> Result<Done<'_>> {
        let pages: Arc<[String]> = (1..self.steps.min(MOST_PAGES + 1))
            .map(|number| format!("# p{number}\n\n{}", prose(number, self.page_bytes)))
            .collect();
        let received = Arc::new(AtomicUsize::new(0));
        let model = self.model(pages.clone(), received.clone());
        let site = bench.site(&model)?;
        site.write("pages.md", pages.join("\n\n"))?;
        let (runs, jobs) = (self.runs.to_string(), self.jobs.to_string());
        let cost = match client {
            Client::Dizgin => {
                site.write("agent.toml", self.agent_file())?;
                site.write("tasks.txt", "Read every page.\n".repeat(self.runs))?;
                let batch =
                    ["batch", "agent.toml", "tasks.txt", "--total-usd", "1000000", "--jobs", &jobs];
                site.dizgin(if self.runs == 1 {
                    &["run", "agent.toml", "Read every page."]
                } else {
                    &batch
                })?
            }
            Client::Program { name, caches } => {
                site.measure(&sibling(name)?, &[&runs, &caches.to_string()])?
            }
        };
        ensure!(site.output()?.matches(ANSWER).count() == self.runs, "a run gave no answer");
        let (received, expected) = (received.load(Ordering::Relaxed), self.runs * (self.steps - 1));
        ensure!(received == expected, "the model got {received} whole pages of {expected}");
        Ok(Done { cost, bill: model.bill(), site })
    }

    fn model(self, pages: Arc<[String]>, received: Arc<AtomicUsize>) -> Mock {
        let encoded: Vec<_> = pages.iter().map(|page| json!(page).to_string()).collect();
        let reply = move |request: &Request| {
            received.fetch_add(usize::from(ends_with_page(request, &encoded)), Ordering::Relaxed);
            let (index, step) = (request.cue.index as usize, Step::default().thinking(""));
            match request.cue.purpose {
                Purpose::Summary => {
                    let bytes = (SUMMARY_TOKENS as f64 * BYTES_PER_TOKEN) as usize;
                    step.and_say(prose(index, bytes)).output_tokens(SUMMARY_TOKENS)
                }
                _ if index + 1 >= self.steps => step.and_say(ANSWER).output_tokens(STEP_TOKENS),
                _ => step
                    .and_say(prose(index, 170))
                    .and_call(
                        "read_page",
                        json!({"section": format!("p{}", index % pages.len() + 1)}),
                    )
                    .output_tokens(STEP_TOKENS),
            }
        };
        Mock::from_fn(reply).bytes_per_token(BYTES_PER_TOKEN).forgetful()
    }

    fn agent_file(self) -> String {
        let memory = if self.summarises { "" } else { "summarize_at_tokens = 900000" };
        format!(
            r#"system = "You read pages, one at a time."
model = {{ name = "claude-opus-5-5" }}
limits = {{ max_steps = 100000, max_usd = 1000 }}
memory = {{ {memory} }}
tools = [{{ name = "read_page", description = "Returns one page.", sections = "pages.md" }}]
"#
        )
    }
}

/// Whether the last page in a request is there whole.
fn ends_with_page(request: &Request, encoded: &[String]) -> bool {
    let last_page = || {
        let body = str::from_utf8(&request.body).ok()?;
        let rest = &body[body.rfind("\"# p")?..];
        let number: usize = rest["\"# p".len()..].split('\\').next()?.parse().ok()?;
        Some(rest.starts_with(encoded.get(number - 1)?))
    };
    last_page().unwrap_or(false)
}

/// So many bytes of words in lines, which differ with the seed.
pub fn prose(seed: usize, bytes: usize) -> String {
    const WORDS: [&str; 11] = [
        "the ", "ledger ", "shows ", "a ", "payment ", "of ", "twelve ", "lira, ", "which ",
        "was ", "late.\n",
    ];
    let words = (seed..).map(|place| WORDS[(place * (seed % 10 + 1)) % WORDS.len()]);
    words.flat_map(str::chars).take(bytes - 1).chain(['.']).collect()
}
