//! `dizgin test`.

mod junit;
mod report;

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use dizgin::file::Setup;
use dizgin::testing::Scenario;
use dizgin::{Error, Result, Status, Usd};
use futures_util::{StreamExt, stream};
use ignore::WalkBuilder;

use self::report::{Case, Report};
use crate::flags::count;
use crate::place::Place;
use crate::{exit, system};

/// Scenarios mostly wait: for a program, or between a fault and its retry.
const AT_ONCE: usize = 8;

#[derive(clap::Args)]
#[command(
    after_help = "Exit status: 0 all passed, 1 one failed, 2 one is malformed or there is none."
)]
pub(crate) struct Args {
    /// Scenarios, or folders in which to find *.test.toml [default: the current folder]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Use the real model in place of the scripts. This costs money
    #[arg(long, requires = "max_usd")]
    live: bool,
    /// With --live, the most that all the runs together may cost
    #[arg(long, value_name = "X", requires = "live", allow_negative_numbers = true)]
    max_usd: Option<Usd>,
    /// With --live, run each scenario this many times [default: 1]
    #[arg(long, value_name = "N", requires = "live", allow_negative_numbers = true, value_parser = count::<NonZeroU32>)]
    repeat: Option<NonZeroU32>,
}

impl Args {
    pub(crate) async fn run(self, place: &Place) -> Result<ExitCode> {
        let (paths, setup) = (self.find()?, place.setup()?);
        let mut report = Report::new(self.live, place.json);
        let cancel = system::cancel_on_signal()?;
        let all = async {
            match self.max_usd {
                Some(cap) => {
                    live(&paths, &setup, cap, self.repeat.map_or(1, NonZeroU32::get), &mut report)
                        .await
                }
                None => scripted(&paths, &setup, &mut report).await,
            }
        };
        let Some(done) = cancel.run_until_cancelled(all).await else {
            return Ok(exit::code(Status::Cancelled).into());
        };
        done?;
        report.finish()?;
        self.junit.iter().try_for_each(|file| junit::write(file, &report.cases))?;
        Ok(report.exit_code())
    }

    fn find(&self) -> Result<Vec<PathBuf>> {
        let here = [PathBuf::from(".")];
        let mut all = Vec::new();
        for path in if self.paths.is_empty() { &here } else { &self.paths[..] } {
            all.extend(if path.is_dir() { scenarios_in(path)? } else { vec![path.clone()] });
        }
        let mut seen = std::collections::HashSet::new();
        all.retain(|path| seen.insert(path.clone()));
        Ok(all)
    }
}

/// Hidden folders, and what Git ignores, are passed over.
fn scenarios_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in WalkBuilder::new(folder).parents(false).sort_by_file_name(Ord::cmp).build() {
        let path = entry.map_err(Error::invalid)?.into_path();
        if path.to_string_lossy().ends_with(Scenario::SUFFIX) {
            found.push(path.strip_prefix(".").unwrap_or(&path).to_owned());
        }
    }
    if found.is_empty() {
        return Err(Error::invalid(format_args!(
            "there is no scenario (*{}) under {}. `dizgin init` writes one, and `dizgin export` makes one of a run",
            Scenario::SUFFIX,
            if folder == "." { "the current folder".into() } else { folder.to_string_lossy() }
        )));
    }
    Ok(found)
}

async fn scripted(paths: &[PathBuf], setup: &Setup, report: &mut Report) -> Result<()> {
    let run = async |path: &PathBuf| {
        let (mut case, began) = (Case::new(path), Instant::now());
        case.add(async { Scenario::read(path)?.run(setup).await }.await, began);
        case
    };
    let mut cases = stream::iter(paths).map(run).buffered(AT_ONCE);
    while let Some(case) = cases.next().await {
        report.add(case)?;
    }
    Ok(())
}

/// One run at a time, each capped at what the others have left.
async fn live(
    paths: &[PathBuf],
    setup: &Setup,
    mut left: Usd,
    repeat: u32,
    report: &mut Report,
) -> Result<()> {
    // Nothing is spent on a suite that has a malformed scenario.
    let scenarios = paths.iter().map(Scenario::read).collect::<Result<Vec<_>>>()?;
    for (path, scenario) in paths.iter().zip(scenarios) {
        let mut case = Case::new(path);
        for _ in 0..repeat {
            let began = Instant::now();
            let verdict = scenario.run_live(setup, left).await;
            let outcome = verdict.as_ref().ok().map(|verdict| &verdict.trace.outcome);
            let spent = outcome.map_or(Usd::ZERO, |outcome| outcome.usd + outcome.usd_unconfirmed);
            let is_starved = verdict.as_ref().is_ok_and(|verdict| verdict.ran_out_of_money);
            left = left - spent;
            if is_starved {
                case.starve(spent, repeat);
                break;
            }
            case.add(verdict, began);
            if case.error.is_some() {
                break;
            }
        }
        report.add(case)?;
    }
    Ok(())
}
