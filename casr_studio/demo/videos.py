"""Synthetic videos of someone making a salad, with their true labels."""

from cmath import phase, rect
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from math import cos, pi, sin
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np

from casr_studio.core.progress import SILENT, Monitor, Progress
from casr_studio.core.segmentation import Segmentation
from casr_studio.core.threads import usable_cores
from casr_studio.demo import kitchen
from casr_studio.demo.kitchen import BOARD, BOWL, HEIGHT, PAN, WIDTH
from casr_studio.demo.sprites import Sprite
from casr_studio.media.video.encoding import encoding
from casr_studio.media.video.reader import Pixels

_FPS = 20
_VIDEOS, _TEST_VIDEOS = 6, 2
_COOKS = [("#e9b48f", "#33507a"), ("#a9714b", "#7a3b52"), ("#d39a6c", "#3d4a57")]
_RIGHT_REST, _LEFT_REST = 520 + 385j, 290 + 385j


class DemoVideo(NamedTuple):
    path: Path
    truth: Segmentation
    test: bool


class _Action(NamedTuple):
    """A tool, where it lies and works, how it is turned, and its stroke as x and y amplitudes."""

    tool: str
    home: complex
    home_angle: float
    work: complex
    work_angle: float
    stroke: complex
    strokes_per_second: float
    other_hand: complex


_ACTIONS = {
    "cut_cucumber": _Action(
        "knife", 535 + 310j, 0, BOARD + 25 + 70j, 0, 2 + 16j, 2.4, BOARD - 55 + 12j
    ),
    "mix_salad": _Action(
        "spoon", 765 + 345j, 0.1, BOWL + 20 + 88j, -0.2, 28 + 24j, 1.4, BOARD + 140 + 10j
    ),
    "pour_oil": _Action("oil", 480 + 95j, 0.35, BOWL + 40 + 72j, -0.5, 12 + 8j, 0.9, _LEFT_REST),
    "add_pepper": _Action("pepper", 420 + 90j, 0.2, BOWL + 30 + 62j, -0.4, 6 + 9j, 2.8, _LEFT_REST),
    "stir_pan": _Action(
        "spatula", 225 + 405j, -1.1, PAN + 62 + 70j, -0.75, 24 + 18j, 1.5, PAN - 62 + 135j
    ),
    "wipe_counter": _Action("cloth", 655 + 385j, -0.15, 560 + 385j, 0, 60 + 10j, 1.2, _LEFT_REST),
}


@dataclass(frozen=True)
class _Pose:
    """One frame. `held` is the action whose tool is in the hand, `effort` how hard it works."""

    label: str
    right: complex
    left: complex
    held: str = ""
    angle: float = 0
    effort: float = 0


def render_demo(folder: Path, monitor: Monitor = SILENT) -> list[DemoVideo]:
    """Write the videos, the same each time. The last two are for testing."""
    props = kitchen.draw_props()
    videos = []
    pool = ThreadPoolExecutor(usable_cores(), "demo")
    try:
        jobs = [pool.submit(_render, folder, number, props) for number in range(_VIDEOS)]
        for done, job in enumerate(jobs):
            monitor.report(Progress("Drawing the demo", done, len(jobs)))
            videos.append(job.result())
    finally:
        pool.shutdown(cancel_futures=True)
    return videos


def _render(folder: Path, number: int, props: dict[str, Sprite]) -> DemoVideo:
    random = np.random.default_rng(number)
    poses = list(_perform(random))
    path = folder / f"salad_{number + 1}.mp4"
    options = {"preset": "ultrafast", "crf": "22", "g": str(_FPS), "threads": "1"}
    with encoding(path, (WIDTH, HEIGHT), _FPS, options) as encoder:
        for index, picture in enumerate(_draw(poses, props, _COOKS[number % len(_COOKS)], random)):
            encoder.write(av.VideoFrame.from_numpy_buffer(picture, "rgba"), index / _FPS)
    truth = Segmentation.from_labels([pose.label for pose in poses])
    return DemoVideo(path, truth, number >= _VIDEOS - _TEST_VIDEOS)


def _ease(fraction: float) -> float:
    return (1 - cos(pi * min(max(fraction, 0), 1))) / 2


def _perform(random: np.random.Generator) -> Iterator[_Pose]:
    """Do every action and one false start, in an order and with a manner of this video's own."""
    order = random.permutation(list(_ACTIONS)).tolist()
    false_start = int(random.integers(3, len(order)))
    order.insert(false_start, order[random.integers(2)])
    hand = _RIGHT_REST
    for place, label in enumerate(order):
        yield from _reach(hand, _ACTIONS[label].home, random)
        yield from _work(label, random, place != false_start)
        hand = _ACTIONS[label].home
    yield from _reach(hand, _RIGHT_REST, random)


def _reach(start: complex, stop: complex, random: np.random.Generator) -> Iterator[_Pose]:
    frames = int(random.uniform(0.5, 1.2) * _FPS)
    detour = complex(*random.normal(0, 35, 2))
    for frame in range(frames):
        along = _ease(frame / frames)
        hand = start + (stop - start) * along + detour * sin(pi * along)
        yield _Pose("background", hand, _LEFT_REST + detour * sin(pi * along) / 4)


def _work(label: str, random: np.random.Generator, earnest: bool) -> Iterator[_Pose]:
    """Fetch a tool, use it and put it back. A rest, or a tool put back unused, is background."""
    action = _ACTIONS[label]
    seconds = random.uniform(2.2, 4.2) if earnest else random.uniform(1.3, 1.8)
    carrying = random.uniform(0.4, 0.6)
    place = action.work + complex(*random.normal(0, 7, 2))
    pace, reach = random.uniform(0.75, 1.25, 2).tolist()
    rest = random.uniform(0.4, 0.6) * seconds
    rest_seconds = random.uniform(0.5, 0.9) if seconds > 3.4 else 0
    for frame in range(int(seconds * _FPS)):
        now = frame / _FPS
        there = _ease(min(now, seconds - now) / carrying)
        busy = _ease(0.5 + (abs(now - rest) - rest_seconds / 2) / 0.4) if rest_seconds else 1
        effort = there**4 * busy * earnest
        cycle = 2 * pi * action.strokes_per_second * pace * now
        stroke = complex(action.stroke.real * cos(cycle), action.stroke.imag * sin(cycle))
        yield _Pose(
            label if earnest and busy > 0.5 else "background",
            action.home + (place - action.home) * there + stroke * reach * effort,
            _LEFT_REST + (action.other_hand - _LEFT_REST) * there,
            label,
            action.home_angle + (action.work_angle - action.home_angle) * there,
            effort,
        )


def _draw(
    poses: list[_Pose], props: dict[str, Sprite], cook: tuple[str, str], random: np.random.Generator
) -> Iterator[Pixels]:
    right_arm, left_arm = (kitchen.draw_arm(*cook, side) for side in (-1, 1))
    counter = kitchen.draw_counter(random)
    for name, place in (("pan", PAN), ("board", BOARD), ("bowl", BOWL)):
        props[name].stamp(counter, place, rect(1, random.normal(0, 0.03)))
    for place in (300 + 62j, 343 + 88j, 305 + 110j):
        props["tomato"].stamp(
            counter, place + complex(*random.normal(0, 2, 2)), rect(1, random.normal())
        )
    props["cucumber"].stamp(counter, BOARD - 15 - 8j)

    work = dict.fromkeys(_ACTIONS, 0.0)
    scene, scene_holds = counter, None
    for frame, pose in enumerate(poses):
        if pose.held:
            work[pose.held] += pose.effort / _FPS
        heaps = {
            "mix_salad": (props["salad"], BOWL, rect(1, 1.6 * work["mix_salad"])),
            "stir_pan": (props["onions"], PAN, rect(1, 1.6 * work["stir_pan"])),
        }
        if pose.held != scene_holds:  # What lies still is drawn once per segment.
            scene, scene_holds = counter.copy(), pose.held
            for label, action in _ACTIONS.items():
                if label != pose.held:
                    props[action.tool].stamp(scene, action.home, rect(1, action.home_angle))
                    if label in heaps:
                        heaps[label][0].stamp(scene, *heaps[label][1:])
        picture = scene.copy()
        if pose.held in heaps:
            heaps[pose.held][0].stamp(picture, *heaps[pose.held][1:])
        for piece in range(2 + int(2 * work["cut_cucumber"])):
            props["slice"].stamp(
                picture, BOARD + complex(48 + piece % 4 * 15, piece // 4 * 26 - 40 + piece % 4 * 5)
            )
        if pose.held:
            _draw_tool(picture, pose, props, frame)
        for arm, hand, shoulder in (
            (left_arm, pose.left, 230 + 720j),
            (right_arm, pose.right, 590 + 720j),
        ):
            arm.stamp(picture, hand, rect(1, phase(shoulder - hand) - pi / 2))
        yield picture


def _draw_tool(picture: Pixels, pose: _Pose, props: dict[str, Sprite], frame: int) -> None:
    tool, turn = _ACTIONS[pose.held].tool, rect(1, pose.angle)
    falling = {"oil": "drop", "pepper": "grain"}.get(tool)
    for piece in range(int(7 * pose.effort) if falling else 0):
        scatter = rect((piece + frame % 3) * 2.2, piece * 2.4 + frame)
        props[str(falling)].stamp(picture, pose.right - 86j * turn + scatter)
    props[tool].stamp(picture, pose.right, turn)
