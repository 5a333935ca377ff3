"""Sound at normal speed. Without a sound device or Qt's audio libraries, there is silence."""

from __future__ import annotations

import time
from collections import deque
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QIODevice, QObject, QTimer

from casr_studio.gui.player.readers import Reader, Readers

if TYPE_CHECKING:
    from PySide6.QtMultimedia import QAudioSink

_RATE = 48_000
_SAMPLE_BYTES = 4
_CHUNKS_AHEAD = 48
_MOST_DRIFT_SECONDS = 0.2


class _SoundReader(Reader):
    def __init__(self, path: Path, seconds: float) -> None:
        super().__init__(path)
        self.chunks: deque[bytes] = deque()
        self._seconds = seconds

    def work(self) -> None:
        from casr_studio.media.sound import read_sound

        with closing(read_sound(self.path, self._seconds, _RATE)) as sound:
            for samples in sound:
                self.report()
                self.chunks.append(samples.tobytes())
                while len(self.chunks) >= _CHUNKS_AHEAD:
                    self.sleep()


class Speaker(QObject):
    """Follows the picture's clock, by skipping whatever sound it is too late for."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._readers = Readers()
        self._reader: _SoundReader | None = None
        self._sink: QAudioSink | None = None
        self._output: QIODevice | None = None
        self._started, self._bytes_taken = 0.0, 0
        self._timer = QTimer(self, interval=15)
        self._timer.timeout.connect(self._fill)

    def prepare(self) -> None:
        """Find the present sound device, which takes a moment the first time."""
        self.stop()
        if self._sink is not None:
            self._sink.deleteLater()
            self._sink = None
        try:
            from PySide6.QtMultimedia import QAudioFormat, QAudioSink, QMediaDevices
        except ImportError:
            return
        device = QMediaDevices.defaultAudioOutput()
        if not device.isNull():
            form = QAudioFormat()
            form.setSampleRate(_RATE)
            form.setChannelCount(2)
            form.setSampleFormat(QAudioFormat.SampleFormat.Int16)
            self._sink = QAudioSink(device, form, self)

    def start(self, path: Path, seconds: float) -> None:
        """Play from a time on the file's own clock."""
        self.stop()
        if self._sink is not None:
            self._started, self._bytes_taken = time.perf_counter(), 0
            self._reader = self._readers.start(_SoundReader(path, seconds))
            self._timer.start()

    def stop(self) -> None:
        self._timer.stop()
        self._readers.stop()
        if self._sink is not None and self._output is not None:
            self._sink.reset()
        self._reader = self._output = None

    def shutdown(self) -> None:
        self.stop()
        self._readers.join()

    def _fill(self) -> None:
        if self._sink is None or self._reader is None or not self._reader.chunks:
            return
        sink, chunks = self._sink, self._reader.chunks
        fresh = self._output is None
        self._output = self._output or sink.start()
        if self._output is None:
            self.stop()
            return
        due = int((time.perf_counter() - self._started) * _RATE) * _SAMPLE_BYTES
        heard = self._bytes_taken - (sink.bufferSize() - sink.bytesFree())
        drift = (heard - due) / (_RATE * _SAMPLE_BYTES)
        late = due - heard if fresh or drift < -_MOST_DRIFT_SECONDS else 0
        while chunks and drift < _MOST_DRIFT_SECONDS:
            chunk = chunks.popleft()
            taken = min(late, len(chunk)) if late > 0 else max(self._output.write(chunk), 0)
            late -= taken
            self._bytes_taken += taken
            if taken < len(chunk):
                chunks.appendleft(chunk[taken:])
            if not taken:
                break
        self._reader.wake()
