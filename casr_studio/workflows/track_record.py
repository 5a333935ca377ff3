"""How right a project's models were on new recordings, and whether their suggestions save work.

Each finished recording is scored against the suggestion that it had before anyone looked.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from casr_studio.analysis.mending import Mending, mending_by_label
from casr_studio.analysis.scores import count
from casr_studio.core.labels import BLANK
from casr_studio.core.words import counted
from casr_studio.project.project import Project

TOLERANCE_SECONDS, REACH_SECONDS = 0.5, 3.0
_RECENT, _DECIDING, _LONGEST_TREND = 5, 2, 100
_HELD_BACK = "suggestions_held_back"
"""By tier: true while they are held back, and false once the user has overruled that."""


class Trial(NamedTuple):
    """A finished recording, against a model that had learned from so many `examples`."""

    recording: str
    examples: int
    frames: int
    correct_frames: int
    by_label: dict[str, Mending]

    @property
    def mending(self) -> Mending:
        return sum(self.by_label.values(), Mending())


@dataclass(frozen=True)
class TrackRecord:
    trials: tuple[Trial, ...] = ()
    """The latest model's come last."""

    @property
    def recent(self) -> tuple[Trial, ...]:
        return self._last(_RECENT)

    @property
    def saves_work(self) -> bool:
        """It gets the benefit of the doubt until a recording is finished."""
        total = sum((trial.mending for trial in self._last(_DECIDING)), Mending())
        return total.cost <= total.unaided_cost

    def by_label(self) -> dict[str, Mending]:
        """Return the recent counts, the label that takes the most work first."""
        totals: defaultdict[str, Mending] = defaultdict(Mending)
        for trial in self.recent:
            for label, mending in trial.by_label.items():
                totals[label] += mending
        totals.pop(BLANK, None)
        return dict(sorted(totals.items(), key=lambda pair: -pair[1].cost))

    def trend(self) -> dict[int, float]:
        """Return the share of frames that were right, by the number of recordings learned from."""
        groups: defaultdict[int, list[Trial]] = defaultdict(list)
        for trial in self.trials:
            groups[trial.examples].append(trial)
        return {examples: _accuracy(tuple(trials)) for examples, trials in groups.items()}

    def summary(self) -> str:
        recent = self.recent
        if not recent:
            return (
                "Finish a recording that had suggestions, and this says how right they were, "
                "label by label."
            )
        total = sum((trial.mending for trial in recent), Mending())
        which = counted(len(recent), "new recording") if len(recent) > 1 else "new recording"
        saved = 1 - total.cost / total.unaided_cost
        work = f"That saves about {5 * round(20 * saved)}% of the work."
        return (
            f"On the last {which} the model had {_accuracy(recent):.0%} of the frames right, and "
            f"{total.right:,} of {total.segments:,} boundaries within half a second. "
            f"{work if saved > 0.025 and self.saves_work else 'That does not save work yet.'}"
        )

    def _last(self, number: int) -> tuple[Trial, ...]:
        """Return the last trials, and with them every other trial of the same models."""
        least = self.trials[-number:][0].examples if self.trials else 0
        return tuple(trial for trial in self.trials if trial.examples >= least)


def verdict(mending: Mending) -> str:
    """Say in a few words how a model does on one label."""
    found = mending.right + mending.misplaced
    if mending.false_alarms > max(found / 2, mending.missed):
        return "false alarms"
    if mending.missed > found / 2:
        return "often missed" if found else "never found"
    return "reliable" if mending.right >= 2 * mending.misplaced else "starts are off"


def track_record(project: Project, tier: int, most: int = _LONGEST_TREND) -> TrackRecord:
    """Score the `most` finished recordings that the latest models first met."""
    trials = []
    with project.snapshot():
        for name in project.predictions.first_suggested(tier):
            recording = project[name]
            truth, first = recording.people(tier), project.predictions.first(recording, tier)
            if first is None or truth.labelled_frames < truth.length:
                continue
            frames_in = recording.media.timebase.frames_in
            counts = count(first.segmentation, truth)
            by_label = mending_by_label(
                first.segmentation, truth, frames_in(TOLERANCE_SECONDS), frames_in(REACH_SECONDS)
            )
            trials.append(
                Trial(name, first.examples, counts.frames, counts.correct_frames, by_label)
            )
            if len(trials) == most:
                break
    return TrackRecord(tuple(reversed(trials)))


def is_held_back(project: Project, tier: int) -> bool:
    return bool(project.setting(_HELD_BACK, {}).get(str(tier)))


def judge_suggestions(project: Project, tier: int) -> None:
    """Hold a tier's suggestions back while they cost more than they save, unless overruled."""
    held = project.setting(_HELD_BACK, {})
    if track_record(project, tier, _DECIDING).saves_work:
        held.pop(str(tier), None)
    else:
        held.setdefault(str(tier), True)
    project.set_setting(_HELD_BACK, held)


def show_anyway(project: Project, tier: int) -> None:
    if is_held_back(project, tier):
        project.set_setting(_HELD_BACK, project.setting(_HELD_BACK) | {str(tier): False})


def _accuracy(trials: tuple[Trial, ...]) -> float:
    return sum(trial.correct_frames for trial in trials) / sum(trial.frames for trial in trials)
