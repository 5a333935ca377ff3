"""A project as it will be once the files planned so far are in it. It writes nothing."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from casr_studio.core.tracks import Role
from casr_studio.formats.names import bare_name, pairing_key
from casr_studio.formats.pairing import Recordings
from casr_studio.project.media import Media
from casr_studio.project.places import path_at
from casr_studio.project.project import Project


@dataclass(frozen=True)
class Sketch:
    """A recording's media, the lengths of its tracks, and whether people have edited any."""

    media: Media
    lengths: frozenset[int] = frozenset()
    edited: bool = False
    truths: Mapping[int, Path] = field(default_factory=dict)
    """The file of the truth that counts, by its tier's place in the list."""


class Draft(Recordings):
    """It reads only those of the project's recordings that a file could belong to."""

    def __init__(self, project: Project | None) -> None:
        super().__init__()
        self._project = project
        self.older = frozenset(project.names if project else ())
        self.mapping = tuple(project.setting("mapping", ())) if project else ()
        self.labels = dict.fromkeys(project.labels.names if project else ())
        self.model_width: int | None = project.setting("model_width") if project else None
        self.tiers = [tier.name for tier in project.tiers] if project else [""]
        self._sketches: dict[str, Sketch] = {}
        self._before: dict[str, Sketch | None] = {}
        self._unread: dict[str, list[str]] = defaultdict(list)
        for name in self.older:
            # A twin is named after its folder and its file, or has its file's suffix.
            tails = [name[match.end() :] for match in re.finditer("_", name)]
            for key in {name, bare_name(name), *tails}:
                self._unread[pairing_key(key)].append(name)

    def __contains__(self, name: object) -> bool:
        return name in self._sketches or name in self.older

    def __getitem__(self, name: str) -> Sketch:
        if name not in self._sketches:
            assert self._project is not None
            recording = self._project[name]
            tracks = recording.native_tracks().values()
            lengths = frozenset(track.segmentation.length for track in tracks)
            edited = any(track.reviewed for track in tracks)
            places = {tier.id: place for place, tier in enumerate(self._project.tiers)}
            truths = {
                places[track.tier]: path_at(track.origin.file, self._project.folder)
                for track in reversed(tracks)
                if track.role is Role.TRUTH and track.origin.file
            }
            self._sketches[name] = Sketch(recording.media, lengths, edited, truths)
        return self._sketches[name]

    @property
    def names(self) -> set[str]:
        return {*self.older, *self._sketches}

    def all_named(self, name: str) -> list[str]:
        for known in sorted(self._unread.pop(pairing_key(name), ())):
            self.add(known, _first_file(self[known].media))
        return super().all_named(name)

    @contextmanager
    def trying(self) -> Iterator[None]:
        """Take back what a block did to the recordings, if it fails."""
        self._before = {}
        try:
            yield
        except BaseException:
            for name, sketch in self._before.items():
                if sketch is None:
                    del self._sketches[name]
                    self.remove(name)
                else:
                    self._sketches[name] = sketch
            raise

    def set_media(self, name: str, media: Media, subject: str, how: str | None = None) -> None:
        """Give a recording, new or not, these media, asking how its tracks lie on them."""
        sketch = self[name] if name in self else Sketch(media)
        self._put(name, replace(sketch, media=media.fitted(sketch.lengths, subject, how)))
        self.add(name, _first_file(media))

    def add_length(self, name: str, length: int, subject: str, how: str | None) -> None:
        sketch = self[name]
        media = sketch.media
        media = media if media.holds(length) else media.fitted([length], subject, how)
        self._put(name, replace(sketch, media=media, lengths=sketch.lengths | {length}))

    def add_truths(self, name: str, tiers: Sequence[str], file: Path) -> Path | None:
        """Note a file's truths, and return any other file whose truth counts in their place."""
        sketch, places = self[name], [self.tiers.index(own) for own in tiers if own in self.tiers]
        self._put(name, replace(sketch, truths={**dict.fromkeys(places, file), **sketch.truths}))
        earlier = (sketch.truths[place] for place in places if place in sketch.truths)
        return next((path for path in earlier if path.resolve() != file.resolve()), None)

    def _put(self, name: str, sketch: Sketch) -> None:
        self._before.setdefault(name, self._sketches.get(name))
        self._sketches[name] = sketch


def _first_file(media: Media) -> Path | None:
    return media.video or (media.features.path if media.features else None)
