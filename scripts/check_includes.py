#!/usr/bin/env python3
"""Checks who includes whom.

Each folder of src/ may include only those above it in the table in CONTRIBUTING.md. A public
header may include only other public headers and the standard library.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
INCLUDE = re.compile(r'\s*#\s*include\s*([<"][^>"]+[>"])')
PUBLIC_OR_STANDARD = re.compile(r"<headroom/[a-z_0-9/]+\.hpp>|<[a-z_]+>")


def includes(folder: Path) -> Iterator[tuple[str, str]]:
    """Yields ("file:line", the header with its quotes or brackets) for all files in `folder`."""
    for file in sorted(folder.rglob("*.[chi]*")):
        for number, line in enumerate(file.read_text(encoding="utf-8").splitlines(), 1):
            if match := INCLUDE.match(line):
                yield f"{file.relative_to(ROOT)}:{number}", match[1]


def source_faults() -> Iterator[str]:
    table = (ROOT / "CONTRIBUTING.md").read_text(encoding="utf-8")
    order = re.findall(r"^\| `src/(\w+)/` ", table, re.MULTILINE)
    for folder in sorted(path for path in (ROOT / "src").iterdir() if path.is_dir()):
        if folder.name not in order:
            yield f"src/{folder.name}/: not in the table of folders in CONTRIBUTING.md"
            continue
        below = order[order.index(folder.name) + 1 :]
        for place, header in includes(folder):
            parts = header[1:-1].split("/")
            if ".." in parts or parts[0] == ".":
                yield f"{place}: name {header} by its path from src/"
            elif parts[0] in below and len(parts) > 1:
                yield f"{place}: {folder.name}/ includes {header}, which comes after it"


def public_faults() -> Iterator[str]:
    for place, header in includes(ROOT / "include"):
        if not PUBLIC_OR_STANDARD.fullmatch(header):
            yield f"{place}: a public header includes {header}"


if __name__ == "__main__":
    sys.exit("\n".join([*source_faults(), *public_faults()]) or 0)
