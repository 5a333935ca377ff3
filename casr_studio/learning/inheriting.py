"""Carrying a run's classes and weights over to a run that starts from it."""

import torch

from casr_studio.learning.examples import TrainingSet
from casr_studio.learning.network import Network, load_network
from casr_studio.learning.runs import Run


def inherited_labels(parent: Run, training_set: TrainingSet, keep_all: bool = False) -> list[str]:
    """Return today's names for a run's classes, in its order.

    Labels are followed by id where both sides have ids, and else by name. One that its project
    no longer trains on is dropped, unless `keep_all`.
    """
    if not (parent.label_ids and training_set.label_ids):
        return list(parent.labels)
    today = {label_id: name for name, label_id in training_set.label_ids.items()}
    names = [today.get(parent.label_ids.get(label, -1)) for label in parent.labels]
    for index, label in enumerate(parent.labels):
        free = label not in names and (keep_all or label in training_set.labels)
        if names[index] is None and free:
            names[index] = label
    if keep_all and None in names:
        return list(parent.labels)
    return [name for name in names if name is not None]


def inherit(network: Network, run: Run, parent: Run) -> None:
    """Copy a run's weights. A class that it lacks keeps fresh ones."""
    by_id = {parent.label_ids.get(label): index for index, label in enumerate(parent.labels)}
    pairs = []
    for index, label in enumerate(run.labels):
        if label in run.label_ids and run.label_ids[label] in by_id:
            pairs.append((index, by_id[run.label_ids[label]]))
        elif label in parent.labels:
            pairs.append((index, parent.labels.index(label)))
    here, there = torch.tensor(pairs, dtype=torch.int64).reshape(-1, 2).T
    # The axes of classes are those that grow with one more label.
    wider = Network(run.model_copy(update={"labels": (*run.labels, "")})).state_dict()
    inherited = load_network(parent).state_dict()
    for name, own in network.state_dict().items():
        theirs, sizes = inherited[name], zip(own.shape, wider[name].shape, strict=True)
        axes = [axis for axis, (size, grown) in enumerate(sizes) if size != grown]
        if axes:
            (axis,) = axes
            own.index_copy_(axis, here, theirs.index_select(axis, there))
        else:
            own.copy_(theirs)
