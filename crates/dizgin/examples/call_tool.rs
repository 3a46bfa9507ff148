//! Calls a data or file tool with no model. Results go to standard output, times to standard error.
//!
//! ```text
//! call_tool table champions.csv name Ahri Ahir
//! call_tool sections notes.md
//! call_tool search_files repo '{"pattern": "fn main"}'
//! ```

use std::error::Error;
use std::time::Instant;

use dizgin::tools::data::{Sections, Table};
use dizgin::tools::files::Files;
use dizgin::tools::protected::Protected;
use dizgin::{Context, Tool};
use serde_json::{Value, json};

const USAGE: &str = "give `table FILE COLUMN KEY...`, `sections FILE` or `FILE_TOOL ROOT INPUT...`";

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let start = Instant::now();
    let (tool, inputs) = load(&Vec::from_iter(arguments.iter().map(String::as_str)))?;
    eprintln!("loaded in {:.1?}", start.elapsed());
    for input in inputs {
        let start = Instant::now();
        let result = tool.call(input.clone(), Context::new("example")).await;
        eprintln!("{input} in {:.1?}", start.elapsed());
        println!("{}", result.map_or_else(|error| error.message, |output| output.text));
    }
    Ok(())
}

fn load(arguments: &[&str]) -> Result<(Tool, Vec<Value>), Box<dyn Error>> {
    Ok(match *arguments {
        ["table", file, column, ref keys @ ..] => (
            Table::load(file, column)?.tool("table", "Looks up rows."),
            keys.iter().map(|key| json!({column: key})).collect(),
        ),
        ["sections", file] => {
            let tool = Sections::load(file)?.tool("sections", "Reads a section.");
            let headings = &tool.spec().input_schema.json()["properties"]["section"]["enum"];
            let headings = headings.as_array().into_iter().flatten();
            let inputs = headings.map(|heading| json!({"section": heading})).collect();
            (tool, inputs)
        }
        [name, root, ref inputs @ ..] => {
            let tools = Files::new(root).tools(".".as_ref(), &Protected::default())?;
            let tool = tools.into_iter().find(|tool| *tool.spec().name == *name).ok_or(USAGE)?;
            (tool, inputs.iter().map(|input| input.parse()).collect::<Result<_, _>>()?)
        }
        _ => return Err(USAGE.into()),
    })
}
