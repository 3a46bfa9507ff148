//! `dizgin runs`.

use dizgin::{RunId, RunInfo};

use crate::agents::{folder, has_all, note_and_answer};

#[test]
fn the_list_is_filtered_by_status_agent_and_date_and_totals_what_passes() {
    let folder = folder(&note_and_answer());
    let run = |agent, flags: &[&str]| {
        folder.outcome(&[&["run", agent, "Note milk.", "--script", "script.json"], flags].concat())
    };
    let waiting = run("agent.toml", &[]);
    let answered = run("agent.toml", &["--allow", "note"]);
    let boss = run("boss.toml", &[]);
    let listed = |flags: &[&str]| -> Vec<RunId> {
        let list = folder.run(&[&["runs", "--json"], flags].concat()).json();
        let list: Vec<RunInfo> = serde_json::from_value(list).expect("a list");
        list.into_iter().map(|info| info.run).collect()
    };

    let all = [boss.run, answered.run, waiting.run];
    assert_eq!(listed(&["--since", "2020-01-31", "--until", "2999-01-31"]), all);
    assert_eq!(listed(&["--status", "waiting"]), all[2..]);
    assert_eq!(listed(&["--agent", "noter"]), all[1..]);
    assert_eq!(listed(&["--until", "2020-01-31"]), []);
    assert_eq!(listed(&["--since", "2999-01-31"]), []);
    let total = format!("2 runs (the latest 1 shown), {:.4}", waiting.usd + answered.usd);
    has_all(&folder.run(&["runs", "--agent", "noter", "--limit", "1"]).stdout, &[&total]);
    folder.run(&["runs", "--status", "asleep"]).ends(2, &["`waiting`", "`crashed`"]);
}
