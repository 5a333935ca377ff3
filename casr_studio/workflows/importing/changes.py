"""The changes that an import plans. Each writes what has already been read, and reads no file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from casr_studio.analysis.prediction import Prediction
from casr_studio.core.tiers import MAIN_TIER
from casr_studio.core.timebase import Timebase
from casr_studio.core.tracks import Origin, Role, Track
from casr_studio.formats.lanes import suggestions_name
from casr_studio.formats.streams.features import FeatureSource
from casr_studio.project import track_list
from casr_studio.project.media import Media
from casr_studio.project.places import place_of, same_place
from casr_studio.project.project import Project
from casr_studio.workflows.importing.attaching import attach_features, set_video


class Change(Protocol):
    def apply(self, project: Project) -> None: ...


@dataclass(frozen=True)
class SetMapping:
    names: tuple[str, ...]

    def apply(self, project: Project) -> None:
        project.labels.ids(self.names)
        project.set_setting("mapping", self.names)


@dataclass(frozen=True)
class NewRecording:
    """A recording that has only frames."""

    name: str
    frames: int

    def apply(self, project: Project) -> None:
        if self.name not in project:
            project.new_recording(self.name, Media(Timebase(self.frames)))


@dataclass(frozen=True)
class SetVideo:
    """`turned` is the recording's features, if the video shows them to lie the other way round."""

    name: str
    path: Path
    timebase: Timebase
    turned: FeatureSource | None
    how: str | None

    def apply(self, project: Project) -> None:
        set_video(project, self.name, self.path, self.timebase, self.turned, self.how)


@dataclass(frozen=True)
class SetFeatures:
    name: str
    features: FeatureSource
    how: str | None = None

    def apply(self, project: Project) -> None:
        attach_features(project, self.name, self.features, self.how)


@dataclass(frozen=True)
class AddTracks:
    """Tracks from `origin`, a file or a folder. `tier` replaces the first one's own."""

    name: str
    tracks: Sequence[Track]
    origin: Path
    how: str | None
    tier: str | None

    def apply(self, project: Project) -> None:
        recording, place = project[self.name], place_of(self.origin, project.folder)
        tiers = self._tiers(project)
        for track in self.tracks:
            stored = replace(
                track,
                name=track.name or self._title(project, place, track.role),
                tier=tiers.get(track.name, MAIN_TIER),
                origin=Origin(place, named=bool(track.name)),
                suggested=None,
            )
            track_list.add_imported(recording, stored, project.folder, self.origin.name, self.how)

    def _tiers(self, project: Project) -> dict[str, int]:
        names = [track.name for track in self.tracks if track.role is Role.TRUTH]
        if self.tier:
            first, *others = names or [self.tracks[0].name]
            tiers = {name: project.tiers.add(name) for name in others}
            tiers[first] = project.tiers.add(self.tier)
        else:
            tiers = dict(zip(names, project.tiers.of_file(names), strict=True))
        return {suggestions_name(name): tier for name, tier in tiers.items()} | tiers

    def _title(self, project: Project, place: str, role: Role) -> str:
        truth = project[self.name].native_tracks().get("Truth")
        if role is Role.TRUTH and (
            not truth or same_place(truth.origin.file, place, project.folder)
        ):
            return "Truth"
        return self.origin.parent.name or "Prediction"


@dataclass(frozen=True)
class AddPrediction:
    name: str
    prediction: Prediction
    path: Path
    how: str | None

    def apply(self, project: Project) -> None:
        origin = Origin(place_of(self.path, project.folder))
        ids = project.labels.ids(self.prediction.labels)
        track = project.predictions.track_for("Outside model", self.prediction, ids, origin)
        track_list.add_imported(project[self.name], track, project.folder, self.path.name, self.how)


@dataclass(frozen=True)
class HoldOut:
    """Whether each of some recordings is for testing."""

    tests: Mapping[str, bool]

    def apply(self, project: Project) -> None:
        for name, test in self.tests.items():
            if (recording := project[name]).test != test:
                recording.test = test


@dataclass(frozen=True)
class NoteFile:
    path: Path
    waiting: bool = False

    def apply(self, project: Project) -> None:
        project.note_import(self.path, waiting=self.waiting)
