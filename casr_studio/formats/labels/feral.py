"""FERAL's JSON: a class id, or a row of 0 and 1, for each frame of each video."""

import numpy as np

from casr_studio.formats.events import UNLABELLED_WORD, Events
from casr_studio.formats.labels.class_ids import holds_class_ids, multi_hot_events
from casr_studio.formats.labels.export import Export
from casr_studio.formats.labels.per_frame import named_classes, role_by_name
from casr_studio.formats.parsing.source import Source
from casr_studio.formats.parsing.text import write_json
from casr_studio.formats.sheet import Sheet


def read(source: Source) -> list[Sheet] | None:
    if not source.has_keys("class_names", "labels"):
        return None
    classes = source.json["class_names"]
    names = [str(classes[str(index)]) for index in range(len(classes))]
    sheets = []
    for video, frames in source.json["labels"].items():
        array = np.array(frames, float)
        if array.ndim == 2 and array.shape[1] == len(names):
            events = multi_hot_events(array, names)
        elif array.ndim == 1 and (not array.size or holds_class_ids(array)):
            events = Events.of_segments(named_classes(source, array, names))
        else:
            problem = f"{source.name}: the labels of {video} do not fit its class_names."
            sheets.append(source.sheet([], in_seconds=False, video_path=video, problem=problem))
            continue
        if len(array):
            details = {
                "video_path": video,
                "length": len(array),
                "gaps_blank": array.ndim == 2,
                "role": role_by_name(source),
            }
            sheets.append(source.sheet(events, in_seconds=False, **details))
    return sheets


def write(export: Export) -> None:
    export.respell(lambda text: "unlabelled" if text == UNLABELLED_WORD else text)
    classes, names = export.flattened().to_classes(export.labels), list(export.labels)
    if gaps := int((classes < 0).sum()):
        classes[classes < 0] = len(names)
        names.append(UNLABELLED_WORD)
        export.report(gaps, "unlabelled frame", f"written as the last class, {UNLABELLED_WORD}")
    content = {
        "class_names": dict(enumerate(names)),
        "is_multilabel": False,
        "labels": {export.video_file: classes.tolist()},
        "splits": {"train": [export.video_file], "val": [], "test": [], "inference": []},
    }
    write_json(export.path, content)
