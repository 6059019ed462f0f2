"""Files many times the memory limit. HEADROOM_TEST_SCALE=32 makes them 4 GiB, under 256 MiB."""

import contextlib
import io
import os
import pty
import re
import resource
import signal
import subprocess
import time

import numpy as np
import pytest

SCALE = int(float(os.environ.get("HEADROOM_TEST_SCALE", "1"))) or 1
MIB = 2**20
LIMIT = 8 * MIB * SCALE
COLUMNS = 8192
ROWS = 16 * LIMIT // (4 * COLUMNS)
WITH_LIMIT = ("--memory-limit", str(LIMIT))
ENDLESS = "normal(0, 1, size=10**12)"


def blocks(array):
    return (array[row : row + 1024] for row in range(0, len(array), 1024))


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    path = tmp_path_factory.mktemp("streaming") / "x.npy"
    x = np.lib.format.open_memmap(path, "w+", np.float32, (ROWS, COLUMNS))
    rng = np.random.default_rng(5)
    for block in blocks(x):
        rng.random(dtype=np.float32, out=block)
    x.flush()
    yield x
    path.unlink()


def start(tool, *arguments, **options):
    return subprocess.Popen(
        [tool.path, "eval", *arguments], cwd=tool.folder, env=tool.environment, **options
    )


def stream(tool, expression, x, device):
    arguments = (f"x={x.filename}", "-o", "out.npy", "--device", device, *WITH_LIMIT)
    tool.output("eval", expression, *arguments)
    result = np.load(tool.folder / "out.npy", mmap_mode="r")
    (tool.folder / "out.npy").unlink()
    return result


def test_a_sum_matches_numpy(tool, large, device):
    expected = sum(np.exp(block, dtype=np.float64).sum() for block in blocks(large))
    np.testing.assert_allclose(stream(tool, "sum(exp(x))", large, device), expected, rtol=1e-6)


def test_column_means_match_numpy(tool, large, device):
    expected = large.mean(axis=0, dtype=np.float64)
    np.testing.assert_allclose(stream(tool, "mean(x, axis=0)", large, device), expected, rtol=1e-6)


def test_standardising_matches_numpy(tool, large, device):
    mean = large.mean(dtype=np.float64)
    deviation = np.sqrt(sum(np.square(block - mean).sum() for block in blocks(large)) / large.size)
    result = stream(tool, "(x - mean(x)) / std(x)", large, device)
    for ours, block in zip(blocks(result), blocks(large), strict=True):
        assert np.abs(ours - (block - mean) / deviation).max() < 1e-6


def test_the_resident_size_stays_near_the_limit(tool, large):
    arguments = ("(x - mean(x)) / std(x)", f"x={large.filename}", "-o", "/dev/null", *WITH_LIMIT)
    peaks = []
    # The figure that wait4 gives would include this process's own pages, from before the exec.
    with start(tool, *arguments) as process:
        while process.poll() is None:
            with contextlib.suppress(OSError), open(f"/proc/{process.pid}/status") as status:
                peaks += [int(kib) * 1024 for kib in re.findall(r"VmHWM:\s*(\d+)", status.read())]
            time.sleep(0.002)
    assert process.returncode == 0
    assert max(peaks) < LIMIT + 64 * MIB


@pytest.mark.parametrize("output", ["out.npy", "/dev/stdout"])
def test_a_fortran_order_file_streams_to_a_file_or_a_pipe(tool, device, output):
    x = np.asfortranarray(np.arange(3 * 500 * 700, dtype=">i4").reshape(3, 500, 700))
    options = ("-o", output, "--device", device, "--memory-limit", "400KiB")
    done = tool.run("eval", "x[:, ::-1] + 1", *tool.bind(x=x), *options, encoding=None)
    assert done.returncode == 0, done.stderr
    result = np.load(io.BytesIO(done.stdout) if done.stdout else tool.folder / output)
    np.testing.assert_array_equal(result, x[:, ::-1] + 1)


def test_a_disk_that_fills_leaves_the_old_output(tool, large):
    tool.bind(out=[1, 2, 3])
    done = tool.run(
        *("eval", "x + 1", f"x={large.filename}", "-o", "out.npy", *WITH_LIMIT),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (LIMIT, LIMIT)),
    )
    assert done.returncode == 1
    assert "'out.npy' cannot be written: File too large" in done.stderr
    assert os.listdir(tool.folder) == ["out.npy"]
    assert np.load(tool.folder / "out.npy").tolist() == [1, 2, 3]
    full = tool.error(1, "eval", "x + 1", f"x={large.filename}", "-o", "/dev/full", *WITH_LIMIT)
    assert "No space left on device; free some space" in full


def wait_for_a_file_in(folder, process):
    """Until the process has written to a file there, with a name or without."""
    while process.poll() is None:
        with contextlib.suppress(OSError):
            for entry in os.scandir(f"/proc/{process.pid}/fd"):
                if os.readlink(entry).startswith(str(folder)) and os.stat(entry).st_size > MIB:
                    return
    pytest.fail("it ended first")


@pytest.mark.parametrize(("sent", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_an_interrupted_run_leaves_the_old_output(tool, sent, status):
    tool.bind(out=[1, 2, 3])
    with start(tool, "poisson(50, size=10**9)", "-o", "out.npy", *WITH_LIMIT) as process:
        try:
            wait_for_a_file_in(tool.folder, process)
        finally:
            process.send_signal(sent)
    assert process.returncode == status
    assert os.listdir(tool.folder) == ["out.npy"]
    assert np.load(tool.folder / "out.npy").tolist() == [1, 2, 3]


def test_spill_files_vanish_after_a_kill(tool):
    tool.environment["HEADROOM_SPILL_DIR"] = str(tool.folder)
    expression = "sum(max(normal(0, 1, size=(10**7, 10**4)), axis=1))"
    with start(tool, expression, "--memory-limit", "8MiB") as process:
        try:
            wait_for_a_file_in(tool.folder, process)
        finally:
            process.kill()
    assert os.listdir(tool.folder) == []


def test_long_work_shows_a_bar_on_a_terminal(tool):
    screen, terminal = pty.openpty()
    shown = b""
    with start(tool, f"mean({ENDLESS})", stderr=terminal) as process:
        os.close(terminal)
        try:
            while b"left" not in shown:
                shown += os.read(screen, 1024)
        finally:
            process.send_signal(signal.SIGINT)
    os.close(screen)
    assert re.match(rb"\r\[ {24}\] +0% +\d+ M elements/s +\d+ .* left", shown)


def test_no_bar_is_shown_elsewhere(tool):
    with start(tool, f"mean({ENDLESS})", stderr=subprocess.PIPE) as process:
        time.sleep(1.5)
        process.kill()
        assert process.stderr.read() == b""
