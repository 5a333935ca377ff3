"""ELAN annotation files (.eaf). Each tier is a track."""

import datetime
import mimetypes
import os
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import unquote
from xml.sax.saxutils import escape, quoteattr

from casr_studio.core.errors import InputError
from casr_studio.core.words import counted
from casr_studio.formats.events import Event
from casr_studio.formats.labels.export import Export
from casr_studio.formats.names import bare_name, unique
from casr_studio.formats.parsing.markup import walk_markup, writable
from casr_studio.formats.parsing.source import Source
from casr_studio.formats.parsing.text import write_text
from casr_studio.formats.sheet import Sheet

_NOTE_TYPE = "casr-note"
"""The type of a tier whose values are the notes of its parent's annotations."""
_MILLISECONDS_PER = {"PAL-frames": 1000 / 25, "NTSC-frames": 1001 / 30}


@dataclass(slots=True)
class _Annotation:
    tier: dict[str, str]
    links: dict[str, str]
    text: list[str]


@dataclass
class _Document:
    """Slot times are in milliseconds, and a slot that is not aligned has none."""

    slots: dict[str, float] = field(default_factory=dict)
    annotations: list[_Annotation] = field(default_factory=list)
    media: list[dict[str, str]] = field(default_factory=list)
    tier: dict[str, str] = field(default_factory=dict)
    milliseconds_per_unit: float = 1

    def on_element(self, tag: str, attributes: dict[str, str]) -> list[str] | None:
        if tag == "TIME_SLOT":
            if "TIME_VALUE" in attributes:
                time = float(attributes["TIME_VALUE"]) * self.milliseconds_per_unit
                self.slots[attributes["TIME_SLOT_ID"]] = time
        elif tag in ("ALIGNABLE_ANNOTATION", "REF_ANNOTATION"):
            self.annotations.append(_Annotation(self.tier, attributes, []))
        elif tag == "ANNOTATION_VALUE":
            return self.annotations[-1].text
        elif tag == "TIER":
            self.tier = attributes
        elif tag == "MEDIA_DESCRIPTOR":
            self.media.append(attributes)
        elif tag == "HEADER":
            self.milliseconds_per_unit = _MILLISECONDS_PER.get(attributes.get("TIME_UNITS", ""), 1)
        return None


def read(source: Source) -> list[Sheet] | None:
    opening = source.head.lstrip()
    if not opening.startswith(("<?xml", "<!DOCTYPE", "<!--", "<ANNOTATION_DOCUMENT")):
        return None
    document = _Document()
    walk_markup(source.text.lstrip(), source.name, document.on_element)
    if "<ANNOTATION_DOCUMENT" not in opening:
        raise InputError(f"{source.name} is XML, but not ELAN's. Export it as a table instead.")
    spans = _spans(document)

    notes = {
        a.links.get("ANNOTATION_REF"): "".join(a.text) for a in document.annotations if _is_note(a)
    }
    events, unnamed = [], 0
    for annotation in document.annotations:
        key, tier = annotation.links["ANNOTATION_ID"], annotation.tier["TIER_ID"]
        if key not in spans:
            raise InputError(
                f"{source.name}: annotation {key} of tier {tier!r} has no times, nor a parent "
                "with times. Align it in ELAN."
            )
        if not _is_note(annotation):
            start, stop = spans[key]
            label = "".join(annotation.text).strip()
            unnamed += not label
            events.append(Event(start / 1000, stop / 1000, label or tier, tier, notes.get(key, "")))
    reports = (f"{source.name}: {counted(unnamed, 'empty annotation')} named after the tier.",)
    sheet = source.sheet(events, in_seconds=True, notes=reports if unnamed else ())
    # Videos come first. Media time is annotation time plus that file's origin.
    linked = sorted(document.media, key=lambda m: not m.get("MIME_TYPE", "").startswith("video"))
    origins = [float(media.get("TIME_ORIGIN", 0)) / 1000 for media in linked or [{}]]
    paths = [unquote(m.get("MEDIA_URL") or m.get("RELATIVE_MEDIA_URL", "")) for m in linked or [{}]]
    names = list(map(bare_name, paths))
    return [
        replace(
            sheet,
            events=sheet.events.at(sheet.events.edges + origins[camera]),
            video_path=path,
            camera=camera,
            camera_seconds=origins[0] - origins[camera],
        )
        for camera, path in enumerate(paths if events else ())
        if names[camera] not in names[:camera]
        or linked[camera].get("MIME_TYPE", "").startswith("video")
    ]


def _is_note(annotation: _Annotation) -> bool:
    return annotation.tier.get("LINGUISTIC_TYPE_REF") == _NOTE_TYPE


def _spans(document: _Document) -> dict[str, tuple[float, float]]:
    """Time every annotation: by its slots, or by its share of the annotation it refers to."""
    aligned = [a for a in document.annotations if "TIME_SLOT_REF1" in a.links]
    _interpolate(document.slots, aligned)
    spans = {}
    for annotation in aligned:
        first, last = annotation.links["TIME_SLOT_REF1"], annotation.links["TIME_SLOT_REF2"]
        if first in document.slots and last in document.slots:
            spans[annotation.links["ANNOTATION_ID"]] = (document.slots[first], document.slots[last])
    children: dict[str, dict[str, list[_Annotation]]] = defaultdict(lambda: defaultdict(list))
    for annotation in document.annotations:
        if parent := annotation.links.get("ANNOTATION_REF"):
            children[parent][annotation.tier["TIER_ID"]].append(annotation)
    waiting = list(spans) if children else []
    while waiting:
        start, stop = spans[parent := waiting.pop()]
        for siblings in map(_in_order, children.pop(parent, {}).values()):
            share = (stop - start) / len(siblings)
            spans |= {
                key: (start + i * share, start + (i + 1) * share) for i, key in enumerate(siblings)
            }
            waiting += siblings
    return spans


def _in_order(siblings: list[_Annotation]) -> list[str]:
    """Order the ids of a parent's parts by their links or, if those break, as the file does."""
    following = {a.links.get("PREVIOUS_ANNOTATION"): a.links["ANNOTATION_ID"] for a in siblings}
    chain: list[str] = []
    while key := following.pop(chain[-1] if chain else None, None):
        chain.append(key)
    return chain if len(chain) == len(siblings) else [a.links["ANNOTATION_ID"] for a in siblings]


def _interpolate(slots: dict[str, float], aligned: list[_Annotation]) -> None:
    """Spread each tier's runs of unaligned slots evenly. Parents come before their children."""
    following: dict[str, dict[str, str]] = defaultdict(dict)
    for annotation in aligned:
        start, stop = annotation.links["TIME_SLOT_REF1"], annotation.links["TIME_SLOT_REF2"]
        if start not in slots or stop not in slots:
            following[annotation.tier["TIER_ID"]][start] = stop
    for links in following.values():
        for first in [slot for slot in links if slot in slots]:
            run = [links.pop(first)]
            while run[-1] not in slots and run[-1] in links:
                run.append(links.pop(run[-1]))
            if run[-1] in slots:
                step = (slots[run[-1]] - slots[first]) / len(run)
                slots |= {slot: slots[first] + i * step for i, slot in enumerate(run[:-1], 1)}


def write(export: Export) -> None:
    export.respell(lambda text: writable(text).strip())
    events = export.timed_events(points=False)
    titles = [track.name for track in export.tracks]
    names = unique([*titles, *(f"{title}\0notes" for title in titles)], _tier_name)
    slots: list[tuple[int, int]] = []
    tiers: dict[str, list[str]] = {title: [] for title in titles}
    notes: dict[str, list[str]] = defaultdict(list)
    for index, (start, stop, label, track, note) in enumerate(events, 1):
        slots += [(round(start * 1000), 2 * index - 1), (round(stop * 1000), 2 * index)]
        links = f'TIME_SLOT_REF1="ts{2 * index - 1}" TIME_SLOT_REF2="ts{2 * index}"'
        tiers[track].append(_annotation("ALIGNABLE", index, links, label))
        if note:
            notes[track].append(
                _annotation("REF", len(events) + index, f'ANNOTATION_REF="a{index}"', note)
            )
    now = datetime.datetime.now().astimezone().isoformat(timespec="seconds")
    lines = [
        '<?xml version="1.0" encoding="UTF-8"?>',
        f'<ANNOTATION_DOCUMENT AUTHOR="" DATE="{now}" FORMAT="3.0" VERSION="3.0"',
        ' xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"',
        ' xsi:noNamespaceSchemaLocation="http://www.mpi.nl/tools/elan/EAFv3.0.xsd">',
        '<HEADER MEDIA_FILE="" TIME_UNITS="milliseconds">',
        _media(export.video, export.path) if export.video else "",
        f'<PROPERTY NAME="lastUsedAnnotationId">{2 * len(events)}</PROPERTY>',
        "</HEADER>\n<TIME_ORDER>",
        *(
            f'<TIME_SLOT TIME_SLOT_ID="ts{slot}" TIME_VALUE="{time}"/>'
            for time, slot in sorted(slots)
        ),
        "</TIME_ORDER>",
    ]
    for track, annotations in tiers.items():
        name = quoteattr(names[track])
        lines += [
            f'<TIER LINGUISTIC_TYPE_REF="default-lt" TIER_ID={name}>',
            *annotations,
            "</TIER>",
        ]
        if track in notes:
            child = quoteattr(names[f"{track}\0notes"])
            lines.append(
                f'<TIER LINGUISTIC_TYPE_REF="{_NOTE_TYPE}" PARENT_REF={name} TIER_ID={child}>'
            )
            lines += [*notes[track], "</TIER>"]
    lines += [
        '<LINGUISTIC_TYPE LINGUISTIC_TYPE_ID="default-lt" TIME_ALIGNABLE="true"/>',
        f'<LINGUISTIC_TYPE LINGUISTIC_TYPE_ID="{_NOTE_TYPE}" TIME_ALIGNABLE="false"',
        ' CONSTRAINTS="Symbolic_Association"/>',
        '<CONSTRAINT STEREOTYPE="Symbolic_Association" DESCRIPTION="1-1 association"/>',
        "</ANNOTATION_DOCUMENT>\n",
    ]
    write_text(export.path, "\n".join(lines))


def _tier_name(title: str) -> str:
    return title.replace("\0", " ").strip() or "default"


def _annotation(kind: str, number: int, links: str, value: str) -> str:
    return (
        f'<ANNOTATION><{kind}_ANNOTATION ANNOTATION_ID="a{number}" {links}><ANNOTATION_VALUE>'
        f"{escape(value)}</ANNOTATION_VALUE></{kind}_ANNOTATION></ANNOTATION>"
    )


def _media(video: Path, path: Path) -> str:
    video, folder = video.absolute(), path.absolute().parent
    kind = mimetypes.guess_type(f"video{video.suffix}")[0] or "video/*"
    relative = (
        Path(os.path.relpath(video, folder)).as_posix()
        if video.drive == folder.drive
        else video.name
    )
    return (
        f'<MEDIA_DESCRIPTOR MEDIA_URL={quoteattr(video.as_uri())} MIME_TYPE="{kind}"'
        f" RELATIVE_MEDIA_URL={quoteattr(writable(f'./{relative}'))}/>"
    )
