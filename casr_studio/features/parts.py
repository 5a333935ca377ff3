"""Describing a video in parts, on every core. A finished part survives an interruption."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Event
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from casr_studio.core.cache import cache_path, mark_used, trim
from casr_studio.core.errors import CasrError
from casr_studio.core.files import replacing
from casr_studio.core.progress import Monitor, Progress
from casr_studio.core.segmentation import Ints
from casr_studio.core.threads import usable_cores

if TYPE_CHECKING:
    from casr_studio.media.video.reader import Video

Floats = NDArray[np.float32]

_CACHE_BYTES = 4 * 2**30
_SHORTEST_PART_STEPS = 30
_LONGEST_PART_STEPS = 600


@dataclass(frozen=True)
class Job:
    """Features for *samples*, which are rising rows of frames, in parts that are each cached."""

    path: Path
    variant: str
    describe: Callable[[Video, Ints], Iterator[Floats]]
    most_workers: int

    def rows_for(self, samples: Ints, keyframes: Ints, monitor: Monitor) -> Floats:
        """Slow video repeats its samples, and each is described once."""
        new = np.diff(samples, axis=0, prepend=-1).any(1)
        rows = self._run(samples[new], keyframes, monitor)
        return rows if new.all() else rows[new.cumsum() - 1]

    def _run(self, samples: Ints, keyframes: Ints, monitor: Monitor) -> Floats:
        whole = cache_path("extractions", self.path, self.variant, ".npy")
        if (features := _load(whole)) is not None:
            return features
        files = {
            span: whole.with_stem("{}-{}-{}".format(whole.stem, *span))
            for span in _spans(samples, keyframes)
        }
        parts = {span: rows for span, file in files.items() if (rows := _load(file)) is not None}
        self._fill(samples, parts, files, monitor)
        features = np.concatenate([parts.pop(span) for span in files])
        with suppress(CasrError, OSError):  # A full or read-only cache only costs time.
            _save(whole, features)
            for file in files.values():
                file.unlink(missing_ok=True)
            trim(whole.parent, _CACHE_BYTES, whole)
        return features

    def _fill(
        self,
        samples: Ints,
        parts: dict[tuple[int, int], Floats],
        files: dict[tuple[int, int], Path],
        monitor: Monitor,
    ) -> None:
        from casr_studio.media.video.reader import open_video

        waiting: SimpleQueue[tuple[int, int]] = SimpleQueue()
        for span in files:
            if span not in parts:
                waiting.put(span)
        done = {span: len(parts.get(span, ())) for span in files}
        cores = usable_cores()
        workers = max(1, min(cores, self.most_workers, waiting.qsize()))
        stopping = Event()

        def work() -> None:
            with (
                open_video(self.path, threads=math.ceil(cores / workers)) as video,
                suppress(Empty),
            ):
                while not stopping.is_set():
                    span, batches = waiting.get_nowait(), []
                    for batch in self.describe(video, samples[slice(*span)]):
                        if stopping.is_set():
                            return
                        batches.append(batch)
                        done[span] += len(batch)
                    parts[span] = np.concatenate(batches)
                    with suppress(CasrError):
                        _save(files[span], parts[span])

        with ThreadPoolExecutor(workers, "extraction") as pool:
            try:
                running = {pool.submit(work) for _ in range(workers)}
                while running:
                    finished, running = wait(running, 0.05, FIRST_EXCEPTION)
                    for future in finished:
                        future.result()
                    monitor.report(Progress("Extracting", sum(done.values()), len(samples)))
            finally:
                stopping.set()


def _spans(samples: Ints, keyframes: Ints) -> list[tuple[int, int]]:
    """Cut just after keyframes, so that hardly a frame is decoded twice."""
    total = len(samples)
    length = min(max(total // 32, _SHORTEST_PART_STEPS), _LONGEST_PART_STEPS)
    edges = [0]
    for step in np.searchsorted(samples[:, 0], keyframes).tolist():
        if edges[-1] + length <= step < total:
            edges.append(step)
    return list(pairwise([*edges, total]))


def _load(path: Path) -> Floats | None:
    with suppress(OSError, ValueError, EOFError):
        rows: Floats = np.load(path)
        mark_used(path)
        return rows
    return None


def _save(path: Path, rows: Floats) -> None:
    with replacing(path) as draft:
        np.save(draft, rows)
