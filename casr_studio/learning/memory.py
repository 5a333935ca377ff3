"""Outlasting a shortage of memory, without changing what is trained."""

import gc
import time
from collections.abc import Callable
from typing import TypeVar

import torch

from casr_studio.core.errors import CasrError
from casr_studio.learning.devices import is_out_of_memory

Result = TypeVar("Result")

WAITS_SECONDS = (0.0, 2.0, 8.0)


def despite_passing_shortage(work: Callable[[], Result], device: torch.device) -> Result:
    """Start work that resumes by itself again, a few times, if the device runs out of memory."""
    for wait in WAITS_SECONDS:
        time.sleep(wait)
        try:
            return work()
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
        gc.collect()
    raise CasrError(
        f"The device {device} ran out of memory. Close other programs or choose another device, "
        "then do the same again: a training resumes. A smaller --longest-piece needs less."
    )
