"""Timelines drawn as strings: a letter per frame, '.' unlabelled, '_' blank, '|' at a cut."""

from hypothesis import strategies as st

from casr_studio.core.labels import BLANK
from casr_studio.core.segmentation import Segment, Segmentation


def timeline(text):
    segments, offset = [], 0
    for part in text.split("|"):
        piece = Segmentation.from_labels([{".": None, "_": BLANK}.get(c, c) for c in part])
        segments += [Segment(s.start + offset, s.stop + offset, s.label) for s in piece]
        offset += len(part)
    return Segmentation.from_segments(offset, segments)


def drawn(segmentation):
    cuts = set(segmentation.cuts.tolist())
    return "".join(
        ("|" if frame in cuts else "") + {None: ".", BLANK: "_"}.get(label, label)
        for frame, label in enumerate(segmentation.to_labels())
    )


def timelines(length, letters="abc."):
    """A strategy for segmentations of exactly `length` frames."""
    runs = st.lists(st.tuples(st.sampled_from(letters), st.integers(1, 6)), min_size=1)
    return runs.map(lambda pairs: timeline(("".join(c * n for c, n in pairs) * length)[:length]))
