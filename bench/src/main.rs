//! Measures the dizgin command, beside rig where both can do the work. `run.sh` builds and starts it.

mod parts;
mod site;
mod wide;
mod workload;

use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use crate::site::Bench;

fn main() -> Result<()> {
    let mut args = std::env::args().skip(1);
    let dizgin = PathBuf::from(args.next().context("name the dizgin binary")?);
    let bench = Bench { dizgin, runtime: tokio::runtime::Runtime::new()? };
    let mut parts: Vec<_> = args.collect();
    if parts.is_empty() {
        parts = ["race", "bill", "scale", "wide"].map(String::from).into();
    }
    let load = std::fs::read_to_string("/proc/loadavg").unwrap_or_default();
    println!(
        "{} cores; load average at the start: {}.",
        std::thread::available_parallelism()?,
        load.split(' ').next().filter(|load| !load.is_empty()).unwrap_or("unknown")
    );
    for part in parts {
        println!();
        match part.as_str() {
            "race" => parts::race(&bench)?,
            "bill" => parts::bill(&bench)?,
            "scale" => parts::scale(&bench)?,
            "wide" => wide::all(&bench)?,
            _ => bail!("there is no part `{part}`. Name race, bill, scale or wide"),
        }
    }
    Ok(())
}
