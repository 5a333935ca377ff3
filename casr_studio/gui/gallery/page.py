"""The gallery as a page of the window: its choices above the clips, and its keys under them."""

from collections.abc import Callable
from functools import partial
from html import escape

from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QKeyEvent, QKeySequence
from PySide6.QtWidgets import (
    QComboBox,
    QHBoxLayout,
    QLabel,
    QMenu,
    QPushButton,
    QSizePolicy,
    QTabBar,
    QVBoxLayout,
    QWidget,
)

from casr_studio.core.labels import BLANK
from casr_studio.core.progress import Progress
from casr_studio.gui.actions.menus import Actions
from casr_studio.gui.controllers.bundle import Controllers
from casr_studio.gui.dialogs.finder import find_label
from casr_studio.gui.gallery import wording
from casr_studio.gui.gallery.grid import ClipGrid
from casr_studio.gui.state.gallery_page import Seen
from casr_studio.gui.theme import theme
from casr_studio.gui.widgets import menu_text, popup, swatch, text_label
from casr_studio.workflows.gallery import Clip, Listing

_SPEEDS = (0.5, 1.0, 1.5, 2.0, 3.0)
_LISTINGS = tuple(Listing)
_MOST_LABELS_IN_MENU = 20
_KEY_CHARACTERS = 70


class GalleryPage(QWidget):
    """Its keys are all those of actions that rest while it shows, so no label can have them."""

    def __init__(self, controllers: Controllers, actions: Actions) -> None:
        super().__init__()
        self._controllers, self._actions = controllers, actions
        gallery = self._gallery = controllers.gallery
        self._session, self._progress = controllers.session, ""
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.grid = ClipGrid(controllers)
        self.labels, self.lists, self._speeds = QComboBox(), QTabBar(), QComboBox()
        self.question, self.standing = text_label(), text_label(style="faint")
        self.keys = QLabel(textFormat=Qt.TextFormat.RichText)
        self.accept = _button("", gallery.accept)
        self._reject_all = _button("", gallery.reject_all)
        self._skip = _button("Skip (PgDown)", gallery.skip)
        self._arrange()

        # The keys that change a clip's mark or turn the page do not repeat while they are held.
        self._held: dict[str, Callable[[], object]] = {
            "Left": partial(self.grid.move_pointer, -1, 0),
            "Right": partial(self.grid.move_pointer, 1, 0),
            "Up": partial(self.grid.move_pointer, 0, -1),
            "Down": partial(self.grid.move_pointer, 0, 1),
        }
        self._pressed: dict[str, Callable[[], object]] = {
            **dict.fromkeys(["Space", "Del", "Backspace"], partial(self._answer, None)),
            **dict.fromkeys(["Return", "Enter"], gallery.accept),
            **dict.fromkeys(["T", "R"], self._ask_for_label),
            **dict.fromkeys(["=", "+"], partial(self.grid.zoom, 1)),
            "-": partial(self.grid.zoom, -1),
            "E": partial(self._answer, BLANK),
            "A": gallery.reject_all,
            "O": self._show_on_timeline,
            "PgDown": gallery.skip,
            "Esc": gallery.close,
            "[": partial(self._step_speed, -1),
            "]": partial(self._step_speed, 1),
            "L": lambda: self._choose(listing=self.lists.currentIndex() + 1),
            "Ctrl+Down": lambda: self._choose(label=self.labels.currentIndex() + 1),
        }
        self.labels.activated.connect(lambda index: self._choose(label=index))
        self.lists.tabBarClicked.connect(self._choose_tab)
        self._speeds.currentIndexChanged.connect(self._set_speed)
        self.grid.menu_requested.connect(self._show_menu)
        gallery.changed.connect(self._show_page)
        gallery.progressed.connect(self._show_progress)
        controllers.worker.changed.connect(self._show_page)
        self._session.labels_changed.connect(self._show_labels)

    @property
    def idle(self) -> bool:
        """Whether every clip has loaded, and has played once."""
        page = self._gallery.page
        waiting = (page.seen.get(clip) in (None, Seen.PARTLY) for clip in page.clips)
        return self.grid.reels.idle and not (self.isVisible() and any(waiting))

    def shutdown(self) -> None:
        self.grid.reels.shutdown()

    def _arrange(self) -> None:
        self.labels.setToolTip("The label (Ctrl+Down for the next)")
        self.labels.setMinimumWidth(150)
        self.labels.setMaximumWidth(260)
        self.labels.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.lists.setToolTip("The list (L for the next)")
        self.lists.setDrawBase(False)
        self.lists.setUsesScrollButtons(False)
        for listing in _LISTINGS:
            self.lists.addTab(wording.TITLES[listing])
        self._speeds.setToolTip("Speed ([ and ])")
        self._speeds.addItems([f"{speed:g}×" for speed in _SPEEDS])
        self._speeds.setCurrentIndex(_SPEEDS.index(1))
        self.accept.setObjectName("primary")
        self.accept.setMinimumWidth(220)
        self.question.setAlignment(Qt.AlignmentFlag.AlignCenter)
        for widget in (self.labels, self.lists, self._speeds):
            widget.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        for text in (self.question, self.standing, self.keys):
            text.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        top, middle, bottom = QHBoxLayout(), QHBoxLayout(), QHBoxLayout()
        for part in (_button("← Back (Esc)", self._gallery.close), self.labels, self.lists):
            top.addWidget(part)
        top.addWidget(self.question, 1)
        top.addWidget(self._speeds)
        top.addWidget(_button("−", partial(self.grid.zoom, -1), "Smaller clips, and more (-)"))
        top.addWidget(_button("+", partial(self.grid.zoom, 1), "Larger clips, and fewer (+)"))
        middle.addWidget(self.keys)
        bottom.addWidget(self.standing, 1)
        for button in (self._reject_all, self._skip, self.accept):
            bottom.addWidget(button)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(5)
        layout.addLayout(top)
        layout.addWidget(self.grid, 1)
        layout.addLayout(middle)
        layout.addLayout(bottom)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        modifiers = event.modifiers() & ~Qt.KeyboardModifier.KeypadModifier
        spelt = [QKeySequence(modifiers.value | event.key()).toString()]
        if event.text() and not event.text().isalpha():
            spelt.append(event.text())  # Some keyboards need Shift for a digit or a sign.
        by_key = {QKeySequence(own.key).toString(): own.name for own in self._session.labels}
        for key in filter(None, spelt):
            if key in self._held:
                self._held[key]()
            elif event.isAutoRepeat():
                pass
            elif key in self._pressed:
                self._pressed[key]()
            elif key in by_key:
                self._answer(by_key[key])
            else:
                continue
            return

    def _answer(self, label: str | None) -> None:
        if self._gallery.pointed:
            self._gallery.answer(self._gallery.pointed, label)

    def _ask_for_label(self) -> None:
        if clip := self._gallery.pointed:
            answer = partial(self._gallery.answer, clip)
            find_label(self, "What is this clip?", self._session.labels, answer, allow_new=False)

    def _show_on_timeline(self) -> None:
        if self._gallery.pointed:
            self._gallery.show_on_timeline(self._gallery.pointed)

    def _choose(self, label: int | None = None, listing: int | None = None) -> None:
        labels = self._session.labels
        label = self.labels.currentIndex() if label is None else label % len(labels)
        listing = self.lists.currentIndex() if listing is None else listing % len(_LISTINGS)
        self._gallery.open(_LISTINGS[listing], labels[label].name)

    def _choose_tab(self, index: int) -> None:
        if index >= 0:
            self._choose(listing=index)

    def _step_speed(self, by: int) -> None:
        index = self._speeds.currentIndex() + by
        self._speeds.setCurrentIndex(min(max(index, 0), len(_SPEEDS) - 1))

    def _set_speed(self, index: int) -> None:
        self.grid.speed = _SPEEDS[index]

    def _show_menu(self, clip: Clip, where: QPoint) -> None:
        gallery, menu = self._gallery, QMenu(self)
        for label in self._session.labels[:_MOST_LABELS_IN_MENU]:
            text = f"It is {menu_text(label.name)}\t{label.key}"
            menu.addAction(swatch(label.colour), text, partial(gallery.answer, clip, label.name))
        menu.addAction("Nothing happens here\tE", partial(gallery.answer, clip, BLANK))
        menu.addAction("Find its label by name…\tT", self._ask_for_label)
        menu.addSeparator()
        key = self._actions.key_text("more_like_this")
        menu.addAction(f"Find more like this\t{key}", gallery.more_like_this)
        menu.addAction("Open it on the timeline\tO", partial(gallery.show_on_timeline, clip))
        popup(menu, where)

    def _show_labels(self) -> None:
        self.labels.clear()
        for label in self._session.labels:
            self.labels.addItem(swatch(label.colour), label.name, label.id)
        self._show_page()

    def _show_progress(self, progress: Progress) -> None:
        counts = f": {progress.done:,.0f} of {progress.total:,.0f} recordings"
        self._progress = f"{progress.stage}{counts * bool(progress.done)}…"
        if not self._gallery.page.clips:
            self._show_page()

    def _show_page(self) -> None:
        gallery, label = self._gallery, self._gallery.label
        if not gallery.is_open or label is None:
            return
        page, ranked, listing = gallery.page, gallery.ranked, gallery.page.query.listing
        self.labels.setCurrentIndex(self.labels.findData(label.id))
        self.lists.setCurrentIndex(_LISTINGS.index(listing))
        is_past = listing is Listing.SUGGESTIONS and not all(clip.suggested for clip in page.clips)
        self.question.setText(wording.question(listing, label.name, is_past) if page.clips else "")
        style = f"font-weight: 600; color: {theme().warning if is_past else theme().text}"
        if style != self.question.styleSheet():
            self.question.setStyleSheet(style)
        self.standing.setText(wording.standing(listing, ranked) if ranked and page.clips else "")
        self.keys.setText(self._keys_text() if page.clips else " ")
        is_all_marked = bool(page.clips) and not page.clips - page.answers.keys()
        self._reject_all.setText(f"Reject {'none' if is_all_marked else 'all'} (A)")
        self._reject_all.setEnabled(bool(page.clips))
        self._skip.setEnabled(bool(page.clips))
        self.accept.setText(self._accept_text(label.name))
        self.accept.setEnabled(not gallery.obstacle())
        if not page.clips:
            self.grid.message = self._progress
            if ranked and gallery.is_ranked:
                is_working = any(not job.quiet for job in self._controllers.worker.jobs)
                key = self._actions.key_text("more_like_this")
                self.grid.message = wording.emptiness(listing, label.name, ranked, is_working, key)
            self.grid.update()

    def _accept_text(self, label: str) -> str:
        answers = [*self._gallery.verdicts().values()]
        accepted, rejected = answers.count(label), answers.count(None)
        verb = "keep" if self._gallery.page.query.listing is Listing.LABELS else "accept"
        counts = {verb: accepted, "relabel": len(answers) - accepted - rejected, "reject": rejected}
        text = ", ".join(f"{word} {count}" for word, count in counts.items() if count)
        return f"{text.capitalize() or 'Next page'} (Enter)"

    def _keys_text(self) -> str:
        others, room = [], _KEY_CHARACTERS
        for label in self._session.labels:
            room -= len(label.name) + 4 if label.key and label != self._gallery.label else 0
            if label.key and label != self._gallery.label and room >= 0:
                others.append((label.key, label.name))
        groups = [
            [("Click", "or"), ("Space", "rejects")],
            [("", "It is instead:"), *others, ("E", "nothing"), ("T", "other…")],
            [("Double click", "opens it")],
            [(self._actions.key_text("more_like_this"), "more like it")],
        ]
        colours = theme()
        style = f"background: {colours.line}; color: {colours.text}"
        cap = f"<span style='{style}'>&nbsp;{{}}&nbsp;</span> "
        text = ("&nbsp;" * 9).join(
            "&nbsp;&nbsp; ".join(
                cap.format(escape(key)) * bool(key) + escape(words) for key, words in group
            )
            for group in groups
        )
        return f"<nobr style='color: {colours.faint}'>{text}</nobr>"


def _button(text: str, act: Callable[[], object], tip: str = "") -> QPushButton:
    button = QPushButton(text)
    button.setToolTip(tip)
    button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    button.clicked.connect(lambda: act())
    return button
