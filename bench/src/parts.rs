//! The figures that have targets: against rig, the bill, and growth.

use anyhow::Result;
use dizgin_core::Usd;

use crate::site::{Bench, Cost, Seconds};
use crate::workload::{Client, RIG, Workload};

const LIBRARY: Client = Client::Program { name: "library-client", caches: true };

/// The median cost of each job. They take turns, so that a change of load falls on all alike.
fn compare<const N: usize>(
    bench: &Bench,
    rounds: usize,
    jobs: [(Workload, Client); N],
) -> Result<[Cost; N]> {
    let mut costs = jobs.map(|_| Vec::new());
    for _ in 0..rounds {
        for ((workload, client), costs) in jobs.iter().zip(&mut costs) {
            costs.push(workload.run(bench, *client)?.cost);
        }
    }
    Ok(costs.map(|costs| Cost::median(&costs)))
}

fn verdict(is_met: bool) -> &'static str {
    if is_met { "met" } else { "missed" }
}

pub fn race(bench: &Bench) -> Result<()> {
    println!("| Workload | rig | dizgin library | dizgin command | rig ÷ command | Target |");
    println!("|---|--:|--:|--:|--:|---|");
    let wide = Workload { runs: 500, jobs: 500, ..Workload::one_run(10) };
    let workloads = [
        ("short", Workload::one_run(4), 31, 1.0, None),
        ("long", Workload::one_run(200), 5, 8.0, None),
        ("wide", wide, 3, 4.0, Some(3.0)),
    ];
    for (name, workload, rounds, less_cpu, less_memory) in workloads {
        let clients = [RIG, LIBRARY, Client::Dizgin].map(|client| (workload, client));
        let [rig, library, ours] = compare(bench, rounds, clients)?;
        let ratio = rig.cpu.0 / ours.cpu.0;
        println!(
            "| {name}, CPU | {} | {} | {} | {ratio:.1}× | {less_cpu}× or more: {} |",
            rig.cpu,
            library.cpu,
            ours.cpu,
            verdict(ratio >= less_cpu)
        );
        if let Some(less_memory) = less_memory {
            let ratio = rig.memory.0 / ours.memory.0;
            println!(
                "| {name}, memory | {} | {} | {} | {ratio:.1}× | {less_memory}× or more: {} |",
                rig.memory,
                library.memory,
                ours.memory,
                verdict(ratio >= less_memory)
            );
        }
    }
    Ok(())
}

pub fn bill(bench: &Bench) -> Result<()> {
    println!("| Simulated bill | rig | rig, caching on | dizgin | Target |");
    println!("|---|--:|--:|--:|---|");
    for (steps, target) in [(10, "0.153"), (200, "4.50")] {
        let workload = Workload { page_bytes: 6000, summarises: true, ..Workload::one_run(steps) };
        let bill = |client| workload.run(bench, client).map(|done| done.bill);
        let (plain, cached) =
            (bill(Client::Program { name: "rig-client", caches: false })?, bill(RIG)?);
        let ours = bill(Client::Dizgin)?;
        println!(
            "| bill-{steps} | {plain:.3} | {cached:.3} | {ours:.3} | ${target} or less: {} |",
            verdict(ours <= target.parse::<Usd>()?)
        );
    }
    Ok(())
}

pub fn scale(bench: &Bench) -> Result<()> {
    println!("| Growth | Small | Large | Large ÷ small | Target |");
    println!("|---|--:|--:|--:|---|");
    let row = |name: &str, small: String, large: String, ratio: f64, most: f64| {
        let verdict = verdict(ratio <= most);
        println!("| {name} | {small} | {large} | {ratio:.2}× | {most}× or less: {verdict} |");
    };
    let memory = |name: &str, small: Cost, large: Cost| {
        let (small, large) = (small.memory, large.memory);
        row(name, small.to_string(), large.to_string(), large.0 / small.0, 1.5);
    };

    let run = |steps| (Workload { summarises: true, ..Workload::one_run(steps) }, Client::Dizgin);
    let [small, large] = compare(bench, 3, [run(500), run(5000)])?;
    let (step, later_step) = (Seconds(small.cpu.0 / 500.0), Seconds(large.cpu.0 / 5000.0));
    let name = "500 and 5,000 steps, CPU a step";
    row(name, step.to_string(), later_step.to_string(), later_step.0 / step.0, 1.2);
    memory("500 and 5,000 steps, memory", small, large);

    let batch = |runs| (Workload { runs, jobs: 100, ..Workload::one_run(2) }, Client::Dizgin);
    let [small, large] = compare(bench, 5, [batch(1000), batch(10_000)])?;
    for (name, small, large) in [("time", small.wall, large.wall), ("CPU", small.cpu, large.cpu)] {
        let name = format!("1,000 and 10,000 tasks, {name}");
        row(&name, small.to_string(), large.to_string(), large.0 / small.0, 11.0);
    }
    memory("1,000 and 10,000 tasks, memory", small, large);
    Ok(())
}
