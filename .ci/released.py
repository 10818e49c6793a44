#!/usr/bin/env python3
"""Runs the examples and doc examples of the last release on today's crates, after the changelog's upgrade steps.

    .ci/released.py FOLDER

It makes a package in FOLDER, which must be new. The package has this checkout's dependencies and all features, so that
it reuses what `.ci/run` has built, here or in CARGO_TARGET_DIR.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

CHECKOUT = Path(__file__).resolve().parent.parent
RELEASE = "baeb4f2"
# The release had no tests that ran its examples as programs. This commit wrote them.
RESULTS = "291a460"
# Hidden lines of doc examples import from the inner crates. Users have the same names here.
INNER_IMPORTS = {
    "# use stream_connectors::": "# use stream_dsl::connectors::",
    "# use stream_operators::async_map::": "# use stream_dsl::",
}


@dataclass(frozen=True)
class Step:
    """An upgrade step, by words of CHANGELOG.md, and the edit that it asks for."""

    words: str
    file: str
    old: str
    new: str


STEPS = [
    Step(
        "use `job.drop_late()`",
        "docs/time.md",
        "let report = job.parallelism(1)",
        "let report = job.drop_late().parallelism(1)",
    ),
    Step(
        "`Harness::drop_late()`",
        "docs/testing.md",
        "sum(1))\n}\n\nlet mut harness = Harness::new()",
        "sum(1))\n}\n\nlet mut harness = Harness::new().drop_late()",
    ),
    Step(
        "A `Timestamp` is always written with milliseconds",
        "tests/examples/main.rs",
        ":00:00Z,{})",
        ":00:00.000Z,{})",
    ),
]


def extract(commit: str, folder: Path, *paths: str) -> None:
    archive = subprocess.check_output(["git", "archive", commit, *paths], cwd=CHECKOUT)
    subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)


def upgrade(folder: Path) -> None:
    changelog = " ".join((CHECKOUT / "CHANGELOG.md").read_text().split())
    for step in STEPS:
        if step.words not in changelog:
            sys.exit(f"error: CHANGELOG.md lacks the step: {step.words}")
        text = (folder / step.file).read_text()
        if text.count(step.old) != 1:
            sys.exit(f"error: the release's {step.file} must have once: {step.old}")
        (folder / step.file).write_text(text.replace(step.old, step.new))


def doc_examples(folder: Path) -> Iterator[str]:
    """An item for each page and each doc comment that has code, named for its place."""

    def item(file: Path, line: int = 1) -> str:
        name = re.sub(r"\W", "_", str(file.relative_to(folder)).lower())
        return f"mod {name}_{line} {{}}\n"

    for page in sorted([*folder.glob("*.md"), *folder.glob("docs/**/*.md")]):
        yield f"#[doc = include_str!({json.dumps(str(page))})]\n{item(page)}"
    for file in sorted([*folder.glob("src/**/*.rs"), *folder.glob("*/src/**/*.rs")]):
        text = file.read_text()
        for inner, public in INNER_IMPORTS.items():
            text = text.replace(inner, public)
        for found in re.finditer(r"(^ *//[/!].*\n)+", text, re.MULTILINE):
            if "```" in found[0]:
                comment = re.sub(r"^ *//[/!]", "///", found[0], flags=re.MULTILINE)
                yield comment + item(file, text.count("\n", 0, found.start()) + 1)


def as_toml(value: object) -> str:
    if isinstance(value, dict):
        pairs = (f"{json.dumps(key)} = {as_toml(it)}" for key, it in value.items())
        return f"{{ {', '.join(pairs)} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(as_toml, value))}]"
    return json.dumps(value)


def manifest(released: dict[str, Any]) -> str:
    today = tomllib.loads((CHECKOUT / "Cargo.toml").read_text())

    def resolved(name: str, entry: Any) -> dict[str, Any]:
        if isinstance(entry, str):
            return {"version": entry}
        if entry.get("workspace"):
            shared = resolved(name, today["workspace"]["dependencies"][name])
            features = shared.get("features", []) + entry.get("features", [])
            entry = shared | {"features": features}
        if "path" in entry:
            entry = entry | {"path": str(CHECKOUT / entry["path"])}
        return {key: it for key, it in entry.items() if key != "optional"}

    wanted = {
        name: today["dependencies"][name] for name in ["clap", "rdkafka", "serde"]
    }
    wanted |= today["dev-dependencies"]
    wanted |= today["target"]["cfg(unix)"]["dev-dependencies"]
    wanted["stream-dsl"] = {"path": ".", "features": list(today["features"])}
    tables = {
        "package": {"name": "released", "edition": "2024"},
        "workspace": {},
        "lib": {"path": "doc_examples.rs", "test": False},
        "example": released["example"],
        # Some of the examples ask for the library's features with `cfg`.
        "features": {name: [] for name in released["features"]},
        "dependencies": {name: resolved(name, it) for name, it in wanted.items()},
        "lints": {"rust": {"dead_code": "allow", "unexpected_cfgs": "allow"}},
        "profile": today["profile"],
    }
    return "".join(f"{name} = {as_toml(table)}\n" for name, table in tables.items())


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    folder = Path(sys.argv[1]).resolve()
    folder.mkdir()
    paths = ["Cargo.toml", "README.md", "CONTRIBUTING.md", "docs", "examples"]
    extract(RELEASE, folder, *paths, "src", "stream-*/src/*")
    extract(RESULTS, folder, "tests/examples")
    upgrade(folder)
    # Today's way to build and start an example, with which cargo builds no dependency again.
    shutil.copy(CHECKOUT / "tests/examples/example.rs", folder / "tests/examples")
    shutil.copy(CHECKOUT / "Cargo.lock", folder)
    (folder / "doc_examples.rs").write_text("".join(doc_examples(folder)))
    released = tomllib.loads((folder / "Cargo.toml").read_text())
    (folder / "Cargo.toml").write_text(manifest(released))

    target = os.environ.get("CARGO_TARGET_DIR", CHECKOUT / "target")
    os.environ["CARGO_TARGET_DIR"] = str(Path(target).resolve())
    command = ["cargo", "test", "--all-features", "--no-fail-fast"]
    if subprocess.run(command, cwd=folder, check=False).returncode != 0:
        sys.exit(
            "error: a program of the release has broken; mend the library, "
            "or add an upgrade step to CHANGELOG.md and to STEPS in .ci/released.py"
        )


if __name__ == "__main__":
    main()
