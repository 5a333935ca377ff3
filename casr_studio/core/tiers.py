"""Tiers: the things that a project codes."""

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
