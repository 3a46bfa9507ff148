//! A seeded simulation of the core on a virtual clock, which checks the promises at every step.
//!
//! `SIMULATED_RUNS` sets how many runs there are, and `SIMULATED_SEED` the seed of the first.
#![cfg(test)]

mod agents;
mod dice;
mod model;
mod process;
mod promises;
mod provider;
mod rare;
mod store;
mod tally;
mod user;
mod world;

use std::thread;

use dice::Dice;
use dizgin::Timestamp;
use provider::Provider;
use store::Store;
use tally::Tally;
use world::World;

const QUICK_RUNS: u64 = 250;

/// All that outlives a crash.
struct Simulation {
    dice: Dice,
    now: Timestamp,
    store: Store,
    provider: Provider,
    world: World,
    tally: Tally,
}

/// Prints what is needed to find a failure again.
struct Witness(u64, Simulation);

impl Drop for Witness {
    fn drop(&mut self) {
        let Self(seed, simulation) = self;
        if thread::panicking() {
            eprintln!("{}", simulation.store);
            eprintln!("To see this run alone: SIMULATED_SEED={seed} SIMULATED_RUNS=1");
        }
    }
}

fn simulate(seed: u64) -> Tally {
    let mut dice = Dice::new(seed);
    let mut provider = Provider::default();
    let agent = agents::any(&mut dice, &mut provider);
    let world = World::any(&mut dice);
    let (now, store, tally) = Default::default();
    let mut witness = Witness(seed, Simulation { dice, now, store, provider, world, tally });
    let simulation = &mut witness.1;
    user::see_through(simulation, &agent);
    simulation.tally.add_records(simulation.store.records());
    std::mem::take(&mut simulation.tally)
}

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|text| text.parse().expect("a whole number"))
}

#[test]
fn no_run_breaks_a_promise() {
    let first = setting("SIMULATED_SEED").unwrap_or(0);
    let runs = setting("SIMULATED_RUNS").unwrap_or(QUICK_RUNS);
    let threads = thread::available_parallelism().map_or(1, usize::from);
    let tally: Tally = thread::scope(|scope| {
        let share = |thread| (first..first + runs).skip(thread).step_by(threads);
        let workers: Vec<_> = (0..threads)
            .map(|thread| scope.spawn(move || share(thread).map(simulate).sum::<Tally>()))
            .collect();
        workers.into_iter().map(|worker| worker.join().expect("no promise is broken")).sum()
    });
    println!("{runs} simulated runs broke no promise. They met:\n{tally}");
    if runs >= QUICK_RUNS {
        assert_eq!(tally.missing(), [""; 0], "the simulation no longer reaches these");
    }
}

#[test]
fn a_seed_always_gives_the_same_run() {
    for seed in 0..5 {
        assert_eq!(simulate(seed), simulate(seed));
    }
}
