"""Moving the playhead: shuttling, and jumping to boundaries, doubts and disagreements."""

import re
from collections import Counter
from collections.abc import Sequence

from PySide6.QtCore import QObject

from casr_studio.analysis.differences import Span, disagreements, habit_errors
from casr_studio.analysis.statistics import transition_counts
from casr_studio.core.errors import InputError
from casr_studio.core.progress import Monitor, Progress
from casr_studio.core.timebase import Timebase
from casr_studio.core.tracks import Role
from casr_studio.gui.jobs.newest_only import NewestOnly
from casr_studio.gui.player.player import Player
from casr_studio.gui.state.session import Session
from casr_studio.project.project import Project
from casr_studio.project.recording import Recording
from casr_studio.workflows.review import Place, review_queue, unreviewed_places

_DOUBTFUL = 0.2
SPEEDS = (0.1, 0.25, 0.5, 1.0, 1.5, 2.0, 4.0, 8.0, 16.0)


def clock(time_seconds: float) -> str:
    """Write a time as [h:]m:ss.mmm."""
    seconds, milliseconds = divmod(round(1000 * time_seconds), 1000)
    hours, minutes = divmod(seconds // 60, 60)
    start = f"{hours}:{minutes:02}" if hours else str(minutes)
    return f"{start}:{seconds % 60:02}.{milliseconds:03}"


def parse_place(timebase: Timebase, text: str) -> int:
    """Read '120' or '1,200' as a frame, and '4.5', '4s' or '1:04.5' as a time."""
    text = text.strip().lower()
    if re.fullmatch(r"\d{1,12}|\d{1,3}(,\d{3}){1,3}", text):
        return min(int(text.replace(",", "")), timebase.frames - 1)
    if not re.fullmatch(r"(\d{1,6}:){0,2}\d{1,9}([.,]\d*)?\s*s?", text):
        raise InputError(f"{text!r} is no frame or time. Type 120, 4.5s or 1:04.5.")
    parts = text.removesuffix("s").replace(",", ".").split(":")
    seconds = sum(float(part) * 60**power for power, part in enumerate(reversed(parts)))
    return min(int(timebase.nearest_frames(seconds)), timebase.frames - 1)


class Navigator(QObject):
    def __init__(self, session: Session, player: Player) -> None:
        super().__init__(session)
        self._session, self._player = session, player
        self.speed = 1.0
        self.loop: Span | None = None
        self._usual: Counter[tuple[str, str]] = Counter()
        self._habits: tuple[tuple[object, ...], list[Span]] = ((), [])
        self._awaits_doubt: Recording | None = None
        session.tracks_changed.connect(self._go_once_doubt_is_known)
        self._counting = NewestOnly(self)
        self._counting.finished.connect(self._take_usual)
        self._counted: object = None
        session.media_changed.connect(lambda: self._set_loop(None))

    def toggle_play(self) -> None:
        if self._player.speed:
            self._player.pause()
        else:
            self._player.play(self.speed)

    def shuttle(self, direction: int) -> None:
        """Play in a direction; each further press doubles the speed."""
        going = self._player.speed * direction
        self._player.play(direction * (min(2 * going, SPEEDS[-1]) if going > 0 else self.speed))

    def set_speed(self, speed: float) -> None:
        self.speed = speed
        if self._player.speed:
            self._player.play(speed if self._player.speed > 0 else -speed)
        else:
            self._player.speed_changed.emit(0.0)

    def change_speed(self, notches: int) -> None:
        now = abs(self._player.speed) or self.speed
        index = min(range(len(SPEEDS)), key=lambda index: abs(SPEEDS[index] - now))
        self.set_speed(SPEEDS[min(max(index + notches, 0), len(SPEEDS) - 1)])

    def go(self, frame: int) -> None:
        self._player.seek(min(max(frame, 0), self._session.frames - 1))

    def seconds_away(self, seconds: float) -> int:
        timebase, frame = self._session.media.timebase, self._player.frame
        if timebase.times is None:
            return frame + timebase.frames_in(seconds)
        return int(timebase.nearest_frames(timebase.seconds(frame) + seconds))

    def skip(self, seconds: float) -> None:
        self.go(self.seconds_away(seconds))

    def toggle_loop(self, span: Span) -> None:
        self._set_loop(None if self.loop else span)
        if self.loop:
            self.go(span[0])
            self._player.play(self.speed)

    def loop_boundary(self, boundary: int | None) -> None:
        """Loop the second on either side of a boundary."""
        if boundary is not None:
            reach = max(1, self.seconds_away(1) - self.seconds_away(-1)) // 2 + 1
            self.toggle_loop(
                (max(boundary - reach, 0), min(boundary + reach, self._session.frames))
            )

    def _set_loop(self, span: Span | None) -> None:
        self.loop = span
        self._player.set_loop(span)
        self._session.marks_changed.emit()

    def to_boundary(self, direction: int) -> None:
        """Go to the next boundary or point event of the track being edited."""
        corrections = self._session.corrections
        assert corrections is not None
        frames = {*corrections.shown.boundaries[:-1].tolist()}
        frames.update(point.frame for point in corrections.track.points)
        self._to_next(sorted(frames), direction, "boundary")

    def to_disagreement(self, direction: int) -> None:
        if pair := self._session.compared:
            spans = disagreements(pair[0].segmentation, pair[1].segmentation)
            what = f"disagreement between {pair[0].title} and {pair[1].title}"
            self._to_next([start for start, _ in spans], direction, what)
        else:
            self._session.hinted.emit("Right-click a track's name to compare it with another.")

    def habits(self) -> list[Span]:
        """Return where the last prediction follows the usual order of actions against the truth."""
        lanes = self._session.lanes
        truth = next((lane for lane in lanes if lane.is_truth and lane.role is Role.TRUTH), None)
        predictions = [lane for lane in lanes if lane.role is Role.PREDICTION]
        if truth is None or not predictions:
            return []
        self._count_usual_order()
        key = (predictions[-1].segmentation, truth.segmentation, self._usual)
        if key != self._habits[0]:
            self._habits = (key, habit_errors(*key, self._session.background))
        return self._habits[1]

    def to_habit(self, direction: int) -> None:
        starts = [start for start, _ in self.habits()]
        self._to_next(starts, direction, "place where the usual order misled the model")

    def places(self) -> list[Place]:
        corrections = self._session.corrections
        return unreviewed_places(corrections, self._session.doubt) if corrections else []

    def to_doubt(self) -> None:
        """Go to the next doubtful suggestion, or to the next of any if none is doubtful."""
        places = self.places()
        doubtful = [place for place in places if place.doubt > _DOUBTFUL] or places
        self._to_next([place.start for place in doubtful], 1, "unreviewed suggestion")

    def _to_most_doubtful(self) -> None:
        if places := self.places():
            self.go(max(places, key=lambda place: place.doubt).start)

    def review(self, name: str | None = None) -> None:
        """Open a recording, by default the most doubtful, at its most doubtful place."""
        session = self._session
        queue = review_queue(session.project) if session.project else []
        if name is None and not queue:
            session.hinted.emit("No recording has suggestions left to review.")
            return
        session.show_recording(name or queue[0][0])
        self._awaits_doubt = session.recording
        self._go_once_doubt_is_known()

    def _go_once_doubt_is_known(self) -> None:
        session = self._session
        if self._awaits_doubt and (session.idle or session.doubt is not None):
            awaited, self._awaits_doubt = self._awaits_doubt, None
            if awaited is session.recording:
                self._to_most_doubtful()

    def shutdown(self) -> None:
        self._counting.shutdown()

    def _to_next(self, frames: Sequence[int], direction: int, what: str) -> None:
        ahead = [frame for frame in frames if (frame - self._player.frame) * direction > 0]
        if ahead:
            self.go(ahead[0 if direction > 0 else -1])
        else:
            self._session.hinted.emit(
                f"There is no {'later' if direction > 0 else 'earlier'} {what}."
            )

    def _count_usual_order(self) -> None:
        """Count the training labels' transitions, again only after training or importing."""
        opened, background = self._session.project, self._session.background
        assert opened is not None
        folder, tier = opened.folder, self._session.tier
        state = (folder, tier, background, len(opened), opened.predictions.runs()[-1:])
        if state == self._counted:
            return
        self._counted = state

        def count(monitor: Monitor) -> Counter[tuple[str, str]]:
            counts: Counter[tuple[str, str]] = Counter()
            with Project(folder) as project:
                for summary in project.summaries():
                    monitor.report(Progress("Counting", 0, 1))
                    if not summary.test:
                        counts += transition_counts(
                            [project[summary.name].people(tier).without_blank()], background
                        )
            return counts

        self._counting.submit(count)

    def _take_usual(self, usual: Counter[tuple[str, str]]) -> None:
        if usual != self._usual:
            self._usual = usual
            self._session.tracks_changed.emit()
