"""A recording's input and hidden features, laid on its frames and read only when drawn."""

from dataclasses import dataclass

from casr_studio.analysis.similarity import spread_edges
from casr_studio.core.errors import InputError
from casr_studio.core.rows import Rows
from casr_studio.core.segmentation import Ints
from casr_studio.formats.streams.features import FeatureSource
from casr_studio.project.arrays import Arrays
from casr_studio.project.media import Media
from casr_studio.project.project import Project
from casr_studio.project.recording import Recording

INPUT = "Input"


@dataclass(frozen=True)
class FeatureLoader:
    """Works on any thread. Equal loaders load the same, so their pictures can be kept."""

    media: Media
    steps: int
    source: FeatureSource | Arrays

    def __call__(self) -> tuple[Rows, Ints]:
        """Return rows × width, and the frame at which each row starts, then the end."""
        rows = self.source.hidden() if isinstance(self.source, Arrays) else self.source.load()
        if rows is None:
            raise InputError("This prediction kept no hidden features. Predict again.")
        return rows, spread_edges(
            len(rows), self.media.timebase.step_edges(self.media.grid(self.steps))
        )


def feature_loaders(project: Project, recording: Recording) -> dict[str, FeatureLoader]:
    """Offer the input, then the hidden features of each track that a run predicted."""
    media, loaders = recording.media, {}
    if media.features:
        loaders[INPUT] = FeatureLoader(media, media.features.steps, media.features)
    for name, track in sorted(recording.native_tracks().items()):
        if track.origin.run and (arrays := project.predictions.arrays(track)):
            loaders[name] = FeatureLoader(media, track.segmentation.length, arrays)
    return loaders
