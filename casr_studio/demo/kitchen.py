"""The demo's artwork: a kitchen counter seen from above."""

from cmath import rect

import numpy as np

from casr_studio.demo.sprites import Sprite, rgb
from casr_studio.media.video.reader import Pixels

WIDTH, HEIGHT = 800, 450

PAN, BOARD, BOWL = 140 + 170j, 385 + 235j, 645 + 185j

_STEEL, _DARK, _WOOD, _CREAM = "#d5dce2", "#2b3038", "#b9793f", "#f6f1e7"


def draw_props() -> dict[str, Sprite]:
    """Return everything that is placed or moved. A tool's pivot is its grip, and it points up."""
    knife = Sprite(-16 - 135j, 12 + 35j)
    knife.shape(_STEEL, 1, 5 - 22j, -14 - 22j, -14 - 85j, -8 - 112j, 5 - 132j)
    knife.line("#f4f7f9", 3, -12 - 25j, -12 - 85j, -6 - 111j, 4 - 128j).line(_DARK, 14, -20j, 26j)
    knife.line(_STEEL, 4, -10j).line(_STEEL, 4, 16j)
    spoon = Sprite(-16 - 115j, 16 + 35j).line("#d9a566", 10, 28j, -80j)
    spoon.line("#d9a566", 30, -84j, -97j).line("#c48f50", 20, -85j, -96j)
    spatula = Sprite(-18 - 118j, 18 + 35j).line(_STEEL, 6, 0, -80j).line("#e2574c", 12, -25j, 28j)
    spatula.shape(_STEEL, 3, -10 - 78j, 10 - 78j, 14 - 113j, -14 - 113j)
    for x in (-7, 0, 7):
        spatula.line("#8d98a3", 3, x - 86j, x - 106j)
    oil = Sprite(-22 - 85j, 22 + 35j).box("#a3a82e", 14, -20 - 42j, 20 + 32j)
    oil.line("#a3a82e", 15, -40j, -68j).box(_WOOD, 2, -6 - 83j, 6 - 72j)
    oil.box(_CREAM, 1, -20 - 24j, 20 + 10j).line("#5d7a2a", 13, -9j, -5j)
    pepper = Sprite(-18 - 72j, 18 + 28j).box("#5a3826", 6, -16 - 66j, 16 - 36j)
    pepper.line("#6b442e", 23, -40j, -8j).line("#5a3826", 32, 8j).line(_STEEL, 4, -13 - 8j, 13 - 8j)
    cloth = Sprite(-42 - 62j, 42 + 14j).box("#f3c64f", 8, -40 - 60j, 40 + 12j)
    for y in (-48j, -41j, -7j, 0j):
        cloth.line(_CREAM, 3, y - 38, y + 38)
    tools = {"knife": knife, "spoon": spoon, "spatula": spatula, "oil": oil, "pepper": pepper}
    props = {name: tool.finished(4) for name, tool in tools.items()}
    return props | {
        "cloth": cloth.finished(2),
        "board": _board().finished(5),
        "bowl": _disc(
            ("#f6f1e7", 190), ("#3f88a8", 176), ("#f6f1e7", 170), ("#e4dccb", 140)
        ).finished(6),
        "pan": _pan().finished(5),
        "salad": _heap(["#6fb04a", "#4c9440", "#9ccb62", "#6fb04a", "#e2574c", "#fbf6e4"], 60, 54),
        "onions": _heap(["#f0c27a", "#e59b45", "#f6dfae", "#d9622b"], 34, 46),
        "cucumber": Sprite(-75 - 18j, 25 + 18j)
        .line("#2f7040", 32, -56, 0)
        .box("#2f7040", 1, -16j, 20 + 16j)
        .line("#4b9155", 4, -56 - 6j, 16 - 6j)
        .line("#4b9155", 4, -52 + 6j, 16 + 6j)
        .finished(),
        "slice": _disc(("#2f7040", 31), ("#dcedb9", 26), ("#bfdc94", 15)).finished(1),
        "tomato": _tomato().finished(4),
        "drop": _disc(("#f2d03f", 7)).finished(1),
        "grain": _disc((_DARK, 3)).finished(1),
    }


def draw_arm(skin: str, sleeve: str, thumb_side: int) -> Sprite:
    arm = Sprite(-36 - 30j, 36 + 400j).line(skin, 34, 30j, 110j).line(skin, 46, 8j, 18j)
    for x, y in ((-16, -12j), (-5.5, -20j), (5.5, -21j), (16, -16j)):
        arm.line(skin, 11.5, thumb_side * x + y, thumb_side * x * 0.9 + 5j)
    arm.line(skin, 13, thumb_side * 18 + 24j, thumb_side * 29 + 2j)
    arm.shape(sleeve, 4, -20 + 90j, 20 + 90j, 31 + 395j, -31 + 395j)
    return arm.box(_CREAM, 5, -25 + 78j, 25 + 96j).finished(7)


def draw_counter(random: np.random.Generator) -> Pixels:
    """Return the bare counter in RGBA: mottled stone under a lamp."""
    x, y = np.linspace(-1, 1, WIDTH), np.linspace(-1, 1, HEIGHT)[:, None]
    grain = random.normal(0, 0.006, (HEIGHT // 2, WIDTH // 2)).repeat(2, 0).repeat(2, 1)
    light = random.uniform(0.96, 1.04) - 0.13 * (x + 0.2) ** 2 - 0.08 * (y + 0.3) ** 2 + grain
    counter = np.full((HEIGHT, WIDTH, 4), 255, np.uint8)
    counter[..., :3] = light[..., None] * rgb("#a9c4c2")
    return counter


def _disc(*rings: tuple[str, int]) -> Sprite:
    corner = rings[0][1] // 2 * (1 + 1j)
    sprite = Sprite(-corner, corner)
    for colour, diameter in rings:
        sprite.line(colour, diameter, 0)
    return sprite


def _board() -> Sprite:
    board = Sprite(-125 - 85j, 125 + 85j).box("#c99558", 18, -125 - 85j, 125 + 85j)
    board.box("#e0b47a", 15, -121 - 82j, 121 + 79j)
    for row, y in enumerate(range(-64, 70, 16)):
        board.line(
            "#d7a86c", 1.5, complex(-105 + row * 37 % 60, y), complex(105 - row * 53 % 70, y)
        )
    return board.line("#c99558", 10, -105 - 20j, -105 + 20j)


def _pan() -> Sprite:
    pan = Sprite(-108 - 108j, 108 + 165j).box("#23272e", 16, -108 - 108j, 108 + 128j)
    pan.line("#e2653c", 186, 0).line("#23272e", 181, 0).line("#4a515b", 164, 0)
    pan.line("#363c45", 150, 0).line("#4a515b", 14, -34 + 70j, -48 + 100j)
    pan.line(_WOOD, 20, -48 + 100j, -73 + 152j)
    return pan.line("#8d98a3", 14, 56 + 110j).line("#e2653c", 14, 82 + 110j)


def _tomato() -> Sprite:
    tomato = _disc(("#d8432f", 44), ("#e85a43", 34))
    for leaf in range(5):
        tomato.line("#3f8a45", 4, 0, rect(9, leaf * 1.257))
    return tomato


def _heap(colours: list[str], pieces: int, radius: int) -> Sprite:
    heap = Sprite(-70 - 70j, 70 + 70j)
    for piece in range(pieces):
        centre = rect(radius * (1 - piece / pieces) ** 0.5, piece * 2.4)
        width = radius / 3.2 - piece % len(colours) - 3 * (radius < 50)
        heap.line(colours[piece % len(colours)], width, centre, centre + rect(9, piece * 1.3))
    return heap.finished(2)
