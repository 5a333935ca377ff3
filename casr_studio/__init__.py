"""CASR Studio: frame-accurate action labels for video."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from casr_studio.api import Project
    from casr_studio.api_models import evaluate, load_model, refine, train
    from casr_studio.core.errors import CasrError
    from casr_studio.media.video.reader import open_video
    from casr_studio.workflows.export import export

__version__ = "0.2.0"
__all__ = [
    "CasrError",
    "Project",
    "evaluate",
    "export",
    "load_model",
    "open_video",
    "refine",
    "train",
]

# Loaded on first use, so that the commands start quickly.
_HOMES = {
    "CasrError": "core.errors",
    "Project": "api",
    "evaluate": "api_models",
    "load_model": "api_models",
    "refine": "api_models",
    "train": "api_models",
    "export": "workflows.export",
    "open_video": "media.video.reader",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
