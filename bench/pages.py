"""Times the opening of a 5,000-step run and of a list of 100,000 runs.

    cargo build --release && python3 bench/pages.py target/release/dizgin

It needs Chromium and chromedriver, and fails if the median of any view is over a second.
"""

import json
import os
import re
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

STEPS = 5_000
RUNS = 100_000
RESULT_BYTES = 2_000
REPEATS = 7
LIMIT_SECONDS = 1.0

AGENT = f"""
[model]
name = "claude-opus-5-5"
[limits]
max_steps = {STEPS}
max_usd = 1000
[[tools]]
name = "page"
description = "Returns a page."
table = "pages.csv"
key = "number"
[[tools]]
name = "save"
description = "Saves a note."
save = "note.md"
"""

# A timer that is set in an animation frame fires once that frame has been drawn.
AFTER_PAINT = """
const done = arguments[0];
requestAnimationFrame(() => setTimeout(() => done([performance.now(), document.body.textContent])));
"""
LOOPBACK = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Dizgin:
    """The command, in a folder and on a store of its own, with none of this machine's keys."""

    def __init__(self, binary: Path, folder: Path) -> None:
        self.folder = folder
        self.store = folder / "store.db"
        self.command = [str(binary), "--store", str(self.store)]

    def run(self, *args: str, status: int = 0) -> str:
        command = [*self.command, *args]
        ran = subprocess.run(
            command, cwd=self.folder, env={}, capture_output=True, text=True, check=False
        )
        if ran.returncode != status:
            sys.exit(f"dizgin {' '.join(args)} failed:\n{ran.stderr[-2000:]}")
        return ran.stdout

    def play(self, script: dict[str, object], status: int) -> str:
        (self.folder / "script.json").write_text(json.dumps(script))
        args = ["run", "agent.toml", "Read the pages.", "--script", "script.json", "--json"]
        return str(json.loads(self.run(*args, status=status))["run"])


def fill(dizgin: Dizgin) -> str:
    """Makes the store, and returns the long run's id."""
    words = ("the quick brown fox " * RESULT_BYTES)[:RESULT_BYTES]
    rows = "".join(f"p{number},{words}\n" for number in range(STEPS))
    (dizgin.folder / "pages.csv").write_text(f"number,text\n{rows}")
    (dizgin.folder / "agent.toml").write_text(AGENT)

    short = dizgin.play({"steps": ["Done."]}, status=0)
    # The list reads only this table, so copies of one real row stand in for the other runs.
    with closing(sqlite3.connect(dizgin.store)) as store, store:
        columns = [name for _, name, *_ in store.execute("PRAGMA table_info(runs)")]
        copied = ", ".join(name for name in columns if name not in ("row", "id"))
        store.executemany(
            f"INSERT INTO runs (id, {copied}) SELECT ?, {copied} FROM runs WHERE id = ?",
            ((f"copy{number}", short) for number in range(RUNS - 3)),
        )
    dizgin.play({"steps": [{"calls": [{"tool": "save", "input": {"text": "A note."}}]}]}, status=4)
    reads = [
        {"say": "I'll read on.", "calls": [{"tool": "page", "input": {"number": f"p{number}"}}]}
        for number in range(STEPS - 1)
    ]
    return dizgin.play({"steps": [*reads, "Done."], "summaries": ["Read."] * STEPS}, status=0)


@contextmanager
def started(command: list[str], pattern: str, env: dict[str, str] | None) -> Iterator[str]:
    """Runs a server, and gives what the pattern first finds in its output."""
    with subprocess.Popen(
        command, env=env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as server:
        try:
            yield next(it[1] for line in server.stdout or () if (it := re.search(pattern, line)))
        finally:
            server.terminate()


def webdriver(url: str, body: object, method: str = "POST") -> Any:
    request = urllib.request.Request(url, json.dumps(body).encode(), method=method)
    with LOOPBACK.open(request) as response:
        return json.load(response)["value"]


@contextmanager
def chromium() -> Iterator[str]:
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", "--window-size=1280,900"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    wishes = {"capabilities": {"alwaysMatch": {"goog:chromeOptions": {"args": flags}}}}
    with started(["chromedriver", "--port=0"], r"successfully on port (\d+)", None) as port:
        sessions = f"http://127.0.0.1:{port}/session"
        session = f"{sessions}/{webdriver(sessions, wishes)['sessionId']}"
        try:
            yield session
        finally:
            webdriver(session, {}, "DELETE")


def report(name: str, expected: str, measure: Callable[[], tuple[float, str]]) -> float:
    """Prints a row of the table, and returns the median in seconds."""
    times = []
    for _ in range(REPEATS):
        seconds, text = measure()
        if expected not in text:
            sys.exit(f"{name}: `{expected}` is missing")
        times.append(seconds)
    median = statistics.median(times)
    print(f"| {name} | {median * 1000:.0f} ms | {max(times) * 1000:.0f} ms |", flush=True)
    return median


def measure_all(dizgin: Dizgin, session: str, address: str, run: str) -> bool:
    def opening(url: str) -> Callable[[], tuple[float, str]]:
        def measure() -> tuple[float, str]:
            webdriver(f"{session}/url", {"url": "about:blank"})
            webdriver(f"{session}/url", {"url": url})
            script = {"script": AFTER_PAINT, "args": []}
            milliseconds, text = webdriver(f"{session}/execute/async", script)
            return milliseconds / 1000, text

        return measure

    def running(*args: str) -> Callable[[], tuple[float, str]]:
        def measure() -> tuple[float, str]:
            began = time.perf_counter()
            text = dizgin.run(*args)
            return time.perf_counter() - began, text

        return measure

    file = dizgin.folder / "run.html"
    file.write_text(dizgin.run("show", run, "--html"))
    megabytes, last_step = file.stat().st_size / 1e6, f"Step {STEPS}"
    views = [
        ("Page of the run", last_step, opening(address.replace("/?", f"/runs/{run}?"))),
        ("Page of the list", f"{RUNS:,} runs", opening(address)),
        ("Inbox", "A note.", opening(address.replace("/?", "/inbox?"))),
        (f"Its HTML file ({megabytes:.0f} MB), opened", last_step, opening(file.as_uri())),
        ("`show --html`", last_step, running("show", run, "--html")),
        ("`show`", last_step, running("show", run)),
        ("`runs`, all of them", f"{RUNS} runs", running("runs")),
    ]
    print("| View | Median | Slowest |\n|---|---|---|")
    return max(report(*view) for view in views) < LIMIT_SECONDS


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        dizgin = Dizgin(Path(sys.argv[1]).resolve(), Path(folder))
        run = fill(dizgin)
        serve = [*dizgin.command, "serve", "--port", "0"]
        with started(serve, r"(http://\S+)", {}) as address, chromium() as session:
            if not measure_all(dizgin, session, address, run):
                sys.exit("A view took over a second.")


if __name__ == "__main__":
    main()
