"""Choosing where to compute."""

import shutil
import subprocess
from dataclasses import dataclass

import torch

from casr_studio.core.errors import InputError

_HOST_BUDGET_BYTES = 768 * 2**20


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


def describe_device() -> DeviceReport:
    device = choose_device()
    if device.type == "cuda":
        return DeviceReport(torch.cuda.get_device_name(device))
    if device.type == "mps":
        return DeviceReport("Apple GPU")
    gpu = _nvidia_gpu()
    if not gpu:
        return DeviceReport("CPU")
    if torch.version.cuda is None:
        cause = "this torch was built without CUDA. Install a CUDA build from pytorch.org."
    else:
        cause = (
            f"torch, built for CUDA {torch.version.cuda}, cannot use it. Update the driver, "
            "check CUDA_VISIBLE_DEVICES, or install a build of torch that suits the card."
        )
    return DeviceReport("CPU", f"{gpu} is present, but {cause}")


def feature_budget(device: torch.device) -> int:
    """Return the bytes of features that may stay on the device. The rest stream from disk."""
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0] // 3
    return _HOST_BUDGET_BYTES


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


def _nvidia_gpu() -> str:
    program = shutil.which("nvidia-smi")
    if program is None:
        return ""
    command = [program, "--query-gpu=name", "--format=csv,noheader"]
    quietly = getattr(subprocess, "CREATE_NO_WINDOW", 0)
    try:
        listed = subprocess.run(
            command, capture_output=True, text=True, timeout=10, check=True, creationflags=quietly
        )
    except (OSError, subprocess.SubprocessError):
        return "An NVIDIA driver"
    return listed.stdout.strip().partition("\n")[0]
