"""What a user can tell an import: every `AmbiguousError.option`, and corrections to its plan."""

from collections.abc import Mapping
from dataclasses import fields

from casr_studio.core.errors import InputError, did_you_mean
from casr_studio.formats.options import ReadOptions

WAIT = ""
"""The answer that keeps a label file waiting until its video is added."""

_READING = tuple(field.name for field in fields(ReadOptions) if field.name != "mapping")
_NAMES = (*_READING, "align", "key", "recording", "role", "tier")


def read_options(answers: Mapping[str, str]) -> ReadOptions:
    """Check every answer, and return those that say how to read a file."""
    options = ReadOptions()
    for name, text in answers.items():
        if name not in _NAMES:
            advice = did_you_mean(name, _NAMES) or f" Use one of {', '.join(_NAMES)}."
            raise InputError(f"Importing has no option {name!r}.{advice}")
        if name == "align" and text not in ("stretch", "start", WAIT):
            raise InputError(f"align cannot be {text!r}: use stretch or start.")
        if name == "role" and text not in ("truth", "prediction"):
            raise InputError(f"role cannot be {text!r}: use truth or prediction.")
        if name in _READING and text != WAIT:
            options = options.answered(name, text)
    return options
