"""Who takes part on which hardware, and the command that starts each."""

import functools
import importlib.util
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path

from workloads import WORKLOADS

HERE = Path(__file__).resolve().parent


class Failure(Exception):
    pass


def execute(command: list[str], environment: dict[str, str], timeout: float = 300) -> str:
    """Returns what the command printed, or raises Failure with its complaints."""
    try:
        done = subprocess.run(
            command,
            env=os.environ | environment,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=timeout,
            check=False,
        )
    except subprocess.TimeoutExpired as error:
        raise Failure(f"stopped after {timeout:g} s") from error
    except OSError as error:
        raise Failure(str(error)) from error
    if done.returncode != 0:
        raise Failure(done.stderr.strip() or f"exit status {done.returncode}")
    return done.stdout


@dataclass(frozen=True)
class Contestant:
    name: str
    workloads: Collection[str]
    command: Callable[[], list[str]]  # Called only when needed, as it may have to compile.
    environment: dict[str, str] = field(default_factory=dict)
    is_peer: bool = True
    installed: bool = True


def headroom(binary: Path, device: str | None) -> tuple[Contestant, str, str]:
    """Headroom on one device; whether that is a "cpu" or a "gpu"; and its model."""
    environment = {"HEADROOM_DEVICE": device} if device else {}
    name, hardware, model = execute([str(binary), "--describe"], environment).split("\n")[:3]
    listed = execute([str(binary), "--list"], environment).split()
    contestant = Contestant(
        f"headroom {name}", listed, lambda: [str(binary)], environment, is_peer=False
    )
    return contestant, hardware, model


def find_nvcc() -> str | None:
    return shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc")


@functools.cache
def build_nvidia_peer(folder: Path) -> list[str]:
    nvcc = Path(find_nvcc() or "nvcc")
    program = folder / "nvidia_peer"
    libraries = nvcc.resolve().parent.parent / "lib64"
    flags = ["-std=c++20", "-O3", "-arch=native", "-lcurand", "-Xlinker", f"-rpath={libraries}"]
    execute([str(nvcc), str(HERE / "peers" / "nvidia.cu"), "-o", str(program), *flags], {})
    return [str(program)]


def peers(hardware: str, build_folder: Path) -> list[Contestant]:
    in_python = [name for name in WORKLOADS if name != "replay"]

    def python(name: str, class_name: str, workloads: Collection[str] = in_python) -> Contestant:
        library = name.split(".")[0]
        command = [sys.executable, str(HERE / "job.py"), library, class_name, hardware]
        installed = importlib.util.find_spec(library) is not None
        return Contestant(name, workloads, lambda: command, installed=installed)

    def nvidia(name: str, workloads: Collection[str]) -> Contestant:
        build = functools.partial(build_nvidia_peer, build_folder)
        return Contestant(name, workloads, build, installed=find_nvcc() is not None)

    everywhere = [
        python("torch", "Eager"),
        # It has no gamma or Poisson of its own.
        python("torch.compile", "Compiled", ["sumexp", "normal", "walk"]),
        python("jax", "Jax"),
    ]
    if hardware == "cpu":
        return [python("numpy", "NumPy"), *everywhere]
    return [
        nvidia("cub", ["sumexp"]),
        nvidia("curand", ["normal", "walk"]),
        nvidia("cuda.graph", ["replay"]),
        *everywhere,
        python("cupy", "CuPy"),
        python("cupy.generator", "WithGenerator", ["normal", "gamma", "poisson"]),
    ]
