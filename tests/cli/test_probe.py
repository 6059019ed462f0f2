"""headroom probe, on real devices, on simulated hosts, and behind unruly_opencl.cpp."""

import json
import os
import pty
import re
import resource
import select
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

MIB = 2**20

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these read /proc")


def probe(tool, arguments):
    return tool.json("probe", *arguments.split())


def simulate_host(tool, available, total, stalled=0):
    """Sizes are in MiB."""
    (tool.folder / "proc/pressure").mkdir(parents=True, exist_ok=True)
    meminfo = f"MemTotal: {total * 1024} kB\nMemAvailable: {available * 1024} kB\n"
    (tool.folder / "proc/meminfo").write_text(meminfo)
    (tool.folder / "proc/pressure/memory").write_text(f"some avg10={stalled}.00 avg60=0.00\n")
    tool.environment["HEADROOM_SYSROOT"] = str(tool.folder)


@pytest.fixture
def unruly(tool):
    """Puts PoCL behind a simulated driver, whose faults are given as keywords."""
    if "opencl" not in os.environ.get("HEADROOM_TEST_DEVICES", ""):
        pytest.skip("needs OpenCL")
    pocl = Path("/etc/OpenCL/vendors/pocl.icd")
    if not pocl.exists():
        pytest.skip("needs PoCL")

    def install(**faults):
        tool.environment |= {
            "LD_PRELOAD": f"{os.environ['HEADROOM_UNRULY_OPENCL']} libOpenCL.so.1",
            "OCL_ICD_VENDORS": str(pocl),
            "CUDA_VISIBLE_DEVICES": "",
            "HEADROOM_DEVICE": "opencl",
        }
        tool.environment |= {f"UNRULY_{name.upper()}": str(mib) for name, mib in faults.items()}

    return install


def soon(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return result


def status_of(process):
    """The fields of /proc/PID/status, or none once the process has ended."""
    try:
        lines = Path(f"/proc/{process}/status").read_text().splitlines()
    except OSError:
        return {}
    fields = {key: value.strip() for key, value in (line.split(":", 1) for line in lines)}
    return {} if fields["State"].startswith("Z") else fields


def child_of(parent):
    numbers = (int(name) for name in os.listdir("/proc") if name.isdigit())
    return next(each for each in numbers if status_of(each).get("PPid") == str(parent))


class Terminal:
    """Runs `headroom probe` with a pseudo-terminal as its controlling terminal."""

    def __init__(self, tool, arguments):
        self.screen = ""
        self.pid, self.keyboard = pty.fork()
        if self.pid == 0:
            os.execve(tool.path, [tool.path, "probe", *arguments.split()], tool.environment)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.close(self.keyboard)  # The hang-up ends what a failed test left running.

    def read(self):
        assert select.select([self.keyboard], [], [], 60)[0], self.screen
        try:
            text = os.read(self.keyboard, 4096).decode()
        except OSError:
            return False
        self.screen += text
        return bool(text)

    def expect(self, text):
        while text not in self.screen:
            assert self.read(), self.screen

    def type(self, keys):
        os.write(self.keyboard, keys.encode())

    def finish(self):
        while self.read():
            pass
        return os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])


def test_a_fraction_of_a_gib_is_met_and_really_backed(tool, device):
    command = [tool.path, "probe", "--device", device, "--max-gb", "0.49", "--json"]
    process = subprocess.Popen(command, env=tool.environment, stdout=subprocess.PIPE)
    with process:
        assert process.stdout
        report = json.load(process.stdout)
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    assert report["device"].startswith(device)
    assert report["ceiling_bytes"] == int(0.49 * 2**30)
    assert report["committed_bytes"] == 501 * MIB
    assert report["largest_buffer_bytes"] == min(501 * MIB, report["reported_largest_buffer_bytes"])
    assert (report["verified"], report["stopped_by"]) == (True, "requested")
    assert report["read_bytes_per_second"] > 0
    if report["unified"] and device != "cuda":
        assert 501 * MIB < usage.ru_maxrss * 1024 < 1002 * MIB


def test_the_text_says_everything_and_its_limit_can_be_pasted(tool):
    simulate_host(tool, 3000, 4000)
    done = tool.run("probe", "--max-gb", "0.0390625", "--chunk-mb", "16")
    assert done.returncode == 0
    assert re.match(
        r"Device +cpu, .+\nVendor .+\nReported memory .+\nReported largest .+\n"
        r"System RAM +3.91 GiB\nCeiling +40.0 MiB, .+\n\n"
        r"Committed +40.0 MiB \(40 MiB\), 1.0% of system RAM, verified\n"
        r"Largest buffer +40.0 MiB.+\nRead bandwidth .+/s\nStopped because .+\n\n"
        r"This figure is a lower bound. To go further, raise --max-gb",
        done.stdout,
    )
    assert "committed 32.0 MiB of 40.0 MiB\n" in done.stderr
    name, value = done.stdout.split()[-1].split("=")
    tool.environment[name] = value
    assert tool.json("devices")["devices"][0]["headroom_bytes"] == 40 * MIB
    assert probe(tool, "--max-gb 1")["stopped_by"] == "memory_limit"


@pytest.mark.parametrize(
    ("available", "total", "option", "committed", "stopped_by"),
    [
        (100, 8000, "", 75, "headroom"),
        (400, 400, "", 300, "headroom"),
        (400, 400, "--force", 352, "headroom"),
        (100, 8000, "--force", 52, "headroom"),
        (1300, 1300, "--chunk-mb 2000", 1105, "ram_share"),
    ],
)
def test_the_host_sets_the_ceiling(tool, available, total, option, committed, stopped_by):
    simulate_host(tool, available, total)
    report = probe(tool, f"--max-gb 2 {option}")
    assert (report["committed_bytes"], report["stopped_by"]) == (committed * MIB, stopped_by)
    assert report["lower_bound"]
    assert ("--force" in report["advice"]) == (option != "--force")


def test_a_stalling_host_gives_a_diagnosis_and_not_a_figure(tool):
    simulate_host(tool, 4000, 4000, stalled=40)
    done = tool.run("probe", "--max-gb", "0.1")
    assert done.returncode == 1
    assert "no usable figure: the system is stalling" in done.stderr
    assert "HEADROOM_MEMORY_LIMIT" not in done.stdout


def test_a_resource_limit_is_a_ceiling(tool):
    done = tool.run(
        *("probe", "--max-gb", "2", "--json"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (512 * MIB, 512 * MIB)),
    )
    report = json.loads(done.stdout)
    assert report["verified"] and "RLIMIT_DATA" in report["stop_reason"]


def test_a_card_is_capped_by_its_own_memory_and_a_chunk_by_its_cap(tool, unruly):
    simulate_host(tool, 10, 20)
    unruly(card=100)
    report = probe(tool, "--max-gb 1")
    assert (report["unified"], report["stopped_by"]) == (False, "device_memory")
    assert (report["committed_bytes"], report["largest_buffer_bytes"]) == (100 * MIB, 25 * MIB)


def test_a_driver_that_refuses_late(tool, unruly):
    unruly(refuse=77)
    report = probe(tool, "--max-gb 1")
    assert (report["committed_bytes"], report["largest_buffer_bytes"]) == (77 * MIB, 77 * MIB)
    assert (report["verified"], report["stopped_by"]) == (True, "refusal")
    assert "CL_MEM_OBJECT_ALLOCATION_FAILURE" in report["stop_reason"]
    assert not report["lower_bound"] and "--force" not in report["advice"]


def test_a_driver_that_aborts(tool, unruly):
    unruly(abort=40)
    report = probe(tool, "--max-gb 1 --chunk-mb 16")
    assert (report["committed_bytes"], report["verified"]) == (32 * MIB, False)
    assert report["stopped_by"] == "crash" and "signal 6" in report["stop_reason"]

    unruly(abort=0)
    done = tool.run("probe", "--max-gb", "1")
    assert done.returncode == 1
    assert "last words" in done.stderr and "selftest" in done.stdout


@pytest.mark.parametrize("fault", ["corrupt", "drop"])
def test_a_driver_that_loses_data(tool, unruly, fault):
    unruly(**{fault: 64})
    done = tool.run("probe", "--max-gb", "0.125", "--chunk-mb", "32", "--json")
    report = json.loads(done.stdout)
    assert (done.returncode, report["stopped_by"], report["verified"]) == (1, "corruption", False)
    assert (report["committed_bytes"], report["memory_limit"]) == (64 * MIB, None)


def test_a_driver_that_pages(tool, unruly):
    unruly(page=64)
    report = probe(tool, "--max-gb 1 --chunk-mb 32")
    assert (report["stopped_by"], report["verified"]) == ("paging", True)
    assert 28 * MIB <= report["committed_bytes"] <= 64 * MIB


def test_ctrl_c_on_a_terminal_reports_and_frees_even_if_the_driver_hangs(tool, unruly):
    unruly(hang=48)
    with Terminal(tool, "--max-gb 1 --chunk-mb 16") as terminal:
        terminal.expect("committed 48.0 MiB")
        child = child_of(terminal.pid)
        terminal.type("\x03")
        assert terminal.finish() == 130
    assert re.search(r"Committed +48.0 MiB.*not verified", terminal.screen)
    assert "interrupted" in terminal.screen
    assert not status_of(child)


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM, signal.SIGHUP])
def test_the_child_is_expendable_and_never_outlives_the_command(tool, unruly, ending):
    unruly(hang=16)
    command = [tool.path, "probe", "--max-gb", "1", "--chunk-mb", "16", "--json"]
    with subprocess.Popen(command, env=tool.environment, stderr=subprocess.PIPE) as process:
        try:
            assert process.stderr and b"committed" in process.stderr.readline()
            child = child_of(process.pid)
            assert Path(f"/proc/{child}/oom_score_adj").read_text() == "1000\n"
        finally:
            process.send_signal(ending)
    soon(lambda: not status_of(child))


@pytest.mark.parametrize(("given", "seen"), [(None, b"iris"), ("radeonsi", b"radeonsi")])
def test_mesa_is_told_to_show_intel_gpus_unless_it_has_been_told(tool, unruly, given, seen):
    unruly(hang=16)
    tool.environment.pop("RUSTICL_ENABLE", None)
    if given:
        tool.environment["RUSTICL_ENABLE"] = given
    with Terminal(tool, "--max-gb 1 --chunk-mb 16") as terminal:
        terminal.expect("committed")
        settings = Path(f"/proc/{child_of(terminal.pid)}/environ").read_bytes().split(b"\0")
        terminal.type("\x03")
        terminal.finish()
    assert b"RUSTICL_ENABLE=" + seen in settings


def test_with_several_gpus_it_asks_only_on_a_terminal(tool, unruly):
    unruly(card=16)
    tool.environment["POCL_DEVICES"] = "pthread pthread"
    del tool.environment["HEADROOM_DEVICE"]
    done = tool.run("probe", "--max-gb", "1", stdin=subprocess.DEVNULL)
    assert "opencl:0, the default of 2 GPUs" in done.stderr
    with Terminal(tool, "--max-gb 1") as terminal:
        terminal.expect("which GPU? [1]")
        terminal.type("7\n")
        terminal.expect("from 1 to 2")
        terminal.type("2\n")
        assert terminal.finish() == 0
    assert re.search("Device +opencl:1", terminal.screen)


def test_with_no_driver_it_says_so(tool):
    tool.environment |= {"OCL_ICD_VENDORS": str(tool.folder), "CUDA_VISIBLE_DEVICES": ""}
    del tool.environment["HEADROOM_DEVICE"]
    assert "No GPU was found" in tool.run("probe", "--max-gb", "0.01").stderr
    assert "'opencl' is not available" in tool.error(1, "probe", "--device=opencl", "--max-gb=1")
    assert "no device 'gpu'" in tool.error(1, "probe", "--device=gpu", "--max-gb=1")


@pytest.mark.parametrize("option", ["--chunk-mb", "--max-gb"])
@pytest.mark.parametrize("size", ["0", "-1", "nan", "inf", "1e30", "0.0001", "4GiB", "''"])
def test_wrong_sizes(tool, option, size):
    simulate_host(tool, 10, 20)
    assert option in tool.error(2, "probe", option, *shlex.split(size))


@pytest.mark.parametrize("name", ["plugin.so", "odd name: plugin.so"])
def test_the_library_call_works_from_a_plugin(tool, name):
    plugin = shutil.copy(os.environ["HEADROOM_PROBE_PLUGIN"], tool.folder / name)
    script = "import ctypes, sys; print(ctypes.CDLL(sys.argv[1]).verified_bytes(8 << 20))"
    output = subprocess.check_output([sys.executable, "-c", script, plugin], env=tool.environment)
    assert int(output) == 8 * MIB
