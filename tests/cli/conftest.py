"""Runs the program that HEADROOM_TOOL names, on the CPU unless a test says otherwise."""

import json
import os
import subprocess

import numpy as np
import pytest


def refuse_constant(name):
    raise AssertionError(f"{name} is not JSON")


class Tool:
    def __init__(self, folder):
        self.folder = folder
        self.path = os.path.abspath(os.environ["HEADROOM_TOOL"])
        self.environment = {**os.environ, "HEADROOM_DEVICE": "cpu"}

    def run(self, *arguments, **options):
        options = {"stdout": subprocess.PIPE, "encoding": "utf-8", **options}
        return subprocess.run(
            [self.path, *arguments],
            cwd=self.folder,
            env=self.environment,
            stderr=subprocess.PIPE,
            timeout=120,
            check=False,
            **options,
        )

    def output(self, *arguments):
        """The standard output of a run that must succeed."""
        done = self.run(*arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def error(self, status, *arguments):
        """The message of a run that must end with this status and print no result."""
        done = self.run(*arguments)
        assert (done.returncode, done.stdout) == (status, ""), done.stderr
        return done.stderr

    def json(self, *arguments):
        return json.loads(self.output(*arguments, "--json"), parse_constant=refuse_constant)

    def bind(self, **arrays):
        """Saves each array with NumPy, and returns the NAME=FILE arguments."""
        for name, array in arrays.items():
            np.save(self.folder / f"{name}.npy", array)
        return [f"{name}={name}.npy" for name in arrays]

    def evaluate(self, expression, *arguments, **arrays):
        """The result, as NumPy reads it."""
        printed = self.output("eval", expression, *self.bind(**arrays), *arguments, "-o", "out.npy")
        assert printed == ""
        return np.load(self.folder / "out.npy")


@pytest.fixture
def tool(tmp_path):
    return Tool(tmp_path)


@pytest.fixture(params=os.environ.get("HEADROOM_TEST_DEVICES", "cpu").split(","))
def device(request):
    return request.param
