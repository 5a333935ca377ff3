"""State dicts as the backbones' authors lay them out."""

from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch import Tensor

from casr_studio.core.errors import InputError
from casr_studio.nets.backbone import Backbone, Size
from casr_studio.nets.backbones.layers import Convs
from casr_studio.nets.catalogue import CATALOGUE, paper_settings
from casr_studio.nets.registry import build

# Widths that no layer has, so that a network built with them shows where each one appears.
_PROBE = Size(features=1009, classes=1013)


def recognise(state: Any, source: str = "The file") -> tuple[str, Size]:
    """Return the backbone and size that a loaded checkpoint holds. Errors name it `source`."""
    tensors = _tensors(state, source)
    probes = {name: _shapes_only(name, _PROBE) for name in CATALOGUE}
    layouts = {name: authors_layout(net) for name, net in probes.items() if net.authors_names()}
    faults = {
        name: sorted(
            key
            for key in layout.keys() ^ tensors.keys()
            if not key.startswith(probes[name].unused_names)
        )
        for name, layout in layouts.items()
    }
    name = min(faults, key=lambda name: len(faults[name]))
    title, layout = CATALOGUE[name].title, layouts[name]
    if 2 * len(layout.keys() & tensors.keys()) <= len(layout):
        titles = ", ".join(CATALOGUE[known].title for known in layouts)
        raise InputError(
            f"{source} is a checkpoint of none of {titles}: "
            f"its entries have other names, such as {next(iter(tensors))!r}. "
            "Give a state dict that the authors' code saved."
        )
    remedy = "Only the authors' own layers and widths can be imported."
    if faults[name]:
        key = faults[name][0]
        fault = "lacks" if key in layout else "has the extra entry"
        raise InputError(f"{source} resembles {title}, but {fault} {key!r}. {remedy}")

    widths: dict[int, int] = {}
    for key, shape in layout.items():
        found = tuple(tensors[key].shape)
        for probed, width in zip(shape, found, strict=False):
            if probed in (_PROBE.features, _PROBE.classes) and width:
                widths.setdefault(probed, width)
        if found != tuple(widths.get(probed, probed) for probed in shape):
            raise InputError(f"{source} resembles {title}, but {key!r} is {found}. {remedy}")
        if not tensors[key].isfinite().all():
            raise InputError(
                f"{source} holds NaN or infinite weights in {key!r}: its training diverged. "
                "Give an earlier checkpoint."
            )
    padded_length = paper_settings(name).padded_length
    return name, Size(widths[_PROBE.features], widths[_PROBE.classes], padded_length=padded_length)


def load_authors(state: Any, source: str = "The file") -> tuple[str, Backbone]:
    """Return the backbone's name, and its network with the checkpoint's weights."""
    name, size = recognise(state, source)
    with torch.random.fork_rng(devices=[]):
        network = build(name, size)
    network.load_state_dict(from_authors(network, _tensors(state, source)))
    return name, network.eval()


def from_authors(network: Backbone, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Rearrange tensors under the authors' names into a state dict for `network`."""
    state = {}
    for key, ours, theirs, shape in _entries(network):
        stacked = torch.stack([tensors[name] for name in theirs])
        state[key] = (stacked.mT if len(shape) == 3 else stacked).reshape(ours.shape)
    return state


def authors_layout(network: Backbone) -> dict[str, tuple[int, ...]]:
    """Return the name and shape of each entry that `network` takes from a checkpoint."""
    return {name: shape for _, _, theirs, shape in _entries(network) for name in theirs}


def _entries(network: Backbone) -> Iterator[tuple[str, Tensor, list[str], tuple[int, ...]]]:
    """Yield each of our entries: its name and tensor, the authors' names and their shape."""
    for path, pattern in network.authors_names().items():
        module = network.get_submodule(path)
        for part, tensor in module.state_dict().items():
            count, *shape = tensor.shape if isinstance(module, Convs) else (1, *tensor.shape)
            if len(shape) > 1:  # Their weights are outputs × inputs × taps.
                shape = [shape[0], shape[-1], shape[1] if len(shape) == 3 else 1]
            names = [f"{pattern.format(layer)}.{part}" for layer in range(count)]
            yield f"{path}.{part}", tensor, names, tuple(shape)


def _shapes_only(name: str, size: Size) -> Backbone:
    with torch.device("meta"):
        return build(name, size)


def _tensors(state: Any, source: str) -> dict[str, Tensor]:
    """Unwrap what training scripts and `nn.DataParallel` put around a state dict."""
    if isinstance(state, Mapping):
        for wrapper in ("state_dict", "model_state_dict", "model"):
            if isinstance(state.get(wrapper), Mapping):
                return _tensors(state[wrapper], source)
        if state and all(isinstance(value, Tensor) for value in state.values()):
            return {str(key).removeprefix("module."): value for key, value in state.items()}
    raise InputError(
        f"{source} holds no network weights. Give the file that was saved from the model's "
        "state_dict(), not the optimiser's."
    )
