"""Which recording a file belongs to."""

from pathlib import Path

from casr_studio.formats.names import pairing_key
from casr_studio.project.project import Project


class Pairing:
    """Names pair in any letter case. Twins, of one name in two folders, pair by their folder."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._names = {pairing_key(name): name for name in project.names}

    def note(self, name: str) -> None:
        self._names[pairing_key(name)] = name

    def named(self, name: str | None) -> str | None:
        if not name:
            return None
        known = name if name in self._project else self._names.get(pairing_key(name))
        return known if known in self._project else None

    def of_file(self, path: Path, name: str) -> str | None:
        # A video may itself be called 'trial_labels', which pairing would shorten to 'trial'.
        known = self.named(path.stem) or self.named(name)
        for folder in reversed(path.resolve().parents) if known else ():
            if twin := self._names.get(pairing_key(f"{folder.name}_{known}")):
                media = self._project[twin].media if twin in self._project else None
                own = media and (media.video or (media.features and media.features.path))
                known = twin if isinstance(own, Path) and own.is_relative_to(folder) else known
        return known


def twin_name(name: str, path: Path, other: Path) -> str:
    """Name the recording of `path`, whose name `other` has taken, by where their paths part."""
    ours, theirs = path.resolve().parts, other.resolve().parts
    depth = next((i for i, part in enumerate(ours) if theirs[i : i + 1] != (part,)), len(ours) - 1)
    return path.name if depth == len(ours) - 1 else f"{ours[depth]}_{name}"
