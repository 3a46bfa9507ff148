//! `dizgin chat` on a terminal.

use dizgin::testing::{Fault, Mock, Script, Step};
use serde_json::{Value, json};

use crate::pty::{Terminal, assert_has, plain};
use crate::support::Folder;

const CTRL_C: &str = "\u{3}";
const CTRL_D: &str = "\u{4}";
const UP: &str = "\u{1b}[A";
const LEFT: &str = "\u{1b}[D";

/// The example's agent on a model over HTTP, which refuses a history that the real API would.
fn serving(steps: impl IntoIterator<Item = Step>) -> (Folder, Mock) {
    let mock = Mock::new(Script::new(steps));
    (Folder::example("patch-notes").serving(&mock), mock)
}

fn chat(folder: &Folder, args: &[&str]) -> Terminal {
    let mut terminal = Terminal::open(folder, &[&["chat"], args].concat());
    terminal.prompt();
    terminal
}

fn save(text: &str) -> Step {
    Step::call("save_summary", json!({"text": text}))
}

/// The user's words in the last request.
fn heard(mock: &Mock) -> Vec<String> {
    let request = mock.requests().last().expect("a request").json();
    let messages = request["messages"].as_array().expect("messages");
    let users = messages.iter().filter(|message| message["role"] == "user");
    let blocks = users.flat_map(|message| message["content"].as_array().expect("blocks"));
    blocks.filter_map(|block: &Value| Some(block["text"].as_str()?.into())).collect()
}

#[test]
fn a_chat_is_one_run_with_drawn_markdown_and_the_running_cost() {
    let (folder, mock) = serving([Step::say("# Ahri\n- Q deals **45**"), Step::say("Yes.")]);
    let mut chat = chat(&folder, &["agent.toml"]);
    let first = chat.says("Ahri?");
    assert_has(&first, &["\nAhri\n• Q deals 45\n", &format!("{:.4} this turn", mock.bill())]);
    assert_has(&chat.says("Sure?"), &["Yes.", &format!("· {:.4} of $0.50", mock.bill())]);
    let screen = plain(&chat.presses(CTRL_D).ends(0));

    let outcome = folder.outcome(&["resume", "last"]);
    assert_eq!((outcome.steps, outcome.usd), (2, mock.bill()));
    assert_has(&screen, &[&format!("dizgin chat --resume {}", outcome.run)]);
    assert_eq!(screen.matches("Yes.").count(), 1);
}

#[test]
fn without_colours_the_markers_stay() {
    let (folder, _) = serving([Step::say("Q deals **45**")]);
    let mut command = folder.command(&["chat", "agent.toml"]);
    command.env("NO_COLOR", "1");
    let mut chat = Terminal::of(command);
    chat.prompt();
    assert_has(&chat.says("Ahri?"), &["Q deals **45**"]);
    chat.presses(CTRL_D).ends(0);
}

#[test]
fn ctrl_c_in_mid_stream_stops_the_turn_and_keeps_the_conversation() {
    let endless = Step::say("Once upon a time there was an end.").fault(Fault::Stalled);
    let (folder, mock) = serving([Step::say("Noted."), endless]);
    let mut chat = chat(&folder, &["agent.toml"]);
    chat.says("I play Ahri.");
    chat.presses("Tell a story.\r").sees("Once");
    let stopped = chat.presses(CTRL_C).prompt();
    assert_has(&stopped, &["does not count", "Stopped.", "unconfirmed"]);
    assert!(!stopped.contains("an end"));

    assert_has(&chat.says("A short one."), &["there was an end."]);
    assert_eq!(heard(&mock), ["I play Ahri.", "Tell a story.", "A short one."]);
    chat.presses(CTRL_D).ends(0);
}

#[test]
fn ctrl_c_at_a_question_runs_nothing_and_the_next_line_is_a_message() {
    let (folder, mock) = serving([save("draft"), Step::say("As you wish.")]);
    let mut chat = chat(&folder, &["agent.toml"]);
    assert_has(&chat.presses("Save.\r").answers(CTRL_C).prompt(), &["not run: save_summary"]);
    assert_has(&chat.says("y"), &["As you wish."]);
    assert_eq!(heard(&mock), ["Save.", "y"]);
    chat.presses(CTRL_D).ends(0);
    assert_eq!(folder.read("summary.md"), None);
}

#[test]
fn calls_are_decided_in_place_and_a_denial_is_named_once() {
    let (folder, _) = serving([save("one"), Step::say("Saved!"), save("two"), Step::say("Saved.")]);
    let mut chat = chat(&folder, &["agent.toml"]);
    assert_has(&chat.presses("Save.\r").answers("n\n").prompt(), &["denied: save_summary"]);
    assert_eq!(folder.read("summary.md"), None);
    chat.presses("Again.\r").answers(CTRL_C).prompt();
    let second = chat.presses("/continue\r").answers("y\n").prompt();
    assert!(second.contains("✓ save_summary") && !second.contains("denied"), "{second}");
    assert_eq!(folder.read("summary.md").as_deref(), Some("two"));
    chat.presses("/quit\r").ends(0);
}

#[test]
fn a_yes_that_is_typed_before_the_question_does_not_answer_it() {
    let hold = Step::call("hold", json!({}));
    let (folder, _) = serving([hold, save("unseen"), Step::say("Done.")]);
    let tool = "[[tools]]\nname = 'hold'\neffect = 'read'\n\
        command = ['sh', '-c', 'until [ -e go ]; do sleep 0.01; done']";
    folder.write("agent.toml", folder.read("agent.toml").unwrap() + tool);
    let mut chat = chat(&folder, &["agent.toml"]);
    chat.presses("Save.\r").sees("hold");
    chat.presses("y\n");
    folder.write("go", "");
    chat.answers("n\n").prompt();
    chat.presses(CTRL_D).ends(0);
    assert_eq!(folder.read("summary.md"), None);
}

#[test]
fn lines_are_edited_recalled_joined_and_pasted() {
    let (folder, mock) = serving(["1", "2", "3", "4", "5"].map(Step::say));
    let mut chat = chat(&folder, &["agent.toml"]);
    chat.presses("never sent").presses(CTRL_C).prompt();
    chat.says("");
    chat.says(&format!("Işk{LEFT}ı"));
    chat.says(&format!("{UP}?"));
    chat.says("one\\");
    chat.says("two");
    chat.says("\u{1b}[200~three\nfour\u{1b}[201~");
    assert_has(&chat.says("/budgte 2"), &["did you mean `/budget`"]);
    assert_has(&chat.says("/continue"), &["nothing to go on with"]);
    chat.says("/etc/hosts is what?");
    assert_eq!(heard(&mock), ["Işık", "Işık?", "one\ntwo", "three\nfour", "/etc/hosts is what?"]);
    chat.presses(CTRL_D).ends(0);
}

#[test]
fn a_file_goes_with_the_next_message_alone() {
    let (folder, mock) = serving(["1", "2"].map(Step::say));
    folder.write("my games.txt", "Won 3 of 5");
    let mut chat = chat(&folder, &["agent.toml"]);
    assert_has(&chat.says("/attach lost.txt"), &["error", "lost.txt"]);
    for line in ["/attach my games.txt", "Read it.", "Thanks."] {
        chat.says(line);
    }
    assert_eq!(heard(&mock).concat().matches("Won 3 of 5").count(), 1);
    chat.presses(CTRL_D).ends(0);
}

#[test]
fn limits_and_failures_leave_the_chat_usable() {
    let look = Step::call("champion", json!({"name": "Ahri"}));
    let steps = [Step::say("Hello.").fault(Fault::status(401)), look, Step::say("A mage.")];
    let (folder, _) = serving(steps);
    let mut chat = chat(&folder, &["agent.toml", "--max-usd", "0.0001", "--max-steps", "1"]);
    assert_has(&chat.says("Hi."), &["/budget X"]);
    assert_has(&chat.says("/budget lots"), &["error"]);
    chat.says("/budget 2");
    assert_has(&chat.says("/continue"), &["401", "of $2.00"]);
    assert_has(&chat.says("/continue"), &["Hello."]);
    assert_has(&chat.says("Ahri?"), &["1 step", "/continue"]);
    assert_has(&chat.says("Well?"), &["A mage."]);
    chat.presses(CTRL_D).ends(0);
}

#[test]
fn a_chat_is_picked_up_with_its_history_and_its_waiting_call() {
    let (folder, mock) =
        serving([Step::say("Noted."), save("kept"), Step::say("Saved."), Step::say("Yes.")]);
    let mut first = chat(&folder, &["agent.toml"]);
    first.says("I play Lux.");
    first.presses(CTRL_D).ends(0);

    let mut second = Terminal::open(&folder, &["chat", "--resume", "last", "--on-ask", "wait"]);
    assert_has(&second.prompt(), &["> I play Lux.\nNoted.\n"]);
    assert_has(&second.says("Save."), &["dizgin approve"]);
    second.presses(CTRL_D).ends(0);

    let mut third = Terminal::open(&folder, &["chat", "--resume", "last"]);
    assert_has(&third.prompt(), &["A call waits"]);
    third.presses("/continue\r").answers("y\n").prompt();
    third.says(&UP.repeat(3));
    third.presses(CTRL_D).ends(0);
    assert_eq!(heard(&mock), ["I play Lux.", "Save.", "I play Lux."]);
    assert_eq!(folder.read("summary.md").as_deref(), Some("kept"));
}

#[test]
fn a_request_to_terminate_ends_it_and_gives_the_terminal_back() {
    let (folder, _) = serving([Step::say("Once upon a time").fault(Fault::Stalled)]);
    let mut at_prompt = chat(&folder, &["agent.toml"]);
    at_prompt.terminate();
    at_prompt.sees("\u{1b}[?2004l");
    assert!(!at_prompt.ends(130).contains("--resume"));

    let mut in_turn = chat(&folder, &["agent.toml"]);
    in_turn.presses("A story.\r").sees("Once");
    in_turn.terminate();
    assert_has(&in_turn.ends(130), &["dizgin chat --resume"]);
}
