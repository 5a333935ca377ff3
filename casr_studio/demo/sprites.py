"""Flat, anti-aliased drawings with soft shadows, to be placed on a picture."""

from typing import Self, cast

import cv2
import numpy as np

from casr_studio.core.labels import rgb
from casr_studio.media.video.reader import Pixels

_OVERSAMPLING = 4
_MARGIN = 14


class Sprite:
    """A drawing within a box around its pivot. Points are complex: x + yj, y pointing down."""

    def __init__(self, top_left: complex, bottom_right: complex) -> None:
        self._origin = top_left - _MARGIN * (1 + 1j)
        size = bottom_right + _MARGIN * (1 + 1j) - self._origin
        shape = (int(size.imag) * _OVERSAMPLING, int(size.real) * _OVERSAMPLING, 4)
        self._image: Pixels = np.zeros(shape, np.uint8)

    def _point(self, point: complex) -> tuple[int, int]:
        point = (point - self._origin) * _OVERSAMPLING
        return round(point.real), round(point.imag)

    def line(self, colour: str, width: float, *points: complex) -> Self:
        """Draw with round ends; a single point gives a disc."""
        path = np.array([self._point(point) for point in (points[0], *points)])
        cv2.polylines(self._image, [path], False, (*rgb(colour), 255), round(width * _OVERSAMPLING))
        return self

    def shape(self, colour: str, rounding: float, *corners: complex) -> Self:
        path = np.array([self._point(corner) for corner in corners])
        cv2.fillPoly(self._image, [path], (*rgb(colour), 255))
        return self.line(colour, 2 * rounding, *corners, corners[0])

    def box(self, colour: str, rounding: float, a: complex, b: complex) -> Self:
        a, b = a + rounding * (1 + 1j), b - rounding * (1 + 1j)
        return self.shape(colour, rounding, a, complex(b.real, a.imag), b, complex(a.real, b.imag))

    def finished(self, height: int = 3) -> Self:
        """Smooth the edges, and add the shadow of something `height` pixels above the ground."""
        scale = 1 / _OVERSAMPLING
        image = cv2.resize(self._image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        cover = image[..., 3].astype(np.float32)
        shadow = cv2.GaussianBlur(
            np.roll(cover, (height, height // 2), (0, 1)), (0, 0), 0.1 + height * 0.7
        )
        image[..., 3] = cover + 0.3 * shadow * (1 - cover / 255)
        self._image = cast(Pixels, image)
        return self

    def stamp(self, picture: Pixels, at: complex, turn: complex = 1) -> None:
        """Draw on an RGBA picture. Multiplying by `turn` rotates and scales about the pivot."""
        height, width = self._image.shape[:2]
        corners = at + turn * (
            self._origin + np.array([0, width, height * 1j, width + height * 1j])
        )
        left, top = max(int(corners.real.min()), 0), max(int(corners.imag.min()), 0)
        area = picture[
            top : max(int(corners.imag.max()), 0), left : max(int(corners.real.max()), 0)
        ]
        if not area.size:
            return
        shift = corners[0] - complex(left, top)
        matrix = np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])
        placed = cv2.warpAffine(self._image, matrix, area.shape[1::-1])
        clear = cv2.bitwise_not(cv2.extractChannel(placed, 3))
        behind = cv2.multiply(area, cv2.merge([clear] * 4), scale=1 / 255)
        cv2.add(behind, placed, dst=area)
