"""A project's tiers."""

from collections.abc import Iterator, Sequence

from casr_studio.core.errors import InputError, did_you_mean
from casr_studio.core.tiers import MAIN_TIER, Tier, takes_main_tier
from casr_studio.core.words import listed
from casr_studio.project.store import Store

_MOST_TIERS = 2000
_SELECT = "SELECT id, name, subject, category FROM tiers"


class TierSet:
    """The tiers, the main one first."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def __iter__(self) -> Iterator[Tier]:
        return (Tier(*row) for row in self._store.rows(f"{_SELECT} ORDER BY id"))

    def __len__(self) -> int:
        return int(self._store.value("SELECT count(*) FROM tiers"))

    def __getitem__(self, tier: int) -> Tier:
        for row in self._store.rows(f"{_SELECT} WHERE id = ?", tier):
            return Tier(*row)
        raise InputError("That tier is no longer in the project.")

    def find(self, name: str) -> int | None:
        return self._store.value("SELECT id FROM tiers WHERE name = ? AND name != ''", name)

    def named(self, name: str) -> int:
        if known := self.find(name):
            return known
        names = [tier.name for tier in self if tier.name]
        others = f" It has {listed(names)}." if names else " It has only one, so leave it out."
        raise InputError(f"The project has no tier {name!r}.{did_you_mean(name, names) or others}")

    def add(self, name: str) -> int:
        """Return the id of the tier of this name, making it if it is new."""
        if known := self.find(name):
            return known
        if not name.strip():
            raise InputError("A tier needs a name.")
        if len(self) >= _MOST_TIERS:
            raise InputError(f"A project holds at most {_MOST_TIERS:,} tiers.")
        return self._store.write("INSERT INTO tiers (name) VALUES (?)", name)

    def of_file(self, names: Sequence[str]) -> list[int]:
        """Give each of a file's tracks a tier: that of its name, or the main one."""
        ids = [self.find(name) if name else MAIN_TIER for name in names]
        if (
            None in ids
            and (first := takes_main_tier(names, [own.name for own in self])) is not None
        ):
            ids[first] = MAIN_TIER
            if len(names) > 1 and not self[MAIN_TIER].name:
                self._store.write("UPDATE tiers SET name = ? WHERE id = ?", names[first], MAIN_TIER)
        return [known or self.add(name) for known, name in zip(ids, names, strict=True)]
