"""What a project has to learn from in one tier, and what it cannot use."""

from collections import defaultdict
from dataclasses import dataclass, replace
from enum import StrEnum

from casr_studio.core.errors import AmbiguousError, CasrError, InputError
from casr_studio.core.labels import BACKGROUND, BLANK
from casr_studio.core.progress import SILENT, Monitor
from casr_studio.core.segmentation import Segmentation
from casr_studio.core.tiers import MAIN_TIER
from casr_studio.core.words import counted, listed
from casr_studio.features.model_inputs import model_input
from casr_studio.learning.examples import Example, TrainingSet
from casr_studio.project.project import Project
from casr_studio.project.recording import Recording
from casr_studio.workflows.project_features import fill_features

_GAPS_ASKED = "gaps_asked"
_LEAST_GAPS, _LEAST_BLANK = 0.05, 0.02
"""Shares of all frames, and of the gaps. A frame or two of either says nothing."""


class Gaps(StrEnum):
    """What the frames between people's labels mean."""

    BLANK = "blank"
    UNLABELLED = "unlabelled"


@dataclass(frozen=True)
class ProjectExamples:
    """People's labels on the rows of their features."""

    training_set: TrainingSet
    test: tuple[Example, ...]
    left_out: tuple[str, ...]
    """A sentence for each labelled recording that cannot be used."""

    def checked(self) -> TrainingSet:
        """Return the training set, or say why it is empty."""
        if not self.training_set.examples:
            advice = "Label some frames of a recording that is not marked as test."
            raise InputError(
                f"There is nothing to train on. {' '.join(self.left_out[:3]) or advice}"
            )
        return self.training_set

    def summary(self) -> str:
        names = [example.name for example in self.training_set.examples]
        return f"Trained on {counted(len(names), 'recording')}: {listed(names)}."


def project_examples(
    project: Project, tier: int = MAIN_TIER, monitor: Monitor = SILENT
) -> ProjectExamples:
    """Gather a tier's labelled recordings, extracting features from the videos that lack them."""
    summaries = sorted(project.summaries())  # As a bundle lists them, for the same result.
    labelled = [own.name for own in summaries if own.progress]
    failures = fill_features(project, monitor, wanted=labelled)
    train, test, left_out = list[Example](), list[Example](), list[str]()
    for name in labelled:
        recording = project[name]
        if not len(people := recording.people(tier)):
            continue
        try:
            (test if recording.test else train).append(example_of(recording, people))
        except CasrError as error:
            failure = next((line for line in failures if line.startswith(f"{name} ")), None)
            left_out.append(f"Left out: {failure or error}")
    train, test = _of_one_kind(train, test, left_out)
    used = {label for example in train for label in example.labels.names}
    if {BLANK, BACKGROUND} <= used:  # Two classes for one thing could only be confused.
        train = [replace(e, labels=e.labels.renamed({BLANK: BACKGROUND}).merged()) for e in train]
        used.remove(BLANK)
    ids = {label.name: label.id for label in project.labels if label.name in used}
    labels = (*ids, *([BLANK] if BLANK in used else []))
    training_set = TrainingSet(tuple(train), labels, ids, project.tiers[tier].name)
    return ProjectExamples(training_set, tuple(test), tuple(left_out))


def example_of(recording: Recording, labels: Segmentation) -> Example:
    """Lay labels on the rows of a recording's features, or say why it has none to read."""
    media = recording.media
    if media.features is None:
        raise InputError(f"{recording.name} has no features. Add its video or features.")
    if not media.features.path.exists():
        raise InputError(
            f"The features of {recording.name} are no longer at {media.features.path}. "
            "Choose File → Find moved files."
        )
    features = model_input(media.features)
    media = media.fitted([features.steps], features.path.name, "start")
    return Example(recording.name, features, media.on_steps(labels, features.steps))


def _of_one_kind(
    train: list[Example], test: list[Example], left_out: list[str]
) -> tuple[list[Example], list[Example]]:
    """Keep the kind of features that has the most labelled recordings to train on."""

    def kind(example: Example) -> tuple[str, int]:
        return example.features.origin, example.features.width

    groups = defaultdict(list)
    for example in train:
        groups[kind(example)].append(example)
    if not groups:
        return train, test
    chosen = max(groups.values(), key=len)
    left_out += [
        f"Left out: {example.name} has other features than {chosen[0].name}. Add the same kind, "
        "or give every video the same with Model → Extract features."
        for example in (*train, *test)
        if kind(example) != kind(chosen[0])
    ]
    return chosen, [example for example in test if kind(example) == kind(chosen[0])]


def check_gaps(project: Project, tier: int = MAIN_TIER) -> None:
    """Ask, unless the project has been asked before, where there are gaps and nothing blank.

    A model that has seen no blank frame gives every frame an action. That is right where a
    recording has been labelled from end to end without one, so then there is nothing to ask.
    """
    if tier in project.setting(_GAPS_ASKED, []):
        return
    frames = gaps = blank = 0
    nothing = {BLANK, *project.labels.background}
    for summary in project.summaries():
        is_used = summary.progress and not summary.test
        if is_used and len(people := project[summary.name].people(tier)):
            if people.labelled_frames > (1 - _LEAST_GAPS) * people.length:
                return
            frames += people.length
            gaps += people.length - people.labelled_frames
            blank += sum(stop - start for start, stop, label, _ in people if label in nothing)
    if blank < _LEAST_BLANK * gaps:
        raise AmbiguousError(
            f"In the recordings that have labels, {gaps / frames:.0%} of the frames have none. "
            "Marking a recording done makes its gaps blank. What do these gaps mean?",
            "gaps",
            {
                Gaps.BLANK: "Nothing of interest happens there. The model learns to leave such "
                "frames blank",
                Gaps.UNLABELLED: "Nobody has looked there yet. The model gives every frame one of "
                "the labels",
            },
        )


def answer_gaps(project: Project, meaning: Gaps, tier: int = MAIN_TIER) -> None:
    """Blank gaps are a step that can be undone, after which Train asks again."""
    if meaning is Gaps.UNLABELLED:
        project.set_setting(_GAPS_ASKED, sorted({tier, *project.setting(_GAPS_ASKED, [])}))
        return
    with project.step("Take the gaps as blank"):
        for summary in project.summaries():
            if 0 < summary.progress < 1 and len(project[summary.name].people(tier)):
                project[summary.name].blank_the_gaps(tier)
