"""Choosing where to compute, and how a training step suits that device."""

import re
import shutil
import subprocess
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

import torch

from casr_studio.core.errors import InputError

GPU_PIECES = 4
"""Pieces in a GPU's step. One leaves it mostly idle, waiting for the host."""

_HOST_BUDGET_BYTES = 768 * 2**20
_OLDEST_DRIVERS = {11: 450, 12: 525, 13: 580}
"""By the major version of CUDA."""
_TURING = 7.5
"""The compute capability of the oldest cards that CUDA 13 supports."""


@dataclass(frozen=True)
class StepStyle:
    """How training steps run. The defaults are a CPU's: the plan's pieces, at their own lengths."""

    device: torch.device
    fixed_shapes: bool = False
    """Pad to a few shapes, keep the features on the device, and never wait for it in a step."""
    pieces: int = 1
    """Fill a step up to this many pieces. The number of steps stays the plan's."""
    graphs: bool = False
    bfloat16: bool = False

    def precision(self) -> AbstractContextManager[object]:
        if self.bfloat16:  # A graph cannot use autocast's cache of weights.
            return torch.autocast(self.device.type, torch.bfloat16, cache_enabled=False)
        return nullcontext()


@dataclass(frozen=True)
class DeviceReport:
    name: str
    warning: str = ""
    """Set where a GPU is present but torch cannot use it."""


def choose_device(name: str | None = None) -> torch.device:
    """Return the named device; by default CUDA, else MPS, else the CPU."""
    if name is None or name.lower() == "auto":
        return torch.device(next(kind for kind in ("cuda", "mps", "cpu") if _works(kind)))
    name = name.lower()
    if name.partition(":")[0] not in ("cuda", "mps", "cpu"):
        raise InputError(f"Unknown device {name!r}. Use cpu, cuda, cuda:N or mps.")
    if not _works(name):
        advice = describe_device().warning or "Leave the device out to use the best one present."
        raise InputError(f"torch cannot use the device {name!r}. {advice}")
    return torch.device(name)


def step_style(device: torch.device, *, masks: bool = True, exact: bool = False) -> StepStyle:
    """Return what suits the device, if the loss `masks` its padding.

    An `exact` style keeps the plan's pieces and 32 bits, as the authors' recipes need.
    """
    if device.type == "cpu" or not masks:
        return StepStyle(device)
    cuda = device.type == "cuda"
    return StepStyle(
        device,
        fixed_shapes=True,
        pieces=1 if exact else GPU_PIECES,
        graphs=cuda,
        bfloat16=cuda and not exact and torch.cuda.get_device_capability(device) >= (8, 0),
    )


def device_sentence(name: str | None = None) -> str:
    """Say where `choose_device(name)` computes, and why not on a GPU that is present."""
    report = describe_device(name)
    where = "the CPU" if report.name == "CPU" else f"the GPU ({report.name})"
    return f"Computing on {where}. {report.warning}".strip()


def describe_device(name: str | None = None) -> DeviceReport:
    device = choose_device(name)
    if device.type == "cuda":
        return DeviceReport(torch.cuda.get_device_name(device))
    if device.type == "mps":
        return DeviceReport("Apple GPU")
    was_asked_for = name is not None and name.lower() != "auto"
    return DeviceReport("CPU", "" if was_asked_for else _why_no_gpu())


def feature_budget(device: torch.device) -> int:
    """Return the bytes of features that may stay on the device. The rest stream from disk."""
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0] // 3
    if device.type == "mps":
        return torch.mps.recommended_max_memory() // 4
    return _HOST_BUDGET_BYTES


def own_generators(device: torch.device) -> AbstractContextManager[object]:
    """Put torch's generators, the CPU's and the device's, back as they were on leaving."""
    gpus = [] if device.type == "cpu" else [device]
    return torch.random.fork_rng(gpus, device_type=device.type)


def seed_generators(device: torch.device, seed: int) -> None:
    """Seed only the device in use; `torch.manual_seed` is too slow to call at every step."""
    torch.default_generator.manual_seed(seed)
    if device.type != "cpu":
        with torch.cuda.device(device) if device.type == "cuda" else nullcontext():
            torch.get_device_module(device).manual_seed(seed)


def is_out_of_memory(error: BaseException) -> bool:
    # Only CUDA has an exception class for it.
    said = any(words in str(error) for words in ("out of memory", "DefaultCPUAllocator"))
    return said or isinstance(error, MemoryError | torch.OutOfMemoryError)


def _works(name: str) -> bool:
    """Run a kernel, since a card that torch lists may still be too old or too new for it."""
    if name.startswith("cuda") and not torch.cuda.is_available():
        return False
    if name.startswith("mps") and not torch.backends.mps.is_available():
        return False
    try:
        return bool(torch.ones(1, device=name).sum())
    except RuntimeError:
        return False


def _why_no_gpu() -> str:
    """Return why torch cannot use an NVIDIA GPU, and the remedy, or '' where there is none."""
    program = shutil.which("nvidia-smi")
    if program is None:
        return ""
    gpu = _ask_driver(program, "name")
    if not gpu:
        return "An NVIDIA driver is present, but it finds no GPU. Run nvidia-smi to see why."
    cuda = torch.version.cuda
    if cuda is None:
        return (
            f"{gpu} is present, but this torch was built without CUDA. "
            "Install a CUDA build from pytorch.org."
        )
    major = int(cuda.partition(".")[0])
    start = f"{gpu} is present, but this torch, for CUDA {cuda},"
    capability, driver = (_ask_driver(program, key) for key in ("compute_cap", "driver_version"))
    if major >= 13 and 0 < _number(capability) < _TURING:
        return (
            f"{start} needs a Turing card (GTX 16, RTX 20, T4) or a newer one. "
            "Install torch's build for CUDA 12.6 from pytorch.org."
        )
    if 0 < _number(driver) < _OLDEST_DRIVERS.get(major, 0):
        return (
            f"{start} needs driver {_OLDEST_DRIVERS[major]} or later, and yours is {driver}. "
            "Update the driver, or install torch's build for an older CUDA from pytorch.org."
        )
    return (
        f"{start} cannot use it. Check CUDA_VISIBLE_DEVICES and that its memory is not full, "
        "or install a build of torch that suits the card from pytorch.org."
    )


def _ask_driver(program: str, field: str) -> str:
    """Return a field of the first GPU, or ''. Old drivers refuse a query for one that they lack."""
    command = [program, f"--query-gpu={field}", "--format=csv,noheader"]
    quietly = getattr(subprocess, "CREATE_NO_WINDOW", 0)
    try:
        listed = subprocess.run(
            command, capture_output=True, text=True, timeout=10, check=True, creationflags=quietly
        )
    except (OSError, subprocess.SubprocessError):
        return ""
    return listed.stdout.strip().partition("\n")[0]


def _number(version: str) -> float:
    """Read a version's first two numbers, or 0."""
    found = re.match(r"\d+(\.\d+)?", version)
    return float(found[0]) if found else 0
