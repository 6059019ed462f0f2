#!/usr/bin/env python3
"""Times Headroom beside the other libraries that are installed, and checks every result.

Each runs in a process of its own. A time is the median, after a warm-up, of the host's wall time
from building the expression to the end of synchronisation, with the inputs already on the device.
A speed is the fastest peer's time divided by the row's. The exit status is 1 if Headroom failed
or was wrong; a peer that fails is only reported.
"""

import argparse
import json
import math
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

import contestants
import numpy as np
from contestants import Contestant, Failure
from workloads import WORKLOADS, Shape, Trial, WrongResult

SAMPLE_SIZE = 2**20  # About this many elements of each result are checked.


@dataclass
class Row:
    workload: str
    hardware: str
    contestant: str
    is_peer: bool
    status: str = "ok"  # Or "wrong", or "failed".
    detail: str = ""
    runs: int = 0
    seconds: float | None = None
    speed: float | None = None


class Heat:
    """One workload on one kind of hardware: the same inputs for every contestant."""

    def __init__(self, workload: str, hardware: str, shape: Shape, folder: Path) -> None:
        self.workload, self.hardware, self.shape, self.folder = workload, hardware, shape, folder
        # An odd stride visits every lane of a vector, and every word of a random block.
        self.stride = math.prod(shape) // SAMPLE_SIZE | 1
        rng = np.random.default_rng(0)
        ranges = WORKLOADS[workload].input_ranges
        self.inputs = [low + (high - low) * rng.random(shape, np.float32) for low, high in ranges]
        for i, values in enumerate(self.inputs):
            values.tofile(folder / f"input{i}")

    def collect(self, pattern: str) -> list[np.ndarray]:
        """Reads files and removes them, so that none is credited to the next contestant."""
        paths = sorted(self.folder.glob(pattern))
        arrays = [np.fromfile(path, np.float32) for path in paths]
        for path in paths:
            path.unlink()
        return arrays

    def run(self, contestant: Contestant, seconds: float, timeout: float) -> Row:
        row = Row(self.workload, self.hardware, contestant.name, contestant.is_peer)
        job = [str(x) for x in (self.workload, self.folder, self.stride, seconds, *self.shape)]
        try:
            try:
                contestants.execute(contestant.command() + job, contestant.environment, timeout)
            finally:
                times, outputs = self.collect("seconds"), self.collect("output*")
            if not times:
                raise Failure("it reported no times")
            row.runs, row.seconds = times[0].size, float(np.median(times[0]))
            trial = Trial(self.inputs, outputs, math.prod(self.shape), self.stride)
            row.detail = WORKLOADS[self.workload].check(trial)
        except Failure as failure:
            row.status, row.detail = "failed", str(failure)
        except WrongResult as wrong:
            row.status, row.detail = "wrong", str(wrong)
        return row


def rank(rows: list[Row]) -> None:
    """Only right results count."""
    right = [(row, row.seconds) for row in rows if row.status == "ok" and row.seconds]
    fastest = min((seconds for row, seconds in right if row.is_peer), default=None)
    for row, seconds in right:
        row.speed = fastest / seconds if fastest else None


def print_table(title: str, rows: list[Row]) -> None:
    print(f"\n{title}\n  {'':20}{'time':>14}{'speed':>9}{'runs':>7}  check")
    for row in sorted(rows, key=lambda row: (row.status != "ok", row.seconds or 0)):
        time = f"{row.seconds * 1e6:,.1f} us" if row.seconds else "-"
        speed = f"{row.speed:.2f}x" if row.speed else "-"
        check = f"{row.status}: {row.detail.splitlines()[-1]}"
        print(f"  {row.contestant:20}{time:>14}{speed:>9}{row.runs:>7}  {check}", flush=True)


def choose_peers(hardware: str, names: list[str] | None, scratch: Path) -> Iterator[Contestant]:
    for peer in contestants.peers(hardware, scratch):
        if names is not None and peer.name not in names:
            continue
        if peer.installed:
            yield peer
        else:
            print(f"{peer.name} is not installed", file=sys.stderr)


def race(options: argparse.Namespace, hardware: str, ours: list[Contestant]) -> Iterator[list[Row]]:
    with tempfile.TemporaryDirectory(prefix="headroom-bench-") as scratch:
        field = [*ours, *choose_peers(hardware, options.peers, Path(scratch))]
        for name in options.workloads or [x for x in WORKLOADS if x in ours[0].workloads]:
            shape = WORKLOADS[name].gpu_shape if hardware == "gpu" else WORKLOADS[name].cpu_shape
            if shape is None:
                continue
            with tempfile.TemporaryDirectory(dir=scratch) as folder:
                heat = Heat(name, hardware, shape, Path(folder))
                entered = [each for each in field if name in each.workloads]
                rows = [heat.run(each, options.seconds, options.timeout) for each in entered]
            rank(rows)
            print_table(f"{name}, {' x '.join(map(str, shape))}, on the {hardware.upper()}", rows)
            yield rows


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    known = {peer.name for kind in ("cpu", "gpu") for peer in contestants.peers(kind, Path())}
    add = parser.add_argument
    add("--devices", nargs="+", default=[None], help="Headroom's devices (default: its default)")
    add("--workloads", nargs="+", choices=WORKLOADS, help="default: all that the binary lists")
    add("--peers", nargs="*", choices=sorted(known), help="default: all that are installed")
    add("--binary", type=Path, default=contestants.HERE.parent / "build" / "headroom_bench")
    add("--seconds", type=float, default=1, help="least time spent measuring each (default: 1)")
    add("--timeout", type=float, default=180, help="seconds allowed each process (default: 180)")
    add("--json", type=Path, metavar="FILE", help="write the results here too")
    options = parser.parse_args()
    if not options.binary.is_file():
        parser.error(f"no {options.binary}: build with -DHEADROOM_BUILD_BENCH=ON, or give --binary")
    return options


def main() -> int:
    options = parse_options()
    entries: dict[str, list[Contestant]] = {}
    models = {}
    for device in options.devices:
        try:
            contestant, hardware, model = contestants.headroom(options.binary.resolve(), device)
        except Failure as failure:
            print(failure, file=sys.stderr)
            return 1
        entries.setdefault(hardware, []).append(contestant)
        models[contestant.name] = model
        print(f"{contestant.name}: {model}")

    results: list[Row] = []
    for hardware, ours in entries.items():
        for rows in race(options, hardware, ours):
            results += rows
            if options.json:  # After each workload, so that a run cut short keeps what it had.
                report = {"devices": models, "results": [asdict(row) for row in results]}
                options.json.write_text(json.dumps(report, indent=2) + "\n")
    return int(any(row.status != "ok" and not row.is_peer for row in results))


if __name__ == "__main__":
    sys.exit(main())
