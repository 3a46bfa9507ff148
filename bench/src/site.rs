//! A scratch folder with a scripted model's server, and what a process costs there.

use std::fmt;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use dizgin_mock::{Mock, Server};
use tempfile::TempDir;
use tokio::runtime::Runtime;

pub struct Bench {
    pub dizgin: PathBuf,
    pub runtime: Runtime,
}

pub struct Site<'a> {
    bench: &'a Bench,
    folder: TempDir,
    server: Server,
}

/// What one process used.
#[derive(Clone, Copy)]
pub struct Cost {
    pub wall: Seconds,
    /// User and system time, with that of the children that it waited for.
    pub cpu: Seconds,
    pub memory: Mebibytes,
}

#[derive(Clone, Copy)]
pub struct Seconds(pub f64);

#[derive(Clone, Copy)]
pub struct Mebibytes(pub f64);

impl Bench {
    pub fn site(&self, model: &Mock) -> Result<Site<'_>> {
        // The system's temporary folder may be in memory, where a synced commit is free.
        let folder = TempDir::new_in(sibling("")?)?;
        Ok(Site { bench: self, folder, server: self.runtime.block_on(model.serve(0))? })
    }
}

impl Site<'_> {
    pub fn url(&self) -> String {
        self.server.url()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<()> {
        let path = self.folder.path().join(name);
        path.parent().map(fs::create_dir_all).transpose()?;
        Ok(fs::write(path, content)?)
    }

    /// What the last process wrote to standard output.
    pub fn output(&self) -> Result<String> {
        Ok(fs::read_to_string(self.folder.path().join("stdout"))?)
    }

    pub fn dizgin(&self, args: &[&str]) -> Result<Cost> {
        self.measure(&self.bench.dizgin, args)
    }

    /// Runs a program, which must succeed, with a dummy key and nothing else of this environment.
    pub fn measure(&self, program: &Path, args: &[&str]) -> Result<Cost> {
        let folder = self.folder.path();
        let status = Command::new(sibling("measure")?)
            .arg("cost")
            .arg(program)
            .args(args)
            .current_dir(folder)
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap_or_default())
            .env("HOME", folder.join("home"))
            .env("ANTHROPIC_API_KEY", "dummy-key-for-the-benchmark")
            .env("ANTHROPIC_BASE_URL", self.url())
            .stdin(Stdio::null())
            .stdout(File::create(folder.join("stdout"))?)
            .stderr(File::create(folder.join("stderr"))?)
            .status()?;
        let said = || fs::read_to_string(folder.join("stderr")).unwrap_or_default();
        ensure!(status.success(), "{} {args:?} failed:\n{}", program.display(), said());
        let (wall, cpu, bytes): (_, _, f64) =
            serde_json::from_slice(&fs::read(folder.join("cost"))?)?;
        Ok(Cost { wall: Seconds(wall), cpu: Seconds(cpu), memory: Mebibytes(bytes / 1_048_576.0) })
    }
}

/// Another of this package's programs.
pub fn sibling(name: &str) -> Result<PathBuf> {
    Ok(std::env::current_exe()?.with_file_name("").join(name))
}

impl Cost {
    /// The median of each figure.
    pub fn median(costs: &[Self]) -> Self {
        let median = |of: fn(&Self) -> f64| {
            let mut figures: Vec<_> = costs.iter().map(of).collect();
            figures.sort_by(f64::total_cmp);
            figures[figures.len() / 2]
        };
        Self {
            wall: Seconds(median(|cost| cost.wall.0)),
            cpu: Seconds(median(|cost| cost.cpu.0)),
            memory: Mebibytes(median(|cost| cost.memory.0)),
        }
    }
}

impl fmt::Display for Seconds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            ..0.001 => write!(f, "{:.0} µs", self.0 * 1e6),
            ..0.1 => write!(f, "{:.1} ms", self.0 * 1e3),
            ..1.0 => write!(f, "{:.0} ms", self.0 * 1e3),
            _ => write!(f, "{:.2} s", self.0),
        }
    }
}

impl fmt::Display for Mebibytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.1} MiB", self.0)
    }
}
