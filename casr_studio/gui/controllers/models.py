"""Starting the jobs that need the helper process: features, training, predicting, the demo.

The workflows load where they are used, so that the window starts without them.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from casr_studio.core.errors import AmbiguousError, InputError
from casr_studio.core.tiers import MAIN_TIER
from casr_studio.core.tracks import CASR
from casr_studio.gui.controllers.opening import Opener
from casr_studio.gui.dialogs.asking import ask_choice, ask_text, confirm
from casr_studio.gui.jobs.helper import Message
from casr_studio.gui.jobs.worker import Job, Worker
from casr_studio.gui.state.session import Session
from casr_studio.project import track_list
from casr_studio.workflows.track_record import is_held_back, judge_suggestions, show_anyway

if TYPE_CHECKING:
    from casr_studio.features.extraction import Extractor
    from casr_studio.workflows.compare.comparison import Comparison
    from casr_studio.workflows.train import Trained

_UNFINISHED = "unfinished_training"
_PUT_OFF = "tier_to_retrain"
"""A tier that was finished everywhere, and is retrained once a new recording arrives."""
_HELD_BACK = (
    "Correcting the suggestions has been more work than labelling from nothing, so they are held "
    "back. The model goes on learning, and they return when they would save work."
)


class Modeller(QObject):
    training_began = Signal()
    trained = Signal()
    demo_ready = Signal()

    def __init__(self, window: QWidget, session: Session, worker: Worker, opener: Opener) -> None:
        super().__init__(window)
        self._window, self._session, self._worker, self._opener = window, session, worker, opener
        self._keeps_up = True
        self._trainings: list[Job] = []
        self._adapting: Job | None = None
        session.project_changed.connect(self._offer_to_resume)
        worker.ended.connect(self._note_ending)

    @property
    def is_training(self) -> bool:
        return any(job in self._worker.jobs for job in self._trainings)

    def after_import(self, checkpoints: list[Path]) -> None:
        from casr_studio.workflows.predict import predict_new
        from casr_studio.workflows.train import add_run

        session, project = self._session, self._session.project
        assert project is not None
        lacks_features = any(own.has_video and not own.has_features for own in project.summaries())
        if lacks_features or (project.predictions.runs() and project.predictions.unpredicted()):
            title = "Extracting features" if lacks_features else "Predicting"
            self._submit(Job.calling(title, predict_new, session.folder, then=self._complain))
        if project.setting(_PUT_OFF) == session.tier and not checkpoints:
            self.keep_up()
        for path in checkpoints:

            def added(problems: list[str], name: str = path.name) -> None:
                session.hinted.emit(f"{name} is now one of the runs.")
                self._complain(problems)

            title = f"Importing {path.name}"
            self._submit(
                Job.calling(title, add_run, session.folder, path, session.tier, then=added)
            )

    def train(
        self, settings: dict[str, Any] | None = None, then: Callable[[], None] | None = None
    ) -> None:
        from casr_studio.workflows.train import train_project

        session, project = self._session, self._session.project
        assert project is not None
        if not any(own.progress and not own.test for own in project.summaries()):
            raise InputError(
                "There is nothing to train on yet. Label a few spans of a recording that is not "
                "marked as test, or drop label files."
            )
        if settings is not None:
            project.set_setting("recipe", settings)
        recipe: dict[str, Any] = project.setting("recipe", {})
        shown = session.recording.name if session.recording else None
        job = Job.calling("Training", train_project, session.folder, recipe, session.tier, shown)
        self._learn(job, self.train, then)

    def ask_to_train(self) -> None:
        from casr_studio.gui.dialogs.models import TrainDialog

        assert self._session.project is not None
        TrainDialog(self._window, self._session.project.setting("recipe", {}), self.train).open()

    def retrain(self) -> None:
        from casr_studio.workflows.train import retrain_project

        session = self._session
        job = Job.calling("Retraining", retrain_project, session.folder, session.tier)
        self._learn(job, self.retrain)

    def set_keeping_up(self, on: bool) -> None:
        self._keeps_up = on

    def keep_up(self) -> None:
        """Retrain in the background, if the user lets the model keep up and it has any use."""
        from casr_studio.workflows.train import keep_up

        session, project = self._session, self._session.project
        assert project is not None
        self._judge_suggestions()
        readable = [own for own in project.summaries() if own.has_features or own.has_video]
        has_use = any(own.progress < 1 or own.test for own in readable)
        project.set_setting(_PUT_OFF, None if has_use else session.tier)
        if self._keeps_up and has_use:
            job = Job.calling("Learning from your labels", keep_up, session.folder, session.tier)
            self._learn(job, None)

    def _judge_suggestions(self) -> None:
        session, project = self._session, self._session.project
        assert project is not None
        were_held_back = is_held_back(project, session.tier)
        judge_suggestions(project, session.tier)
        if were_held_back == is_held_back(project, session.tier):
            return
        session.refresh()
        if were_held_back:
            session.notices_outdated.emit()
            session.tell(["The model has learned enough to save you work: suggestions are back."])
        else:
            show = partial(session.change_project, partial(show_anyway, tier=session.tier))
            session.tell([_HELD_BACK], ("Show them anyway", show))

    def ask_to_refine(self) -> None:
        from casr_studio.gui.dialogs.models import run_titles
        from casr_studio.workflows.train import refine_run

        assert self._session.project is not None
        titles = run_titles(self._session.project, without_casr=True)
        if not titles:
            raise InputError("Refining needs a run without CASR. Drop one, or a checkpoint.")

        def refine(name: str) -> None:
            job = Job.calling("Refining", refine_run, self._session.folder, name)
            self._learn(job, partial(refine, name))

        text = "CASR learns from your labels to refine this run, which itself stays as it is."
        ask_choice(self._window, "Refine", text, titles, refine)

    def ask_to_predict(self) -> None:
        from casr_studio.gui.dialogs.models import PredictDialog, run_titles
        from casr_studio.workflows.predict import predict_project

        project, recording = self._session.project, self._session.recording
        assert project is not None
        assert recording is not None
        if not run_titles(project):
            raise InputError("There is no model yet. Press Train, or drop a run or a checkpoint.")

        def predict(runs: list[str] | None, names: list[str] | None, raw: bool) -> None:
            job = Job.calling("Predicting", predict_project, project.folder, runs, names, raw)
            self._submit(job, self._complain)

        PredictDialog(self._window, project, recording.name, predict).open()

    def ask_to_extract(self) -> None:
        from casr_studio.gui.dialogs.models import ExtractDialog
        from casr_studio.workflows.project_features import extract_again

        def extract(extractor: Extractor) -> None:
            folder, download = self._session.folder, extractor.needs_download
            job = Job.calling("Extracting features", extract_again, folder, extractor, download)
            start = partial(self._submit, job, self._complain)
            if download:
                text = f"{extractor.model} is not on this computer. Fetch it from huggingface.co?"
                confirm(self._window, text, "Download", start)
            else:
                start()

        ExtractDialog(self._window, extract).open()

    def ask_to_propose(self) -> None:
        from casr_studio.workflows.project_features import propose_segments

        session, recording = self._session, self._session.recording
        assert recording is not None
        advice = "Each group is a kind of segment. Shift+R names the one at the playhead."

        def propose(text: str) -> None:
            if not re.fullmatch(r"([2-9]|[1-9]\d)?", text.strip()):
                raise InputError("Type a number from 2 to 99, or nothing.")
            groups, title = int(text) if text.strip() else None, "Proposing segments"
            folder, tier = session.folder, session.tier
            job = Job.calling(title, propose_segments, folder, recording.name, tier, groups)
            self._submit(job, lambda _: session.tell([advice]))

        text = "How many kinds of action are there? Leave it empty to let the data decide."
        ask_text(self._window, "Propose segments", text, propose)

    def ask_to_compare(self) -> None:
        from casr_studio.gui.dialogs.comparing import CompareDialog, show_report
        from casr_studio.workflows.compare.comparison import compare

        def start(comparison: Comparison) -> None:
            self.training_began.emit()
            show = partial(show_report, self._window)
            self._worker.submit(Job.calling("Comparing", compare, comparison, then=show))

        project = self._session.project
        CompareDialog(self._window, project.folder if project else None, start).open()

    def open_demo(self) -> None:
        from casr_studio.demo.project import fill_demo

        self._opener.start("Demo")
        session = self._session
        assert session.project is not None
        session.project.set_setting("synthetic", True)

        def train(held_out: str) -> None:
            session.show_recording(held_out)
            self.train(then=partial(self._show_demo, held_out))

        self._submit(
            Job.calling("Drawing the demo's videos", fill_demo, session.folder, then=train)
        )

    def _show_demo(self, name: str) -> None:
        """Let the user correct the model, as if the truth were unknown."""
        recording, layers = self._session.recording, self._session.corrections
        if recording and layers and recording.name == name and not len(layers.reviewed):
            self._session.change(partial(track_list.start_from, source=CASR))
            self.demo_ready.emit()

    def _learn(
        self, job: Job, again: Callable[[], object] | None, then: Callable[[], None] | None = None
    ) -> None:
        """Queue a training, and adapting after it. `again` repeats a request that the user made."""
        from casr_studio.workflows.train import adapt_project

        session, tier = self._session, self._session.tier
        assert session.project is not None

        def finish(trained: Trained | None) -> None:
            if trained is None:
                return
            if again:
                session.tell([trained.summary])
                self.trained.emit()
            self._complain(trained.problems)
            if then:
                then()
            if not self.is_training:
                title = "Adapting to the unlabelled recordings"
                self._adapting = Job.calling(title, adapt_project, session.folder, tier)
                self._submit(self._adapting)

        if self._adapting:
            self._adapting.quiet = True
            self._adapting.cancelled.set()  # Its model is about to be outdated.
        if again:
            session.change_project(partial(show_anyway, tier=tier))
            job.on_question = partial(self._ask_about_gaps, tier=tier, then=again)
            self.training_began.emit()
        self._trainings = [own for own in self._trainings if own in self._worker.jobs] + [job]
        session.project.set_setting(_UNFINISHED, {"tier": tier, "title": job.title})
        self._submit(job, finish)

    def _ask_about_gaps(self, error: AmbiguousError, tier: int, then: Callable[[], object]) -> None:
        from casr_studio.workflows.project_examples import Gaps, answer_gaps

        def answer(choice: str) -> None:
            self._session.change_project(partial(answer_gaps, meaning=Gaps(choice), tier=tier))
            then()

        self._forget_unfinished()
        ask_choice(self._window, "Train", str(error), error.choices, answer)

    def _note_ending(self, job: Job, _: Message) -> None:
        if job in self._trainings and not self.is_training:
            self._forget_unfinished(job.arguments[0])

    def _forget_unfinished(self, folder: Path | None = None) -> None:
        if self._session.project and folder in (None, self._session.folder):
            self._session.project.set_setting(_UNFINISHED, None)

    def _offer_to_resume(self) -> None:
        session = self._session
        unfinished = session.project.setting(_UNFINISHED) if session.project else None
        if not unfinished or self.is_training:
            return

        def resume() -> None:
            if session.project and session.recording:
                tiers = [tier.id for tier in session.project.tiers]
                tier = unfinished["tier"] if unfinished["tier"] in tiers else MAIN_TIER
                session.set_track(session.recording.own_track(tier))
                (self.train if unfinished["title"] == "Training" else self.retrain)()

        session.tell(["A training was under way when this project was closed."], ("Resume", resume))

    def _complain(self, problems: list[str]) -> None:
        self._session.complain(*problems)

    def _submit(self, job: Job, then: Callable[[Any], object] | None = None) -> None:
        """Queue a job on the open project. What follows it is skipped if that has closed."""
        session, folder, then = self._session, self._session.folder, then or job.then

        def finish(result: object) -> None:
            if session.project and session.folder == folder:
                session.reload()
                if then:
                    then(result)

        job.then = finish
        self._worker.submit(job)
