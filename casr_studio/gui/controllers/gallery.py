"""The gallery's page of clips, what the user says of them, and the page that comes next."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtWidgets import QWidget

from casr_studio.core import edits
from casr_studio.core.errors import InputError
from casr_studio.core.labels import Label
from casr_studio.core.progress import Monitor
from casr_studio.core.tracks import Role
from casr_studio.gui.controllers.editing import Editor
from casr_studio.gui.controllers.gallery_saving import Saver
from casr_studio.gui.dialogs.finder import find_label
from casr_studio.gui.jobs.newest_only import NewestOnly
from casr_studio.gui.player.player import Player
from casr_studio.gui.state.gallery_page import Page, Seen
from casr_studio.gui.state.session import Session
from casr_studio.gui.state.watching import Watching
from casr_studio.workflows.gallery import Clip, Listing, Query, side_by_side

if TYPE_CHECKING:
    from casr_studio.workflows.gallery_lists import Lists, Ranked

_PAGES_REMEMBERED = 200
_MILLISECONDS_TO_PAINT = 40
"""Ranking waits so long, or it would compete with the answer to the key that asked for it."""


@dataclass
class _Turn:
    """One of the gallery's steps, with the pages that undoing and redoing it bring back."""

    step: int
    before: Page
    after: Page


class Gallery(QObject):
    switched = Signal()
    changed = Signal()
    progressed = Signal(object)
    features_needed = Signal()

    def __init__(
        self, window: QWidget, session: Session, player: Player, watching: Watching, editor: Editor
    ) -> None:
        super().__init__(window)
        self._window, self._session, self._player = window, session, player
        self._watching, self._editor = watching, editor
        self.is_open, self.size = False, 12
        self.page = Page(Query(Listing.SUGGESTIONS, 0, 0))
        self.pointed: Clip | None = None
        self.ranked: Ranked | None = None
        self.upcoming: list[Clip] = []
        """The next page, were this one accepted as it stands."""
        self._lists: Lists | None = None
        self._passed: set[Clip] = set()
        self._left: dict[Query, Page] = {}
        self._examples: dict[tuple[int, int], Clip] = {}
        self._turns: list[_Turn] = []
        self._step = self._asked = self._answered = 0
        self._ranking, self._saver = NewestOnly(self), Saver(self)
        self._soon = QTimer(self, singleShot=True, interval=_MILLISECONDS_TO_PAINT)
        self._soon.timeout.connect(self._rank)
        self._saver.ended.connect(self._note_saved)
        self._ranking.finished.connect(self._take)
        self._ranking.failed.connect(session.complain)
        self._ranking.progressed.connect(self.progressed)
        session.project_changed.connect(self._forget)
        session.recordings_changed.connect(self._follow)

    @property
    def idle(self) -> bool:
        return self._ranking.idle and self._saver.step is None and not self._soon.isActive()

    @property
    def is_ranked(self) -> bool:
        """Whether `ranked` and `upcoming` take the latest marks and changes into account."""
        return self._answered == self._asked

    @property
    def label(self) -> Label | None:
        return next((own for own in self._session.labels if own.id == self.page.query.label), None)

    @property
    def room(self) -> int:
        """How many clips a page holds beside the example, where it has one."""
        return max(1, self.size - (self.page.query.listing is Listing.ALIKE))

    def shutdown(self) -> None:
        self.is_open = False
        self._saver.shutdown()
        self._ranking.shutdown()

    def toggle(self) -> None:
        """Open the gallery where work was left or, else, on the label at the playhead."""
        session = self._session
        if self.is_open:
            self.close()
        elif self.label and (self.page.query.listing is not Listing.ALIKE or self.page.answers):
            self.open(self.page.query.listing, self.label.name)
        elif not session.labels:
            raise InputError("The gallery shows one label's clips. Add a label first.")
        else:
            here = self._editor.shown.label_at(self._player.frame)
            first = min(session.labels, key=lambda own: (own.background, own.name != here))
            has_model = any(lane.role is Role.PREDICTION for lane in session.lanes)
            self.open(Listing.SUGGESTIONS if has_model else Listing.LABELS, first.name)

    def open(self, listing: Listing, label: str, example: Clip | None = None) -> None:
        session = self._session
        if session.project is None or session.recording is None:
            return
        self._player.pause()
        self._watching.stop()
        key = (session.tier, session.project.labels[label].id)
        if example:
            self._examples[key] = example
        query = Query(listing, *key, self._examples.get(key) if listing is Listing.ALIKE else None)
        was_open, self.is_open = self.is_open, True
        if not was_open:
            self.switched.emit()
        if query == self.page.query and self._step == self._last_step() and self.page.clips:
            self._show(self.page)
        else:
            self._left[self.page.query], self._passed = self.page, set()
            self._show(Page(query, answers=self._left.pop(query, Page(query)).answers))
        summaries = session.project.summaries() if listing is Listing.ALIKE else []
        if any(own.has_video and not own.has_features for own in summaries):
            self.features_needed.emit()

    def close(self) -> None:
        if self.is_open:
            self.is_open = False
            self.switched.emit()
            if self.page.answers.keys() & self.page.clips:
                self._session.hinted.emit("The marks on the gallery's page wait there for Enter.")

    def more_like_this(self) -> None:
        """Take the clip that is pointed at, else the marked span, else the segment, as example."""
        session, editor = self._session, self._editor
        if self.is_open:
            clip, label = self.pointed, self.label
            if clip and label and (said := self.page.answers.get(clip, label.name)):
                self.open(Listing.ALIKE, said, clip)
            else:
                session.hinted.emit("Point at a clip that has a label, to find more like it.")
            return
        assert session.recording is not None
        self._player.pause()
        start, stop = editor.target()
        example = Clip(session.recording.name, start, stop, session.media)
        inside = editor.shown.gaps_blanked().restricted(edits.mask(session.frames, start, stop))
        first, *others = inside.names

        def name(label: str) -> None:
            editor.paint(start, stop, label)
            self.open(Listing.ALIKE, label, example)

        if first and not others and not editor.is_group(first):
            self.open(Listing.ALIKE, first, example)
        elif editor.marked() or first:
            find_label(self._window, "What is this an example of?", session.labels, name)
        else:
            session.hinted.emit("Mark an example first: I at its start, and O at its end.")

    def show_on_timeline(self, clip: Clip) -> None:
        self.close()
        self._session.show_recording(clip.recording)
        self._player.seek(clip.start)
        self._session.set_marks(clip.start, clip.stop)

    def resize(self, size: int) -> None:
        """Clips that no longer fit keep their marks, and come back in their turn."""
        self.size = size
        if self.is_open and self.page.is_full and len(self.page.clips) != self.room:
            self._fill(self.page, self.upcoming)
            self._show(self.page)

    def answer(self, clip: Clip, label: str | None) -> None:
        """Say what a clip is instead, or with None only what it is not. Again takes that back."""
        answers, own = dict(self.page.answers), self.label and self.label.name
        if label == own or (clip in answers and label in (None, answers[clip])):
            answers.pop(clip, None)
        else:
            answers[clip] = label
        self.page.mark(answers)
        self._note_answers()

    def reject_all(self) -> None:
        """Reject the clips without a mark or, if all have one, take the rejections back."""
        answers, clips = self.page.answers, self.page.clips
        if unmarked := [clip for clip in clips if clip not in answers]:
            self.page.mark(answers | dict.fromkeys(unmarked))
        else:
            self.page.mark({clip: own for clip, own in answers.items() if own is not None})
        self._note_answers()

    def travel(self, back: bool) -> bool:
        """Undo or redo a mark on the page that is on show, and tell whether there was one."""
        if moved := self.is_open and self.page.travel(back):
            self._note_answers()
        return moved

    def shows(self, step: int) -> bool:
        """Tell whether undoing or redoing a step changes the page that is on show."""
        return self.is_open and any(turn.step == step for turn in self._turns)

    def note_seen(self, clip: Clip, seen: Seen) -> None:
        if clip in self.page.clips and self.page.seen.get(clip) not in (seen, Seen.WHOLE):
            self.page.seen[clip] = seen
            self.changed.emit()

    def verdicts(self) -> dict[Clip, str | None]:
        """Return what Enter would store, which leaves out the clips that have not been shown."""
        page, label = self.page, self.label
        shown = (clip for clip in page.clips if page.seen.get(clip) in (Seen.PARTLY, Seen.WHOLE))
        return {clip: page.answers.get(clip, label.name) for clip in shown} if label else {}

    def obstacle(self) -> str:
        """Say why the page cannot be accepted yet, or return ''."""
        verdicts, seen = self.verdicts(), self.page.seen
        if any(own is None and clip.needs_answer for clip, own in verdicts.items()):
            return "Say what the rejected clips are instead: a label's key, or E for nothing."
        if any(own is not None and seen[clip] is Seen.PARTLY for clip, own in verdicts.items()):
            return "Let the clips play to their end once."
        if not verdicts and (not self.page.clips or self.page.clips - seen.keys()):
            return "No clip has been shown yet."
        return ""

    def accept(self) -> None:
        """Store the page as one step, and turn it. Clips that are still loading stay."""
        page, verdicts = self.page, self.verdicts()
        if obstacle := self.obstacle():
            self._session.hinted.emit(obstacle)
            return
        if not verdicts:
            self.skip()
            return
        step = self._saver.save(self._session.folder, page.query, verdicts)
        self._turn([clip for clip in page.clips if clip not in page.seen], verdicts)
        self._turns = [*self._turns[-_PAGES_REMEMBERED:], _Turn(step, page, self.page)]

    def _note_saved(self, step: int, error: Exception | None) -> None:
        """A step that failed looks like one that was undone, so its page comes back."""
        self._session.reload()
        if error:
            self._turns = [turn for turn in self._turns if turn.step != step]
            raise error
        if self._last_step() == step:
            self._session.hinted.emit("The page is saved.")

    def skip(self) -> None:
        """Turn the page, and say nothing of its clips."""
        if self.page.clips:
            if self.page.query.listing is not Listing.LABELS:
                self._answered = 0  # The next page was ranked as if this one were accepted.
            self._turn([], {})

    def _turn(self, staying: list[Clip], stored: dict[Clip, str | None]) -> None:
        old = self.page
        self._passed |= set(old.clips) - set(staying)
        answers = {clip: own for clip, own in old.answers.items() if clip not in stored}
        page = Page(old.query, staying, answers)
        if self.is_ranked:
            self._fill(page, self.upcoming)
        self._show(page)

    def _fill(self, page: Page, clips: list[Clip]) -> None:
        """The suggestions end with a page, so that nobody accepts what follows them unawares."""
        clips = (page.clips + clips)[: self.room]
        page.clips = side_by_side([clip for clip in clips if clip.suggested == clips[0].suggested])
        page.is_full = bool(page.clips)

    def _show(self, page: Page) -> None:
        if page.query != self.page.query:
            self.ranked = None
        self.page, self.upcoming, self._step = page, [], self._last_step()
        self._ask()
        self.changed.emit()

    def _note_answers(self) -> None:
        if self.page.query.listing is not Listing.LABELS:
            self._ask()
        self.changed.emit()

    def _ask(self) -> None:
        self._asked += 1
        self._soon.start()

    def _rank(self) -> None:
        """Rank the rest of the list, taking the page's clips to be as they are marked."""
        if not self.is_open or self._saver.step:
            return
        page = self.page
        assumed = {clip: clip not in page.answers for clip in page.clips}
        arguments = (page.query, self.room, assumed, set(self._passed))
        folder, number = self._session.folder, self._asked

        def rank(monitor: Monitor) -> tuple[int, Ranked]:
            from casr_studio.workflows.gallery_lists import Lists

            lists = self._lists
            if lists is None or lists.folder != folder:
                lists = self._lists = Lists(folder)
            return number, lists.ranked(*arguments, monitor)

        self._ranking.submit(rank)

    def _take(self, result: tuple[int, Ranked]) -> None:
        number, ranked = result
        if number != self._asked or not self.is_open:
            return
        page, self.ranked, self._answered = self.page, ranked, number
        if page.query.example is None and ranked.example:
            page.query = replace(page.query, example=ranked.example)
            self._examples[page.query.tier, page.query.label] = ranked.example
        if page.is_full or not (ranked.clips or page.clips):
            self.upcoming = ranked.clips
        else:
            self._fill(page, ranked.clips)
            self._ask()
        self.changed.emit()

    def _last_step(self) -> int:
        step = self._session.project.last_step() if self._session.project else None
        return self._saver.step or (step.number if step else 0)

    def _follow(self) -> None:
        """Bring back the page of a step that was undone or redone, and keep up with the rest."""
        if not self.is_open:
            return
        before, now = self._step, self._last_step()
        turn = next((own for own in self._turns if own.step == max(before, now)), None)
        if self._session.recording is None:
            self.close()
        elif before != now and turn:
            page = turn.before if now < before else turn.after
            self._passed -= set(page.clips)
            self._show(page)
        elif self.label is None:
            self.close()
        elif before != now:
            self._show(Page(self.page.query, answers=self.page.answers))
        else:
            self._ask()

    def _forget(self) -> None:
        self.page = Page(Query(Listing.SUGGESTIONS, 0, 0))
        self.close()
        self._left, self._examples, self._turns, self._passed = {}, {}, [], set()
        self._asked += 1
        self._lists = self.ranked = None
