#!/usr/bin/env python3
"""Compiles every ```cpp block in README.md and docs/, with $CXX.

A block that starts with #include, or has a main, is a whole file. Any other is the body of a
function, with Headroom, the common standard headers and `namespace hr` in scope.
"""

import json
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
BLOCK = re.compile(r"^[ \t]*```(?:cpp|c\+\+)\b.*\n((?s:.*?))(?:^[ \t]*```|\Z)", re.MULTILINE)
HEADERS = (
    "algorithm array chrono cmath cstdint cstdio iostream numeric span string thread tuple vector "
    "headroom/headroom.hpp"
)
PRELUDE = "".join(f"#include <{name}>\n" for name in HEADERS.split()) + "namespace hr = headroom;\n"


class Block(NamedTuple):
    page: Path
    line: int
    code: str

    def is_whole_file(self) -> bool:
        return bool(re.search(r"\A\s*#\s*include|\bint\s+main\s*\(", self.code))

    def source(self) -> str:
        """The code, marked so that the compiler's messages point into the page."""
        return f"#line {self.line} {json.dumps(str(self.page))}\n{self.code}"


def blocks() -> Iterator[Block]:
    for page in sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/**/*.md")]):
        text = page.read_text(encoding="utf-8")
        for match in BLOCK.finditer(text):
            line = text.count("\n", 0, match.start(1)) + 1
            yield Block(page.relative_to(ROOT), line, match[1])


def compiles(source: str) -> bool:
    compiler = shlex.split(os.environ.get("CXX", "c++"))
    command = [*compiler, "-std=c++20", "-fsyntax-only", "-Iinclude", "-xc++", "-"]
    return subprocess.run(command, input=source.encode(), cwd=ROOT, check=False).returncode == 0


def main() -> int:
    found = list(blocks())
    # The function bodies share one file, so the headers are parsed once.
    bodies = "".join(
        f"auto block_{number}() {{\n{block.source()}}}\n"
        for number, block in enumerate(found)
        if not block.is_whole_file()
    )
    sources = [PRELUDE + bodies, *(block.source() for block in found if block.is_whole_file())]
    failures = sum(not compiles(source) for source in sources)
    print(f"{len(found)} C++ blocks: {'some do not' if failures else 'all'} compile")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
