"""The tracks as they are drawn, with their scores."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from casr_studio.analysis.scores import Counts, count
from casr_studio.core.corrections import Corrections
from casr_studio.core.segmentation import Segmentation
from casr_studio.core.tracks import CORRECTIONS, Exposure, Point, Role
from casr_studio.project.recording import Recording

MY_LABELS = "My labels"


@dataclass(frozen=True, eq=False)
class Lane:
    name: str
    title: str
    role: Role
    segmentation: Segmentation
    points: tuple[Point, ...] = ()
    settled: Segmentation | None = None
    """An editable lane's mask of what people decided."""
    counts: Counts | None = None
    """Against people's labels."""
    seen: bool = False
    """Whether its model trained on this recording."""
    adapted: bool = False
    is_truth: bool = False
    model: str = ""


class LaneMaker:
    """Scores a track again only when it, or people's labels, have changed."""

    def __init__(self) -> None:
        self._counts: dict[str, tuple[tuple[object, ...], Counts]] = {}

    def lanes(
        self,
        recording: Recording,
        editable: Mapping[str, Corrections],
        active: str,
        tier_names: Mapping[int, str],
        background: frozenset[str],
        compared: Collection[str],
    ) -> list[Lane]:
        """Return the active tier's truths and predictions, then every editable track."""
        tier = editable[active].track.tier
        own = editable[recording.own_track(tier)]
        tracks = [track for track in recording.tracks().values() if track.tier == tier]
        truths = [track for track in tracks if track.role is Role.TRUTH]
        predictions = [track for track in tracks if track.role is Role.PREDICTION]
        predictions.sort(key=lambda track: (bool(track.origin.run), track.name))
        if not own.suggester or editable[active].track.filling.hides_suggestions:
            predictions = []  # They are held back, or hidden.

        def scored(name: str, labels: Segmentation, is_attempt: bool) -> Counts | None:
            # People's own attempt can only be held against the truth that it hides.
            truth = own.truth if name == own.track.name else own.people
            if not (is_attempt or name in compared) or not len(labels) or not len(truth):
                return None
            key = (labels, truth, background)
            if name not in self._counts or self._counts[name][0] != key:
                self._counts[name] = (key, count(labels, truth, background))
            return self._counts[name][1]

        lanes = [
            Lane(
                *(track.name, track.name, track.role, track.seen, track.points),
                counts=scored(track.name, track.seen, track.role is Role.PREDICTION),
                seen=track.role is Role.PREDICTION and recording.was_trained_on(track),
                adapted=track.origin.exposure is Exposure.ADAPTED,
                is_truth=track.seen is own.truth,
                model=track.origin.model,
            )
            for track in (*truths, *predictions)
        ]
        for name, layers in editable.items():
            track, title, counts = layers.track, name, None
            if track.role is Role.CORRECTIONS:
                title = tier_names[track.tier] or (MY_LABELS if name == CORRECTIONS else name)
            if track.tier == tier and (layers is not own or track.filling.hides_truth):
                counts = scored(name, layers.shown, layers is own)
            lanes.append(
                Lane(
                    *(name, title, track.role, layers.shown, track.points, layers.settled, counts),
                    is_truth=layers is own and not truths,
                )
            )
        return lanes
