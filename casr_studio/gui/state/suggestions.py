"""Each editable track's suggestion and doubt, worked out away from the window's thread."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QObject, Signal

from casr_studio.core.corrections import Corrections
from casr_studio.core.edits import layered
from casr_studio.core.progress import Monitor
from casr_studio.core.segmentation import Segmentation
from casr_studio.gui.jobs.newest_only import NewestOnly
from casr_studio.workflows.review import Review, Reviewer, contradicted_stretches


@dataclass(eq=False)
class _Request:
    """What a track's review depends on. The `answer` may be an earlier request's."""

    reviewer: Reviewer
    layers: Corrections
    locked: Segmentation | None
    """People's labels, where they contradict the stored suggestion."""
    answer: Review | None = None
    is_answered: bool = False


class Suggestions(QObject):
    """The last suggestion stays on show while the next is decoded."""

    changed = Signal()
    failed = Signal(str)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._requests: dict[str, _Request] = {}
        self._held: tuple[str, Segmentation, Segmentation] | None = None
        self._decoding = NewestOnly(self)
        self._decoding.finished.connect(self._take)
        self._decoding.failed.connect(self.failed)

    @property
    def idle(self) -> bool:
        return self._decoding.idle

    def reviewer(self, track: str) -> Reviewer | None:
        """Return a track's reviewer once its arrays are loaded, so that asking it is quick."""
        request = self._requests.get(track)
        return request.reviewer if request and request.answer else None

    def doubt(self, track: str) -> NDArray[np.float32] | None:
        request = self._requests.get(track)
        return request.answer.doubt if request and request.answer else None

    def hold(self, track: str, suggestion: Segmentation, where: Segmentation) -> None:
        """Keep showing a suggestion on the mask `where`, whatever a model says next."""
        self._held = (track, suggestion, where)

    def let_go(self) -> bool:
        """End `hold`, and tell whether anything was held."""
        held, self._held = self._held, None
        return held is not None

    def forget(self) -> None:
        self._requests, self._held = {}, None

    def shown(
        self, stored: Mapping[str, Corrections], reviewers: Mapping[str, Reviewer | None]
    ) -> dict[str, Corrections]:
        """Return the tracks over their best suggestions so far, and ask for any that are due."""
        earlier, self._requests = self._requests, {}
        for name, layers in stored.items():
            if reviewer := reviewers[name]:
                self._requests[name] = _request(reviewer, layers, earlier.get(name))
        if any(request is not earlier.get(name) for name, request in self._requests.items()):
            due = [request for request in self._requests.values() if not request.is_answered]
            self._decoding.submit(partial(_answer, due))
        return {name: layers.over(self._best(name, layers)) for name, layers in stored.items()}

    def shutdown(self) -> None:
        self._decoding.shutdown()

    def _best(self, name: str, layers: Corrections) -> Segmentation:
        request, suggestion = self._requests.get(name), layers.suggestion
        if request and request.answer and request.locked is not None:
            suggestion = request.answer.suggestion
        if self._held and self._held[0] == name and len(suggestion):
            _, held, where = self._held
            if held.length == suggestion.length and held is not suggestion:
                return layered(suggestion, held, where)
        return suggestion

    def _take(self, answers: list[tuple[_Request, Review]]) -> None:
        current = [(r, review) for r, review in answers if r in self._requests.values()]
        for request, review in current:
            request.answer, request.is_answered = review, True
        if current:
            self.changed.emit()


def _request(reviewer: Reviewer, layers: Corrections, old: _Request | None) -> _Request:
    contradicted = contradicted_stretches(layers)
    locked = layers.locked if len(contradicted) else None
    if old is None or old.reviewer != reviewer:
        return _Request(reviewer, layers, locked)
    same_key = locked is None or old.layers.open_end == layers.open_end
    if old.locked == locked and same_key:
        return old
    return _Request(old.reviewer, layers, locked, old.answer)


def _answer(requests: list[_Request], _: Monitor) -> list[tuple[_Request, Review]]:
    return [(request, request.reviewer.review(request.layers)) for request in requests]
