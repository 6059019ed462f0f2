"""Options, output and exit status."""

import os
import re
import resource
import shlex
import signal
import subprocess

import numpy as np
import pytest


def test_version(tool):
    assert re.fullmatch(r"headroom \d+\.\d+\.\d+\n", tool.output("--version"))


@pytest.mark.parametrize("command", ["", "devices", "eval", "probe", "selftest"])
def test_help_has_examples(tool, command):
    assert f"Examples:\n  headroom {command}" in tool.output(*command.split(), "--help")


def test_the_examples_of_eval_run(tool):
    tool.bind(data=np.arange(12, dtype="f4").reshape(3, 4))
    examples = re.findall(r"^  headroom (eval .*)", tool.output("eval", "-h"), re.MULTILINE)
    assert examples
    for example in examples:
        tool.output(*shlex.split(example))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "a command is needed"),
        ("evla 1", "did you mean 'eval'"),
        ("--jsno", "--jsno"),
        ("devices extra", "extra"),
        ("eval", "expression is required"),
        ("eval --", "expression is required"),
        ("eval --jsno 1", "--jsno"),
        ("eval 1 -o", "--output"),
        ("eval 1 -o ''", "-o needs"),
        ("eval 1 + 2", "quotes"),
        ("eval x data.npy", "NAME=FILE.npy"),
        ("eval x x=", "NAME=FILE.npy"),
        ("eval x 2x=1", "NAME=FILE.npy"),
        ("eval x x=1 x=2", "twice"),
        ("eval 1 --memory-limit plenty", "2GiB"),
    ],
)
def test_wrong_usage(tool, arguments, cause):
    assert cause in tool.error(2, *shlex.split(arguments))


@pytest.mark.parametrize(
    "arguments",
    [
        "-x x=3",
        "-3",
        "-hypot(3,0)//1",
        "-ones(1,int8)[0]*3",
        "--(-3)",
        "--device cpu -x x=3",
        "--device=cpu -x x=3",
        "-- -o o=3",
        "-devices devices=3",
    ],
)
def test_an_expression_may_start_with_a_minus(tool, arguments):
    assert float(tool.output("eval", *arguments.split())) == -3


def test_devices(tool, device):
    tool.environment["HEADROOM_DEVICE"] = device
    report = tool.json("devices")
    text = tool.output("devices")
    (default,) = (each for each in report["devices"] if each["default"])
    assert default["name"].startswith(device)
    assert report["devices"][0]["name"] == "cpu"
    for each in report["devices"]:
        assert each["memory_bytes"] > 0
        assert isinstance(each["float64"], bool)
        assert each["model"] in text
    for each in report["absent"]:
        assert each["reason"] and each["reason"] in text
        assert each["remedy"] and each["remedy"] in text
    backends = {each["name"].split(":")[0] for each in report["devices"] + report["absent"]}
    assert backends == {"cpu", "cuda", "opencl", "metal"}


def test_devices_shows_the_headroom_and_what_sets_it(tool):
    (tool.folder / "proc").mkdir()
    (tool.folder / "proc/meminfo").write_text("MemTotal: 8388608 kB\nMemAvailable: 4194304 kB\n")
    tool.environment["HEADROOM_SYSROOT"] = str(tool.folder)
    assert "3.75 GiB of headroom, set by the system's available memory" in tool.output("devices")
    tool.environment["HEADROOM_MEMORY_LIMIT"] = "25%"
    cpu = tool.json("devices")["devices"][0]
    assert (cpu["headroom_bytes"], cpu["headroom_reason"]) == (2**31, "HEADROOM_MEMORY_LIMIT")


def test_a_missing_device_is_never_replaced(tool):
    assert "cuda:99" in tool.error(1, "eval", "1", "--device", "cuda:99")
    assert tool.run("selftest", "--device", "cuda:99").returncode == 1
    tool.environment["HEADROOM_DEVICE"] = "cuda:99"
    assert "cuda:99" in tool.error(1, "eval", "1")
    assert tool.output("eval", "1", "--device", "cpu") == "1\n"
    assert tool.output("devices").startswith("cpu")


def test_selftest(tool, device):
    report = tool.output("selftest", "--device", device)
    assert report.startswith(tool.output("--version"))
    assert re.search(rf"^device +{device}.*\nvendor.*\ndriver +\S", report, re.MULTILINE)
    assert re.search(r"\n[1-9]\d* passed, 0 failed\n$", report)


def test_selftest_reports_a_failure_and_goes_on(tool):
    tool.environment["HEADROOM_MEMORY_LIMIT"] = "8MiB"
    done = tool.run("selftest")
    assert done.returncode == 1
    assert "FAILED   sum(exp(x))" in done.stdout
    assert "1 failed" in done.stdout


@pytest.mark.parametrize(
    "array",
    [
        np.array([[-(2**63), 2**63 - 1], [2**53 + 1, 0]]),
        np.array([2**64 - 1], "u8"),
        np.array([-128, 65], "i1"),
        np.array([True, False]),
        np.array([0.1, -0.0, 3, 6e-8], "f2"),
        np.array([0.1, 1e-45, 3e38], "f4"),
        np.array([0.1, 5e-324, 1e22]),
        np.array(2.5, "f4"),
        np.zeros((2, 0), "u2"),
        np.arange(200_000, dtype="i4").reshape(400, 500).T,
    ],
    ids=lambda array: f"{array.dtype}{array.shape}",
)
def test_json_is_exact(tool, array):
    got = tool.json("eval", "x", *tool.bind(x=array))
    assert (got["shape"], got["dtype"]) == (list(array.shape), array.dtype.name)
    assert list(map(repr, got["values"])) == list(map(repr, array.ravel().tolist()))


def test_json_spells_what_it_has_no_number_for(tool):
    assert tool.json("eval", "[nan, inf, -inf]")["values"] == ["NaN", "Infinity", "-Infinity"]


def test_text_is_in_the_style_of_numpy(tool):
    assert tool.output("eval", "arange(6).reshape(2, 3)") == f"{np.arange(6).reshape(2, 3)}\n"


def test_memory_limit(tool):
    arguments = ("eval", "exp(x)", *tool.bind(x=np.zeros(2**20, "f4")), "-o", "out.npy")
    assert "limit" in tool.error(1, *arguments, "--memory-limit", "1K")
    assert not (tool.folder / "out.npy").exists()
    tool.output(*arguments, "--memory-limit", "50%")
    assert np.load(tool.folder / "out.npy").sum() == 2**20


@pytest.mark.parametrize(
    "arguments", ["--help", "--version", "devices", "selftest", "eval 1", "eval 1 --json"]
)
def test_a_failed_write_to_standard_output_is_a_failure(tool, arguments):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        into_closed_pipe = tool.run(*arguments.split(), stdout=pipe)
    with_none = tool.run(*arguments.split(), preexec_fn=lambda: os.close(1))
    for done in (into_closed_pipe, with_none):
        assert done.returncode == 1
        assert "standard output" in done.stderr


def test_a_failed_save_keeps_the_old_file(tool):
    tool.bind(old=np.arange(3))
    done = tool.run(
        *("eval", "zeros(10**5)", "-o", "old.npy"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)),
    )
    assert done.returncode == 1
    assert "'old.npy' cannot be written" in done.stderr
    assert os.listdir(tool.folder) == ["old.npy"]
    assert np.load(tool.folder / "old.npy").tolist() == [0, 1, 2]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="only Linux has /dev/full")
def test_saving_to_a_device(tool):
    assert tool.output("eval", "1", "-o", "/dev/null") == ""
    assert "free some space" in tool.error(1, "eval", "1", "-o", "/dev/full")


def test_an_interrupt_gives_130(tool):
    command = [tool.path, "eval", "arange(10**6)", "--json"]
    with subprocess.Popen(command, env=tool.environment, stdout=subprocess.PIPE) as process:
        process.stdout.read(1)  # It has started, and cannot finish until the pipe is drained.
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
