"""Which recording a file is for, by its name and its folders."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from casr_studio.core.errors import AmbiguousError
from casr_studio.formats.names import VIDEO_SUFFIXES, bare_name, folders_of, pairing_key
from casr_studio.formats.sheet import Sheet

_ROLE_WORDS = re.compile(
    r"([_.\- ](labels?|annotations?|segments|phase|gt|truth|(refined_)?pred(iction)?s?|"
    r"prob(abilitie)?s?|logits|feat(ure)?s?|corrections|corrected|poses?|keypoints|analysis))+$",
    re.IGNORECASE,
)
_DEEPLABCUT = re.compile(r"(DLC|DeepCut)_\w.*shuffle\d.*$|_DLC_3D.*$|_superanimal_.*$")
_SLEAP = re.compile(r".*?\.\d{3}_(?=.+\.analysis$)")


def recording_name(path: Path) -> str:
    """Return the name by which files pair up: salad.mp4 and salad_labels.csv give 'salad'."""
    name = bare_name(path.name)
    if path.suffix.lower() in VIDEO_SUFFIXES:
        return name
    untracked = _DEEPLABCUT.sub("", _SLEAP.sub("", name, count=1))
    return bare_name(_ROLE_WORDS.sub("", untracked)) or name


class Recordings:
    """Recordings, each known by its name and by its file's, in any letter case."""

    def __init__(self) -> None:
        self._files: dict[str, Path | None] = {}
        self._by_key: dict[str, list[str]] = defaultdict(list)

    def __contains__(self, name: object) -> bool:
        return name in self._files

    def add(self, name: str, file: Path | None = None) -> None:
        self._files[name] = file or self._files.get(name)
        for key in {pairing_key(name), pairing_key(recording_name(file) if file else name)}:
            if name not in self._by_key[key]:
                self._by_key[key].append(name)

    def remove(self, name: str) -> None:
        del self._files[name]
        for names in self._by_key.values():
            if name in names:
                names.remove(name)

    def named_within(self, name: str) -> str | None:
        """Find the one recording whose name is followed by words that a tracker added."""
        heads = [name[: match.start()] for match in re.finditer(r"[_. -](?=\D)", name)]
        known = next(filter(None, map(self.all_named, reversed(heads))), [])
        return known[0] if len(known) == 1 else None

    def nearest(self, names: Sequence[str], path: Path) -> str | None:
        """Choose among recordings of one name the nearest to a file, in the tree of folders."""
        return self._nearest(names, path.name, (), path)

    def all_named(self, name: str) -> list[str]:
        return self._by_key.get(pairing_key(name), [])

    def of_file(self, path: Path, name: str = "") -> str | None:
        """Find the recording that a file is named after."""
        # A video may itself be called 'trial_labels', which pairing would shorten to 'trial'.
        known = self.all_named(bare_name(path.name)) or self.all_named(name or recording_name(path))
        if not known and re.fullmatch(r"\.[A-Za-z]\w{1,5}", path.suffix):
            known = self.all_named(recording_name(path.with_suffix("")))  # A suffix of its own.
        return self.nearest(known, path)

    def of_video(self, video_path: str, near: Path) -> str | None:
        """Find the recording of a video that the file `near` names, perhaps with its folders."""
        name = bare_name(video_path)
        subject = f"{video_path!r} in {near.name}"
        return self._nearest(self.all_named(name), subject, folders_of(video_path), near)

    def of_sheets(
        self, path: Path, sheets: Sequence[Sheet], name: str = ""
    ) -> list[tuple[Sheet, str | None]]:
        """Pair a file's sheets, those of further cameras included. Those left over get None.

        A file for one video may also be named after its recording, which `name` overrides.
        """
        videos = {sheet.video_path for sheet in sheets if not sheet.camera}
        pairs: list[tuple[Sheet, str | None]] = []
        for sheet in sheets:
            try:
                pairs.append((sheet, self.of_video(sheet.video_path, path)))
            except AmbiguousError as error:
                if len(videos) == 1:
                    raise
                # One answer cannot serve several videos, and this one must not block the others.
                problem = f"{error} Name its folder in the file."
                pairs.append(
                    (
                        replace(sheet, problem=problem, video_path=sheet.video or ""),
                        min(error.choices),
                    )
                )
        pairs = self._without_namesakes(pairs, path)
        paired = {own for _, own in pairs if own}
        if len(videos) == 1 and not sheets[0].is_part:
            if not paired:
                own = self.of_file(path, name)
                return [(sheet, own) for sheet in sheets if not sheet.camera]
            named = self.all_named(name or recording_name(path))
            if named and paired.isdisjoint(named):
                raise AmbiguousError(
                    f"{path.name} is named after {named[0]}, but was made for {min(paired)}.",
                    "recording",
                    {min(paired): "The video that it names", named[0]: "The one named like it"},
                )
        shown = {sheet.observation for sheet, own in pairs if own and sheet.camera}
        return [
            (sheet, own)
            for sheet, own in pairs
            if own or not (sheet.camera or sheet.observation in shown)
        ]

    def _without_namesakes(
        self, pairs: list[tuple[Sheet, str | None]], near: Path
    ) -> list[tuple[Sheet, str | None]]:
        """Of videos with one name in several folders, let only the likeliest have a recording."""
        claims: dict[str, set[tuple[str, ...]]] = defaultdict(set)
        for sheet, name in pairs:
            if name and (folders := folders_of(sheet.video_path)):
                claims[name].add(folders)
        losers = set()
        for name, rivals in claims.items():
            merits = {own: self._merit(name, own, near) for own in rivals if len(rivals) > 1}
            for folders, merit in merits.items():
                if sum(other >= merit for other in merits.values()) > 1:
                    losers.add((name, folders))
        return [(s, None if (n, folders_of(s.video_path)) in losers else n) for s, n in pairs]

    def _nearest(
        self, names: Sequence[str], subject: str, folders: Sequence[str], near: Path
    ) -> str | None:
        if len(names) < 2:
            return next(iter(names), None)
        merits = {name: self._merit(name, folders, near) for name in names}
        best = [name for name, merit in merits.items() if merit == max(merits.values())]
        if len(best) > 1:
            raise AmbiguousError(
                f"{subject} could belong to {len(best)} recordings of that name.",
                "recording",
                {name: str(self._files[name] or name) for name in best},
            )
        return best[0]

    def _merit(self, name: str, folders: Sequence[str], near: Path) -> tuple[int, ...]:
        file = self._files[name]
        own = folders_of(str(file.absolute())) if file else ()
        beside = folders_of(str(near.absolute()))
        return (
            shared_tail(own, folders),
            len(set(own) & set(folders)),
            shared_tail(own[::-1], beside[::-1]),
            len(set(own) & set(beside)),
        )


def twin_name(name: str, path: Path, other: Path) -> str:
    """Name the recording of `path`, whose name `other` has taken, by where their paths part."""
    ours, theirs = path.resolve().parts, other.resolve().parts
    depth = next((i for i, part in enumerate(ours) if theirs[i : i + 1] != (part,)), len(ours) - 1)
    return path.name if depth == len(ours) - 1 else f"{ours[depth]}_{name}"


def shared_tail(first: Sequence[str], second: Sequence[str]) -> int:
    """Count the last parts in which two paths agree."""
    pairs = list(zip(reversed(first), reversed(second), strict=False))
    return next((depth for depth, (a, b) in enumerate(pairs) if a != b), len(pairs))
