#!/usr/bin/env python3
"""Fails if a crate that users may link, on any platform, has no permissive licence."""

import re
import subprocess
import sys

PERMISSIVE = {
    "0BSD",
    "Apache-2.0",
    "BSD-2-Clause",
    "BSD-3-Clause",
    "CC0-1.0",
    "CDLA-Permissive-2.0",
    "ISC",
    "MIT",
    "Unicode-3.0",
    "Unlicense",
    "Zlib",
}
LIST_CRATES = (
    "cargo tree --locked --package stream-dsl --all-features --target all"
    " --edges normal --prefix none --no-dedupe --format {p}|{l}"
)


def is_permissive(expression: str) -> bool:
    """Binds OR tighter than AND, which can only err towards refusing."""
    duties = re.sub(r"[()]", "", expression).split(" AND ")
    return all(PERMISSIVE.intersection(re.split(" OR | ?/ ?", duty)) for duty in duties)


def main() -> None:
    listing = subprocess.check_output(LIST_CRATES.split(), text=True)
    crates = dict(line.rsplit("|", 1) for line in listing.splitlines())
    refused = [
        f"error: {crate} has the licence `{licence}`, which is not known as permissive"
        for crate, licence in crates.items()
        if not is_permissive(licence)
    ]
    if refused:
        sys.exit("\n".join(refused))
    print(f"{len(crates)} crates, all under permissive licences")


if __name__ == "__main__":
    main()
