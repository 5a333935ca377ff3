import multiprocessing
import threading

import pytest

from casr_studio.core.files import log_file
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
