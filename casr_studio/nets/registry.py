"""Building a backbone by name."""

from pkgutil import resolve_name

from casr_studio.nets.backbone import Backbone, Size
from casr_studio.nets.catalogue import find_entry


def build(backbone: str, size: Size) -> Backbone:
    """Return a network with fresh weights, drawn from torch's global generator."""
    network: Backbone = resolve_name(find_entry(backbone).network)(size)
    return network
