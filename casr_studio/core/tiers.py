"""Tiers: the things that a project codes."""

from collections.abc import Sequence
from dataclasses import dataclass

MAIN_TIER = 1
"""The id of the tier that every project starts with."""


@dataclass(frozen=True)
class Tier:
    """A subject, a category of behaviour, or both. Its labels exclude each other.

    The main tier has no name until a file gives it one.
    """

    id: int
    name: str
    subject: str = ""
    category: str = ""
    """It holds the labels of this category."""


def takes_main_tier(tracks: Sequence[str], tiers: Sequence[str]) -> int | None:
    """Return which of a file's tracks goes to the main tier, which is the first of `tiers`.

    If the file has no track for that tier, its first new one does, since files often call one
    thing by a name of their own each. Among several named subjects, a new name is a new one.
    """
    if "" in tracks or tiers[0] in tracks or (tiers[0] and len(tiers) > 1):
        return None
    return next((index for index, name in enumerate(tracks) if name not in tiers), None)
