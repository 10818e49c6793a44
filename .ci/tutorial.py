#!/usr/bin/env python3
"""Follows docs/tutorial.md in the current folder, and checks the output that it shows.

The arguments take the place of `--git URL` in `cargo add stream-dsl`.

A block of the page is acted on by its tag:
    sh              is run
    console         is run, and each `$` line must print the lines below it
    console varies  the same, but numbers may differ by half
    rust            becomes src/main.rs
    diff            changes src/main.rs
"""

import contextlib
import os
import re
import shlex
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

PAGE = Path(__file__).resolve().parent.parent / "docs/tutorial.md"
DEADLINE_SECONDS = 900
SEPARATOR = "-- next step --"
NUMBER = re.compile(r"\d+")


@dataclass
class Step:
    command: str
    shown: str | None = None
    numbers_vary: bool = False

    def accepts(self, printed: str) -> bool:
        if self.shown is None:
            return True
        shown, printed = self.shown.strip(), printed.strip()
        if not self.numbers_vary:
            return shown == printed
        if NUMBER.split(shown) != NUMBER.split(printed):
            return False
        pairs = zip(NUMBER.findall(shown), NUMBER.findall(printed))
        return all(abs(int(a) - int(b)) <= int(a) / 2 for a, b in pairs)


def patched(program: str, diff: str) -> str:
    lines = diff.splitlines(keepends=True)
    old = "".join(line[1:] for line in lines if not line.startswith("+"))
    new = "".join(line[1:] for line in lines if not line.startswith("-"))
    if program.count(old) != 1:
        sys.exit(f"error: this change does not fit the tutorial's program:\n{diff}")
    return program.replace(old, new)


def steps_of(page: str) -> list[Step]:
    steps: list[Step] = []
    program = ""
    for tag, text in re.findall(r"^```(.+)\n((?s:.*?))^```$", page, re.MULTILINE):
        if tag == "sh":
            steps.append(Step(text))
        elif tag in ("console", "console varies"):
            for exchange in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
                command, _, shown = exchange.partition("\n")
                steps.append(Step(command, shown, tag == "console varies"))
        elif tag in ("rust,no_run", "diff"):
            program = patched(program, text) if tag == "diff" else text
            steps.append(Step(f"printf %s {shlex.quote(program)} > src/main.rs"))
        else:
            sys.exit(f"error: the tutorial has a block with the unknown tag `{tag}`")
    return steps


def run(steps: list[Step]) -> list[str]:
    """What each step printed, up to the first that failed. All share one shell."""
    script = "".join(f"{step.command}\necho '{SEPARATOR}'\n" for step in steps)
    shell = subprocess.Popen(
        ["bash", "-eo", "pipefail", "-c", script],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )
    try:
        with contextlib.suppress(subprocess.TimeoutExpired):
            shell.communicate(timeout=DEADLINE_SECONDS)
    finally:
        # The page starts a job in the background, which must not outlive a failure.
        with contextlib.suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
    return shell.communicate()[0].split(f"{SEPARATOR}\n")


def main() -> None:
    page = PAGE.read_text().replace("--git URL", shlex.join(sys.argv[1:]))
    steps = steps_of(page)
    *outputs, rest = run(steps)
    for step, printed in zip(steps, outputs):
        if not step.accepts(printed):
            sys.exit(f"error: `{step.command}` printed\n{printed}and not\n{step.shown}")
        if step.shown is not None:
            print(f"$ {step.command}\n{printed}", end="")
    if len(outputs) < len(steps):
        sys.exit(f"error: failed or hung:\n{steps[len(outputs)].command}\n{rest}")


if __name__ == "__main__":
    main()
