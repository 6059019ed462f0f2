"""The compiler's message for each common mistake names the fix. One run of it serves them all."""

import os
import re
import subprocess
from pathlib import Path

import pytest

SOURCE = Path(__file__).with_name("mistakes.cpp.in")
INCLUDE = SOURCE.parents[2] / "include"
MISTAKES = [
    pytest.param(number, words, id=code.strip())
    for number, line in enumerate(SOURCE.read_text().splitlines(), 1)
    for code, marker, words in [line.partition("// says: ")]
    if marker
]


@pytest.fixture(scope="module")
def errors():
    """Each error, with the notes after it and the trail of templates that g++ puts before it."""
    compiler = os.environ.get("CXX", "c++")
    version = subprocess.run([compiler, "--version"], capture_output=True, text=True, check=True)
    flags = ["-ferror-limit=0", "-fshow-overloads=all"] if "clang" in version.stdout else []
    command = [compiler, "-std=c++20", "-fsyntax-only", "-w", *flags, f"-I{INCLUDE}"]
    output = subprocess.run(
        [*command, "-xc++", SOURCE],
        capture_output=True,
        text=True,
        check=False,
        env=os.environ | {"LC_ALL": "C"},
    ).stderr
    found = [""]
    for line in output.splitlines(keepends=True):
        if re.search(r": (error:|In instantiation of)", line) and ": error:" in found[-1]:
            found.append("")
        # Compilers quote the source, and with it the very words that are looked for.
        found[-1] += re.sub("// says: .*", "", line)
    return found


@pytest.mark.parametrize(("line", "words"), MISTAKES)
def test_the_message_names_the_fix(errors, line, words):
    own = "".join(error for error in errors if f"{SOURCE.name}:{line}:" in error)
    assert ": error:" in own, "it compiles"
    assert words in own
