"""Collects no plugin: PyAV decodes the sound, and QAudioSink works without Qt's copy of FFmpeg."""

hiddenimports = ["PySide6.QtGui", "PySide6.QtNetwork"]
