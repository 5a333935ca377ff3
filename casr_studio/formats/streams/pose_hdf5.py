"""Poses in HDF5 files: DeepLabCut's, which pandas writes, and SLEAP's analysis files."""

import json
import pickletools
from collections.abc import Iterator
from typing import Any

import numpy as np

from casr_studio.core.errors import InputError
from casr_studio.core.poses import Poses
from casr_studio.formats.parsing.source import Source
from casr_studio.formats.parsing.text import check_size
from casr_studio.formats.streams import placing
from casr_studio.formats.streams.pose_columns import (
    LIKELIHOOD,
    MOST_POINTS,
    Coordinate,
    complete,
    gather_poses,
)
from casr_studio.formats.streams.stream import Stream, Wanted

_SIGNATURE = b"\x89HDF\r\n\x1a\n"


def claims(source: Source) -> bool:
    return source.starts_with(_SIGNATURE)


def holds_poses(source: Source) -> bool:
    return claims(source)


def read(source: Source, wanted: Wanted) -> Stream:
    """Give each point's coordinates and likelihood a column, as DeepLabCut's tables do."""
    poses = read_poses(source)
    scores = [] if poses.likelihoods is None else [poses.likelihoods[..., None]]
    frames = len(poses.points)
    values = np.concatenate([poses.points, *scores], axis=-1).reshape(frames, -1)
    return Stream(placing.filled(values, np.arange(frames, dtype=float), frames), frames_per_step=1)


def read_poses(source: Source) -> Poses:
    import h5py

    with h5py.File(source.path, "r", locking=False) as file:
        if "tracks" in file and "node_names" in file:
            return _sleap(source, file)
        for name in file:
            group = _member(source, file, name)
            if "pandas_type" in group.attrs:
                return _deeplabcut(source, group)
    raise InputError(
        f"{source.name} holds no poses of DeepLabCut or SLEAP. From a SLEAP project, export an "
        "analysis file; save other features as .npy."
    )


def _member(source: Source, group: Any, name: str) -> Any:
    """Open what lies in the file itself. HDF5 can also point into other files."""
    import h5py

    if name not in group:
        raise KeyError(name)
    member = group[name] if isinstance(group.get(name, getlink=True), h5py.HardLink) else None
    if member is None or (
        isinstance(member, h5py.Dataset) and (member.external or member.is_virtual)
    ):
        raise InputError(f"{source.name} keeps {name!r} in another file. Export it again.")
    return member


def _array(source: Source, group: Any, name: str) -> Any:
    dataset = _member(source, group, name)
    check_size(source.path, dataset.nbytes, 16 * MOST_POINTS)
    return dataset[()]


def _names(source: Source, group: Any, name: str) -> list[str]:
    return [text.decode(errors="replace") for text in _array(source, group, name)]


def _sleap(source: Source, file: Any) -> Poses:
    usual = ["track", "xy", "node", "frame"]
    axes = usual if file.attrs.get("transpose", True) else ["frame", "node", "xy", "track"]
    axes = json.loads(_member(source, file, "tracks").attrs.get("dims", "null")) or axes
    order = ["frame", "track", "node", "xy"]
    values = _array(source, file, "tracks").transpose([axes.index(axis) for axis in order])
    layers = ["x", "y"]
    if "point_scores" in file:
        axes = [axis for axis in axes if axis != "xy"]
        scores = _array(source, file, "point_scores").transpose([axes.index(a) for a in order[:3]])
        values, layers = np.concatenate([values, scores[..., None]], -1), [*layers, LIKELIHOOD]
    individuals = _names(source, file, "track_names") or [""]
    parts = _names(source, file, "node_names")
    coordinates = [
        Coordinate(who, p, axis) for who in individuals for p in parts for axis in layers
    ]
    frames = np.arange(len(values), dtype=float)
    return gather_poses(source.name, coordinates, values.reshape(len(values), -1), frames)


def _deeplabcut(source: Source, group: Any) -> Poses:
    """Read either of pandas' layouts. A heading is a scorer, perhaps an individual, part, axis."""
    headings: list[tuple[str, ...]] = []
    if "table" in group:
        table, about = _array(source, group, "table"), group["table"].attrs
        names = [name for name in table.dtype.names if name.startswith("values_block_")]
        frames, blocks = table["index"], [table[name] for name in names]
        headings += (found for name in names for found in _text_tuples(about[f"{name}_kind"]))
    else:
        frames, blocks = _array(source, group, "axis1"), []
        for block in (f"block{number}" for number in range(group.attrs["nblocks"])):
            blocks.append(_array(source, group, f"{block}_values"))
            levels = [
                np.array(_names(source, group, f"{block}_items_level{level}"), object)[
                    _array(source, group, f"{block}_items_label{level}")
                ]
                for level in range(group.attrs.get(f"{block}_items_nlevels", 0))
            ]
            headings += zip(*levels, strict=True)
    coordinates = complete(
        {
            column: Coordinate(heading[-3] if len(heading) > 3 else "", *heading[-2:])
            for column, heading in enumerate(headings)
        }
    )
    if not coordinates or frames.dtype.kind not in "iuf":
        raise InputError(
            f"{source.name} is not a table of body parts by frame number. Use the file that "
            "DeepLabCut wrote when it analysed the video."
        )
    values = np.hstack(blocks)[:, list(coordinates)]
    return gather_poses(source.name, list(coordinates.values()), values, frames.astype(float))


def _text_tuples(pickled: bytes) -> Iterator[tuple[str, ...]]:
    """List the tuples of text in a pickle by disassembling it, which runs nothing."""
    texts: list[str] = []
    memo: dict[Any, str] = {}
    for operation, argument, _ in pickletools.genops(bytes(pickled)):
        if operation.name in ("UNICODE", "STRING"):
            texts.append(str(argument))
        elif operation.name == "PUT" and texts:
            memo[argument] = texts[-1]
        elif operation.name == "GET":
            texts.append(memo[argument])
        elif operation.name == "TUPLE":
            yield tuple(texts)
            texts = []
