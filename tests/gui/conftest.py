import multiprocessing
import threading
from types import SimpleNamespace

import pytest

from casr_studio.core.files import log_file
from casr_studio.gui.player import player
from tests.gui.users import User
from tests.scenes import write_lines


@pytest.fixture
def user(qtbot, qapp):
    palette, font = qapp.palette(), qapp.font()
    threads = set(threading.enumerate())
    user = User(qtbot)
    yield user
    user.quit()
    # The theme is the whole application's, and other tests expect none.
    qapp.setStyleSheet("")
    qapp.setPalette(palette)
    qapp.setFont(font)
    assert not log_file().exists(), log_file().read_text()
    assert not multiprocessing.active_children()
    leaked = set(threading.enumerate()) - threads
    assert not [thread for thread in leaked if not thread.name.startswith("Dummy")]


@pytest.fixture
def user_with(user, tmp_path):
    """A user who has opened 'clip', whose truth is drawn as a string."""

    def open_clip(text):
        lines = ["<unlabelled>" if letter == "." else letter for letter in text]
        user.drop(write_lines(tmp_path / "clip.txt", lines))
        return user

    return open_clip


@pytest.fixture
def watch(user, monkeypatch):
    """Let a recording play up to a frame, on a clock that only this moves. Return the seconds."""
    clock = SimpleNamespace(now=0.0, perf_counter=lambda: clock.now)
    monkeypatch.setattr(player, "time", clock)

    def watch_until(frame):
        began = clock.now
        while user.player.frame < frame:
            assert user.player.speed > 0
            user.player._update()
            clock.now += 0.008
        return clock.now - began

    return watch_until
