#!/usr/bin/env python3
"""Fails if modules import each other in a circle, or if an import goes up the layers.

A name counts for the module that defines it, through any re-exports. `mod x;` and
`pub use` alone are no dependency.
"""

import os
import sys
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePath

from rust_modules import Module, Segments, read_crate, resolve


@dataclass(frozen=True)
class Rules:
    # From the top. A module may use those of its own layer, and those below.
    layers: list[list[str]]
    # The only modules that may name a crate, or the crates that it is split into.
    only_in: dict[str, list[str]]
    # What a module may not name.
    never_in: dict[str, list[str]]


OUTSIDE_WORLD = [
    "std::thread",
    "std::net",
    "std::fs",
    "Instant::now",
    "SystemTime::now",
]
RULES = {
    "stream-runtime": Rules(
        layers=[
            ["handle", "harness", "simulation"],
            ["supervisor", "stepper"],
            ["cluster"],
            ["control"],
            ["worker"],
            ["task"],
            ["start", "late", "closed_output"],
            ["checkpoint"],
            ["report"],
            ["metrics"],
            ["layout"],
            ["environment", "least", "threads"],
            ["error"],
        ],
        only_in={"timely": ["worker", "cluster", "supervisor"]},
        never_in={"control": OUTSIDE_WORLD, "task": OUTSIDE_WORLD},
    ),
}
FILES_SHOWN = 4


@dataclass(frozen=True)
class Use:
    place: str
    user: Segments
    used: Segments
    is_external: bool


def uses(crate: Module) -> Iterator[Use]:
    for module in crate.walk():
        for mention in module.mentions:
            place, found = (
                f"{module.file}:{mention.line}",
                resolve(module, mention.path),
            )
            if not isinstance(found, Module):
                yield Use(place, module.owner(), found, is_external=True)
            elif not mention.is_reexport:
                yield Use(place, module.owner(), found.owner(), is_external=False)


def circles(crate: Module) -> Iterator[str]:
    """Among siblings, where their parent's own code stands as one more of them."""
    places: dict[tuple[Segments, Segments], list[str]] = defaultdict(list)
    graphs: dict[Segments, dict[Segments, set[Segments]]] = defaultdict(dict)
    for use in uses(crate):
        if use.is_external or use.user == use.used:
            continue
        shared = len(os.path.commonprefix([use.user, use.used]))
        user, used = use.user[: shared + 1], use.used[: shared + 1]
        graphs[use.user[:shared]].setdefault(user, set()).add(used)
        places[user, used].append(use.place)
    for _, graph in sorted(graphs.items()):
        reach = {node: reachable(graph, node) for node in graph}
        groups = {
            tuple(
                sorted(other for other in reach[node] if node in reach.get(other, ()))
            )
            for node in graph
            if node in reach[node]
        }
        for group in sorted(groups):
            names = ", ".join(map(named, group))
            lines = [f"{crate.file.parent}: a circle of {names}"]
            for user in group:
                for used in sorted(graph[user].intersection(group)):
                    where = some_of(places[user, used])
                    lines.append(f"  {named(user)} uses {named(used)}: {where}")
            yield "\n".join(lines)


def reachable(graph: dict[Segments, set[Segments]], start: Segments) -> set[Segments]:
    found, waiting = set[Segments](), [start]
    while waiting:
        new = graph.get(waiting.pop(), set()) - found
        found |= new
        waiting += new
    return found


def named(module: Segments) -> str:
    return f"`{'::'.join(module) or 'crate'}`"


def some_of(places: list[str]) -> str:
    """The first line in each of the first few files."""
    firsts: dict[str, str] = {}
    for place in places:
        firsts.setdefault(place.rpartition(":")[0], place)
    shown, rest = list(firsts.values())[:FILES_SHOWN], len(firsts) - FILES_SHOWN
    return ", ".join(shown) + (f", and {rest} more" if rest > 0 else "")


def breaches(crate: Module, rules: Rules) -> Iterator[str]:
    depth = {name: index for index, names in enumerate(rules.layers) for name in names}
    for name, module in crate.children.items():
        if name not in depth:
            yield f"{module.file}: `{name}` is in no layer; add it in .ci/layers.py"
    places: dict[str, list[str]] = defaultdict(list)
    for use in uses(crate):
        user, used = use.user[0] if use.user else "crate", "::".join(use.used)
        if use.is_external:
            for name in forbidden(rules, user, used):
                places[f"`{user}` may not name {name}"].append(use.place)
        elif use.used and depth.get(use.used[0], len(depth)) < depth.get(user, 0):
            places[f"`{user}` uses `{use.used[0]}`, a higher layer"].append(use.place)
    for breach, where in places.items():
        yield f"{breach}: {some_of(where)}"


def forbidden(rules: Rules, user: str, path: str) -> Iterator[str]:
    for name, allowed in rules.only_in.items():
        if user not in allowed and f"{path}::".startswith((f"{name}::", f"{name}_")):
            yield name
    yield from (
        name for name in rules.never_in.get(user, []) if f"::{name}::" in f"::{path}::"
    )


def faults(crate: Module, rules: Rules | None) -> list[str]:
    return [*circles(crate), *(breaches(crate, rules) if rules else [])]


TEST_RULES = Rules([["a"], ["b", "c"]], {"timely": ["a"]}, {"b": OUTSIDE_WORLD})
TEST_CRATE = {
    "lib": "mod a; mod b; mod c; pub use a::A; pub use b::*;",
    "a": "use crate::b::B; pub struct A;",
    "b": "pub struct B;",
    "c": "pub struct C;",
}
# The files that differ from the test crate's, and a part of each error.
SELF_TESTS: list[tuple[dict[str, str], list[str]]] = [
    ({}, []),
    ({"c": "\nuse crate::{A as Renamed};"}, ["`c` uses `a`, a higher layer: c.rs:2"]),
    ({"c": "fn f() { super::a::A::new(); }"}, ["`c` uses `a`"]),
    (
        {"b": "use crate::c::C; pub struct B;", "c": "use crate::B; pub struct C;"},
        ["a circle of `b`, `c`\n  `b` uses `c`: b.rs:1\n  `c` uses `b`: c.rs:1"],
    ),
    (
        {
            "c": "mod x; mod y; mod z;",
            "c/x": "use super::y::Y; struct X;",
            "c/y": "use crate::c::z::{self, Z}; struct Y;",
            "c/z": "struct Z(super::x::X);",
        },
        ["a circle of `c::x`, `c::y`, `c::z`"],
    ),
    ({"c": "mod x; pub use x::X; struct C;", "c/x": "struct X(super::C);"}, []),
    (
        {"c": "mod x; pub use x::X; struct C(X);", "c/x": "struct X(super::C);"},
        ["a circle of `c`, `c::x`"],
    ),
    (
        {"c": "mod x; pub use x::x; fn f() { x() }", "c/x": "fn x() { super::f() }"},
        ["a circle of `c`, `c::x`"],
    ),
    ({"c": '// crate::A\n/* /* */ crate::A */ f(\'"\', r#"" crate::A"#);'}, []),
    ({"c": "fn f<'a>(_: &'a crate::A, _: &'a str) {}"}, ["`c` uses `a`"]),
    ({"c": "#[cfg(test)] mod tests { use crate::A; }"}, []),
    ({"lib": "mod d;", "d": ""}, ["`d` is in no layer"]),
    ({"a": "use timely::Worker;", "c": "use std::fs;"}, []),
    ({"c": "pub use timely::Worker;"}, ["`c` may not name timely"]),
    ({"b": "use std::{io, thread::sleep};"}, ["`b` may not name std::thread"]),
    ({"b": "use std::time::Instant as T; fn f() { T::now(); }"}, ["Instant::now"]),
]


def test_self() -> None:
    """A check that has gone blind would pass for ever, so this comes first."""
    for changes, expected in SELF_TESTS:
        sources = TEST_CRATE | changes
        files = {PurePath(f"{name}.rs"): source for name, source in sources.items()}
        found = faults(read_crate(PurePath("lib.rs"), files.get), TEST_RULES)
        if len(found) != len(expected) or not all(
            map(str.__contains__, found, expected)
        ):
            sys.exit(f"error: the self-test {changes} gave {found}, not {expected}")


def read(file: PurePath) -> str | None:
    return Path(file).read_text(encoding="utf-8") if Path(file).is_file() else None


def main() -> None:
    test_self()
    os.chdir(Path(__file__).resolve().parent.parent)
    members = tomllib.loads(Path("Cargo.toml").read_text())["workspace"]["members"]
    roots = {member: Path(member, "src/lib.rs") for member in [".", *members]}
    crates = {
        name: read_crate(root, read) for name, root in roots.items() if root.exists()
    }
    errors = [f"{name} has rules, but is no crate" for name in RULES.keys() - crates]
    for name, crate in crates.items():
        errors += faults(crate, RULES.get(name))
    if errors:
        sys.exit("\n".join(f"error: {error}" for error in errors))
    print(f"{len(crates)} crates, with no circle and no import that goes up")


if __name__ == "__main__":
    main()
