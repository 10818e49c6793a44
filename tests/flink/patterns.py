#!/usr/bin/env python3
"""Usage: patterns.py SEED COUNT. Prints random patterns, each with the events to match it against."""

import json
import random
import sys
from typing import Any

Json = dict[str, Any]


def step(rng: random.Random, op: str) -> Json:
    made: Json = {"op": op, "letters": "".join(sorted(rng.sample("abcd", rng.choice([1, 1, 2]))))}
    if op.startswith("not_"):
        return made
    if rng.random() < 0.35:
        made["least"] = rng.randint(1, 3)
        if rng.random() < 0.6:
            made["most"] = max(2, made["least"] + rng.choice([0, 0, 1, 2]))
        if rng.random() < 0.4:
            made["consecutive"] = True
    elif op != "pattern" and rng.random() < 0.15:
        made["optional"] = True
    return made


def steps(rng: random.Random) -> list[Json]:
    made = [step(rng, "pattern")]
    for _ in range(rng.randint(1, 3)):
        # Flink refuses a negative step after an optional one, and has no plain rule for one beside a repetition.
        is_single = not {"least", "optional"} & made[-1].keys()
        if is_single and rng.random() < 0.3:
            made.append(step(rng, rng.choice(["not_next", "not_followed_by"])))
        following = step(rng, rng.choices(["next", "followed_by", "followed_by_any"], [2, 4, 1])[0])
        if made[-1]["op"].startswith("not_"):
            # For an event that fits both steps, Flink's answer depends on whether more steps follow.
            letter = rng.choice([letter for letter in "abcd" if letter not in made[-1]["letters"]])
            following = {"op": rng.choice(["followed_by", "followed_by_any"]), "letters": letter}
        made.append(following)
    if not {"least", "optional"} & made[-1].keys() and rng.random() < 0.2:
        made.append(step(rng, "not_followed_by"))
    return made


def events(rng: random.Random) -> list[list[Any]]:
    made, time = [], 1000
    for _ in range(rng.randint(15, 36)):
        time += rng.choice([1, 1, 2, 3, 7])
        made.append([time, rng.choice([1, 1, 1, 2]), rng.choice("abcd")])
    return sorted(made, key=lambda event: event[0] + rng.randint(0, 8))


def main(seed: str, count: str) -> None:
    for number in range(int(count)):
        rng = random.Random(f"{seed}/{number}")
        case: Json = {"name": f"patterns-{seed}-{number}", "steps": steps(rng), "within": rng.choice([12, 20, 35])}
        if rng.random() < 0.4 and not any("optional" in one for one in case["steps"]):
            case["skip"] = rng.choice(["to_next", "past_match"])
        print(json.dumps({**case, "input": events(rng)}, separators=(",", ":")))


if __name__ == "__main__":
    main(*sys.argv[1:])
