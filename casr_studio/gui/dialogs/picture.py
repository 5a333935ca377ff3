"""Brightness and contrast. They change what is shown, and never the video or its features."""

from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QFormLayout, QFrame, QPushButton, QSlider

from casr_studio.gui.player.view import VideoView


def adjust_picture(video: VideoView) -> None:
    """Open two sliders under the picture. A click elsewhere closes them."""
    popup = QFrame(video, Qt.WindowType.Popup)
    popup.setObjectName("notice")
    popup.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    rows, sliders = QFormLayout(popup), list[QSlider]()
    for title, value in (("Brightness", video.brightness), ("Contrast", video.contrast)):
        slider = QSlider(Qt.Orientation.Horizontal)
        slider.setRange(-100, 100)
        slider.setSingleStep(5)
        slider.setValue(round(100 * value))
        slider.setMinimumWidth(200)
        slider.setAccessibleName(title)
        slider.valueChanged.connect(lambda: video.adjust(*(own.value() / 100 for own in sliders)))
        rows.addRow(title, slider)
        sliders.append(slider)
    reset = QPushButton("Reset")
    for slider in sliders:
        reset.clicked.connect(lambda _=False, slider=slider: slider.setValue(0))
    rows.addRow("", reset)
    popup.adjustSize()
    popup.move(video.mapToGlobal(video.rect().bottomRight() - QPoint(popup.width(), -36)))
    popup.show()
    sliders[0].setFocus()
