//! A scenario leaves the user's files, services and store alone.

use dizgin::testing::{Mock, Script};

use crate::support::Folder;
use crate::{MODEL, note_taker, test, tool};

/// A script that makes this call and ends, with a yes for it.
fn calling(tool: &str, input: &str) -> String {
    format!(
        "script.steps = [{{ calls = [{{ tool = '{tool}', input = {{ {input} }} }}] }}, 'Done.']\ndecisions.{tool} = 'yes'\n"
    )
}

#[test]
fn an_approved_write_with_no_result_is_not_run_and_fails_with_the_remedy() {
    let folder = note_taker();
    test(&folder, &format!("{}expect.steps = 2", calling("note", "")))
        .prints(1, &["step 1, call 1", r#"real = ["note"]"#]);
    assert_eq!(folder.read("notes.txt"), None);
}

#[test]
fn a_real_command_runs_in_a_copy_of_its_folder_which_has_no_secrets() {
    let folder = Folder::new()
        .with(
            "agent/agent.toml",
            format!("{MODEL}[[tools]]\nname = 'note'\ncommand = ['sh', '../note.sh']"),
        )
        .with("note.sh", "cat >> notes.txt; cat .env; echo Kept.")
        .with("agent/notes.txt", "Old.\n")
        .with("agent/.env", "TOKEN=secret");
    let scenario = format!(
        "agent = 'agent/agent.toml'\ntask = 'Go.'\nreal = 'note'\n{}
        expect.files.'notes.txt' = \"Old.\\n{{}}\\n\"
        expect.called = {{ tool = 'note', result.lacks = 'secret' }}",
        calling("note", "")
    );
    folder.write("a.test.toml", scenario);
    folder.run(&["test"]).prints(0, &[]);
    assert_eq!(folder.read("agent/notes.txt").unwrap(), "Old.\n");
}

#[test]
#[cfg(unix)]
fn a_save_goes_to_the_copy_wherever_its_path_leads() {
    let folder = Folder::new().with("out/old.md", "Old.");
    std::os::unix::fs::symlink("out/old.md", folder.path("link.md")).unwrap();
    std::os::unix::fs::symlink(folder.path("out/new.md"), folder.path("dangling.md")).unwrap();
    let absolute = folder.path("out/old.md").display().to_string();
    for path in ["out/old.md", "../work/out/old.md", &absolute, "link.md", "dangling.md"] {
        folder.write(
            "agent.toml",
            format!("{MODEL}[files]\nroot = '.'\n[[tools]]\nname = 'save'\nsave = '{path}'"),
        );
        test(
            &folder,
            &format!("{}expect.files.'{path}' = 'New.'", calling("save", "text = 'New.'")),
        )
        .prints(0, &[]);
        assert_eq!(
            (folder.read("out/old.md"), folder.read("out/new.md")),
            (Some("Old.".into()), None)
        );
    }
}

#[test]
fn file_tools_write_in_the_copy_under_the_same_protection_also_for_a_sub_agent() {
    let folder = Folder::new()
        .with("agent.toml", format!("{MODEL}[[tools]]\nname = 'helper'\nagent = 'helper.toml'"))
        .with("helper.toml", format!("{MODEL}[files]\nroot = '.'\nwrite = true"));
    let scenario = "
        script.steps = [{ calls = [{ tool = 'helper', input.task = 'Write.' }] }, 'Done.']
        script.agents.helper.steps = [{ calls = [
          { tool = 'write_file', input = { path = 'new.txt', text = 'New.' } },
          { tool = 'read_file', input.path = 'new.txt' },
          { tool = 'write_file', input = { path = 'agent.toml', text = '' } },
        ] }, 'Written.']
        decisions.write_file = 'yes'
        expect.calls = [{ tool = 'helper', calls = [
          'write_file',
          { tool = 'read_file', result.contains = 'New.' },
          { tool = 'write_file', outcome = 'error', result.contains = 'protected' },
        ] }]";
    test(&folder, scenario).prints(0, &[]);
    assert_eq!(folder.read("new.txt"), None);
    test(&folder, &scenario.replace("'write_file',\n", "'read_file',\n"))
        .prints(1, &["step 1, call 1, in helper: step 1, call 1"]);

    let whole_helper_canned = "
        script.steps = [{ calls = [{ tool = 'helper', input.task = 'Write.' }] }, 'Done.']
        results = [{ tool = 'helper', text = 'I did.' }]
        expect.calls = [{ tool = 'helper', result = 'I did.' }]";
    test(&folder, whole_helper_canned).prints(0, &[]);
}

#[test]
fn an_http_write_is_sent_only_if_it_is_real_and_the_model_never() {
    let service = Mock::new(Script::default());
    let folder = Folder::new().serving(&service);
    let http =
        format!("http = {{ method = 'POST', url = '{}/v1/chat/completions' }}", folder.url());
    folder.write("agent.toml", format!("{MODEL}[[tools]]\nname = 'post'\n{http}"));
    let scenario = format!("{}expect.steps = 2", calling("post", ""));
    test(&folder, &scenario).prints(1, &[]);
    assert_eq!(service.requests().len(), 0);
    test(&folder, &format!("real = ['post']\n{scenario}")).prints(0, &[]);
    assert_eq!(service.requests().len(), 1);
}

#[test]
fn canned_tools_need_no_program_variable_sandbox_display_or_server() {
    let agent = format!(
        "{MODEL}
        [shell]\nroot = 'missing'
        [computer]\ndisplay = 'no display'
        [[mcp]]\nname = 'git'\ncommand = ['no-such-server']\nread = ['status']
        [[tools]]\nname = 'deploy'\ncommand = ['no-such-program']\nenv = ['UNSET']
        [[tools]]\nname = 'look'\ncommand = ['no-such-program']\neffect = 'read'
        [[tools]]\nname = 'post'\nhttp = {{ method = 'POST', url = '${{UNSET}}/x' }}"
    );
    let folder = Folder::new().with("agent.toml", agent);
    let scenario = "
        mcp.git = [{ name = 'git_status' }, { name = 'git_commit' }]
        script.steps = [{ calls = [
          { tool = 'git_status' }, { tool = 'git_commit' }, { tool = 'deploy' }, { tool = 'post' },
          { tool = 'shell', input.command = 'ls' },
        ] }, 'Done.']
        decisions = { git_commit = 'no', deploy = 'yes', post = 'yes', shell = 'yes' }
        results = [{ tool = 'git_status' }, { tool = 'deploy' }, { tool = 'post' }, { tool = 'shell' }]
        expect.calls = ['git_status', { tool = 'git_commit', outcome = 'denied' }, 'deploy', 'post', 'shell']
    ";
    test(&folder, scenario).prints(0, &[]);
    test(&folder, &scenario.replacen("{ tool = 'deploy' }", "{ tool = 'look' }", 1))
        .prints(1, &["cannot run here", "no-such-program"]);
}

#[test]
fn a_waiting_scenario_notifies_nobody() {
    let agent = format!("on_wait = ['touch', 'notified']\n{MODEL}{}", tool("note", "cat", ""));
    let folder = Folder::new().with("agent.toml", agent);
    test(&folder, "script.steps = [{ calls = [{ tool = 'note' }] }]\nexpect.status = 'waiting'")
        .prints(0, &[]);
    assert_eq!(folder.read("notified"), None);
}

#[test]
fn a_folder_that_is_too_large_to_copy_is_refused() {
    let folder = note_taker();
    std::fs::File::create(folder.path("huge")).unwrap().set_len(1 << 30).unwrap();
    test(&folder, &format!("real = 'note'\n{}expect.steps = 2", calling("note", "")))
        .prints(1, &["over the limit of 256 MiB"]);
}
