//! Runs per second on Temporal's development server, with one, two and four workers.
//!
//! Each run makes three requests to a model that answers at once, and two calls of a tool that
//! sleeps. All of it shares this machine, so the table says where the processor's time went.

#[cfg(target_os = "linux")]
#[path = "../tests/temporal/cluster.rs"]
#[expect(dead_code, reason = "the tests use the rest")]
mod cluster;
#[cfg(target_os = "linux")]
#[path = "../tests/support/mod.rs"]
mod support;

#[cfg(not(target_os = "linux"))]
fn main() {
    eprintln!("This benchmark reads processor times from /proc, so it needs Linux.");
}

#[cfg(target_os = "linux")]
fn main() {
    println!(
        "| Workers | `--jobs` | Runs/s | Slots allow | Server CPU/run | Workers' CPU/run | Load |"
    );
    println!("|---|---|---|---|---|---|---|");
    for (slots, runs) in [(5, [20, 40, 80]), (100, [200; 3])] {
        for (workers, runs) in [1, 2, 4].into_iter().zip(runs) {
            linux::measure(workers, slots, runs);
        }
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use std::fs;
    use std::time::Instant;

    use dizgin::testing::{Mock, Script, Step};
    use serde_json::json;

    use crate::cluster::{Process, Server, agent_file};
    use crate::support::Folder;

    const SLEEP_SECONDS: u32 = 2;
    /// The unit of the times in `/proc`.
    const TICK_MS: u32 = 10;

    pub(crate) fn measure(workers: u32, slots: u32, runs: u32) {
        let call = |page| Step::call("tool", json!({"page": page}));
        let mock = Mock::new(Script::new([call(1), call(2), Step::say("Done.")])).forgetful();
        let folder = Folder::new()
            .with("agent.toml", agent_file("", "read", &format!("sleep {SLEEP_SECONDS}")))
            .with("tasks.txt", "Go.\n".repeat(runs as usize))
            .serving(&mock);
        let server = Server::start();
        let start = |_| server.worker_with(&folder, &["agent.toml", "--jobs", &slots.to_string()]);
        let crew: Vec<_> = (0..workers).map(start).collect();
        server.run(&folder, &["run", "agent.toml", "Warm up."]).ends(0, &[]);
        let spent = || [cpu_ms(&server.process), crew.iter().map(cpu_ms).sum()];

        let (before, began, all) = (spent(), Instant::now(), runs.to_string());
        let batch = ["batch", "agent.toml", "tasks.txt", "--total-usd", &all, "--jobs", &all];
        server.run(&folder, &batch).ends(0, &[&format!("{runs} answered")]);
        let (seconds, after) = (began.elapsed().as_secs_f64(), spent());

        let load = fs::read_to_string("/proc/loadavg").expect("the load");
        println!(
            "| {workers} | {slots} | {:.2} | {:.2} | {} ms | {} ms | {} |",
            f64::from(runs) / seconds,
            f64::from(workers * slots) / f64::from(2 * SLEEP_SECONDS),
            (after[0] - before[0]) / runs,
            (after[1] - before[1]) / runs,
            load.split(' ').next().unwrap_or_default(),
        );
    }

    /// A process's user and system time.
    fn cpu_ms(process: &Process) -> u32 {
        let stat = fs::read_to_string(format!("/proc/{}/stat", process.0.id())).expect("its times");
        let ticks = stat.split(' ').skip(13).take(2).map(str::parse::<u32>);
        ticks.sum::<Result<u32, _>>().expect("numbers") * TICK_MS
    }
}
