//! `measure FILE PROGRAM ARGS...` runs a program, and writes its time, CPU and peak memory to the file.
//!
//! A child's peak memory starts from its parent's, so this is a small process of its own.

use std::process::{Command, ExitCode};
use std::time::Instant;

use anyhow::{Context, Result};
use wait4::Wait4;

fn main() -> Result<ExitCode> {
    let mut args = std::env::args_os().skip(1);
    let (file, program) = args.next().zip(args.next()).context("name a file and a program")?;
    let began = Instant::now();
    let ended = Command::new(program).args(args).spawn()?.wait4()?;
    let (wall, used) = (began.elapsed(), ended.rusage);
    let cost = (wall.as_secs_f64(), (used.utime + used.stime).as_secs_f64(), used.maxrss);
    std::fs::write(file, serde_json::to_vec(&cost)?)?;
    Ok(if ended.status.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
