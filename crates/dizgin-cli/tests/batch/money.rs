//! The total, and what is got for it.

use dizgin::testing::{Fault, Mock, Step};
use dizgin::{Status, Usd};
use serde_json::json;

use crate::{count, folder, results, serving, task_of, tasks};

fn read(section: &str) -> Step {
    Step::call("read", json!({"section": section})).output_tokens(200)
}

#[test]
fn runs_that_want_ten_times_the_total_spend_most_of_it_on_finishing() {
    let mock = Mock::from_fn(|request| {
        let number: u32 = task_of(request)["task ".len()..].parse().expect("a number");
        match ["a", "b", "c", "d"].get(request.cue.index as usize) {
            Some(section) if request.cue.index <= number % 4 => read(section),
            _ => Step::say("Done.").output_tokens(200),
        }
    });
    let folder = folder().serving(&mock).with("tasks.txt", tasks(500));
    let args = ["batch", "agent.toml", "tasks.txt", "--total-usd", "0.75", "--jobs", "500"];
    let first = results(&folder.run(&args).ends(3, &["not started", "--total-usd X"]).stdout);
    let finished = first.iter().filter(|result| result.outcome.status == Status::Answered);
    let (on_finished, total): (Usd, _) =
        (finished.map(|result| result.outcome.usd).sum(), Usd::from_cents(75));
    assert_eq!(first.len(), 500);
    assert!(on_finished / count(&first, Status::Answered) as u64 * 500 >= total * 10);
    assert!(mock.bill() <= total && on_finished >= total * 8 / 10, "{on_finished}");
    assert_eq!(folder.listed()[0].bill.usd, mock.bill());

    folder.run(&args).ends(2, &["is unfinished"]);
    let rest = folder.run(&["resume", "last", "--total-usd", "100"]).ends(0, &["500 answered"]);
    assert_eq!(count(&first, Status::Answered) + rest.stdout.lines().count(), 500);
}

#[test]
fn a_task_too_large_for_the_total_does_not_starve_the_others() {
    let (folder, _) = serving([Step::say("Done.")]);
    folder.write("tasks.txt", format!("{}\nsmall\nsmall\n", "large ".repeat(100_000)));
    let ran = folder.run(&["batch", "agent.toml", "tasks.txt", "--total-usd", "0.3"]);
    ran.ends(3, &["2 answered · 1 budget_limit"]);
}

#[test]
fn each_run_keeps_to_its_own_cap_and_is_not_resumed_past_it() {
    let (folder, mock) = serving(["a", "b", "c", "d"].map(|it| read(it).output_tokens(1000)));
    folder.write("tasks.txt", tasks(3));
    let ran = folder.batch("tasks.txt", &["--max-usd", "0.1"]).ends(3, &["3 budget_limit"]);
    assert!(results(&ran.stdout).iter().all(|result| result.outcome.usd <= Usd::from_cents(10)));
    let sent = mock.requests().len();
    assert_eq!(folder.run(&["resume", "last"]).ends(3, &[]).stdout, "");
    assert_eq!(mock.requests().len(), sent);
}

#[test]
fn a_run_that_is_approved_later_pays_from_the_batch() {
    let append = Step::call("append", json!({})).output_tokens(100);
    let (folder, mock) = serving([append, Step::say("Done.").output_tokens(100)]);
    folder.write("tasks.txt", tasks(3));
    let waiting =
        results(&folder.batch("tasks.txt", &["--jobs", "1"]).ends(4, &["3 waiting"]).stdout);
    let approve = |task: usize| {
        let outcome = &waiting[task].outcome;
        folder.outcome(&["approve", outcome.run.as_str(), outcome.pending[0].call.as_str()])
    };
    assert_eq!(approve(0).status, Status::Answered);
    assert_eq!(folder.listed()[0].bill.usd, mock.bill());

    let news =
        results(&folder.run(&["resume", "last"]).ends(4, &["1 answered · 2 waiting"]).stdout);
    assert_eq!((news.len(), &news[0].id, news[0].outcome.status), (1, &1.into(), Status::Answered));

    let spent = mock.bill();
    folder.run(&["resume", "last", "--total-usd", &spent.to_decimal().to_string()]);
    folder
        .run(&["resume", waiting[1].outcome.run.as_str(), "--allow", "append"])
        .ends(3, &["The batch's total is", "--total-usd"]);
    assert_eq!(mock.bill(), spent);
}

#[test]
fn a_sample_projects_the_cost_and_is_not_paid_for_twice() {
    let (folder, mock) = serving([Step::say("Done.").output_tokens(500)]);
    folder.write("tasks.txt", tasks(40));
    let ran = folder.batch("tasks.txt", &["--sample", "4"]).ends(0, &["36 not started"]);
    let ids: Vec<_> = results(&ran.stdout).into_iter().map(|result| result.id).collect();
    assert_eq!(ids, [10.into(), 20.into(), 30.into(), 40.into()]);
    let projection = format!("Projected cost of all 40 tasks: about {:.4}", mock.bill() * 10);
    assert!(ran.stderr.contains(&projection), "{}", ran.stderr);

    assert_eq!(folder.run(&["resume", "last"]).ends(0, &[]).stdout.lines().count(), 36);
    assert_eq!(mock.requests().len(), 40);
    folder.batch("tasks.txt", &["--sample", "1"]).ends(0, &[]);
    folder.batch("tasks.txt", &[]).ends(0, &["40 answered"]);
}

#[test]
fn a_long_spell_of_rate_limits_fails_no_run() {
    let limited = (0..8).fold(Step::say("Done."), |step, _| step.fault(Fault::retry_after(429, 0)));
    let (folder, _) = serving([limited]);
    folder.write("tasks.txt", tasks(3));
    folder.batch("tasks.txt", &[]).ends(0, &["3 answered"]);
}

#[test]
fn a_batch_stops_when_every_run_fails_and_a_resume_tries_them_again() {
    let (folder, _) = serving([Step::say("Done.").fault(Fault::status(401))]);
    folder.write("tasks.txt", tasks(30));
    folder.batch("tasks.txt", &["--jobs", "1"]).ends(1, &["API key", "25 failed · 5 not started"]);
    folder.run(&["resume", "last"]).ends(1, &["25 answered · 5 failed"]);
}
