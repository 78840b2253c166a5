"""Draws seaside pictures with balloons, kites and sailboats, and says where each one is."""

import math
import random
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

LABELS = ("balloon", "kite", "sailboat")
ASPECT = 1.5  # Scenes are laid out in units of the picture's height.

Colour = tuple[int, ...]
Points = NDArray[np.float64]
Figure = list[tuple[Points, Colour]]

# Zenith, horizon and water, from dawn to dusk.
_LIGHTS = (
    ((64, 140, 214), (206, 234, 246), (30, 110, 164)),
    ((88, 124, 196), (255, 208, 166), (48, 92, 146)),
    ((70, 72, 146), (252, 170, 132), (52, 62, 120)),
    ((56, 164, 190), (250, 240, 204), (22, 124, 140)),
)
_DYES = ((230, 57, 70), (247, 127, 40), (252, 196, 55), (32, 170, 150), (36, 70, 140), (150, 70, 160))
_WHITE, _WOOD = (255, 252, 244), (104, 66, 42)


class Scene(NamedTuple):
    picture: Image.Image
    labels: list[int]
    boxes: list[list[float]]  # x1, y1, x2, y2 in pixels


def _mix(a: Colour, b: Colour, share: float) -> Colour:
    return tuple(round(x + (y - x) * share) for x, y in zip(a, b, strict=True))


def _bright(rng: random.Random) -> Colour:
    return _mix(rng.choice(_DYES), rng.choice(_DYES), rng.uniform(0, 0.15))


def _ellipse(x: float, y: float, x_radius: float, y_radius: float) -> Points:
    turn = np.linspace(0, 2 * math.pi, 48)
    return np.stack([x + x_radius * np.cos(turn), y + y_radius * np.sin(turn)], axis=1)


def _balloon(rng: random.Random) -> Figure:
    arc, taper = np.linspace(0, 2.2, 24), np.linspace(0, 1, 6)[1:]
    radius = np.append(0.38 * np.sin(arc), 0.307 - 0.227 * taper)
    y = np.append(-0.13 - 0.37 * np.cos(arc), 0.088 + 0.23 * taper)
    colours, gores = (_bright(rng), rng.choice([_WHITE, _bright(rng)])), rng.choice([5, 7, 9])
    figure: Figure = [
        (np.array([[x, 0.31], [x + 0.012, 0.31], [0.7 * x + 0.012, 0.42], [0.7 * x, 0.42]]), _WOOD)
        for x in (-0.075, 0.063)
    ]
    for gore in range(gores):
        left, right = (-math.cos(math.pi * edge / gores) for edge in (gore, gore + 1))
        outline = np.concatenate([np.stack([left * radius, y], 1), np.stack([right * radius, y], 1)[::-1]])
        figure.append((outline, _mix(colours[gore % 2], (30, 20, 60), 0.25 * gore / gores)))
    return [*figure, (np.array([[-0.065, 0.41], [0.065, 0.41], [0.05, 0.5], [-0.05, 0.5]]), _WOOD)]


def _kite(rng: random.Random) -> Figure:
    corners = np.array([[0, -0.5], [0.27, -0.26], [0, 0.2], [-0.27, -0.26]])
    colours = _bright(rng), rng.choice([_WHITE, _bright(rng)])
    along = np.linspace(0, 1, 13)
    tail = np.stack([rng.choice([-0.07, 0.07]) * np.sin(6 * along), 0.2 + 0.3 * along], axis=1)
    bow = np.array([[-0.06, -0.035], [0.06, 0.035], [0.06, -0.035], [-0.06, 0.035]])
    return [
        (np.concatenate([tail - 0.007 * np.eye(2)[0], tail[::-1] + 0.007 * np.eye(2)[0]]), _WHITE),
        *((bow + knot, colours[0]) for knot in tail[4::4]),
        *((np.array([corners[i - 1], corners[i], [0, -0.26]]), colours[i % 2]) for i in range(4)),
    ]


def _sailboat(rng: random.Random) -> Figure:
    along = np.linspace(0, 1, 10)
    belly = np.stack([0.38 * along + 0.06 * np.sin(math.pi * along), 0.72 * along - 0.44], axis=1)
    return [
        (np.array([[-0.012, -0.5], [0.012, -0.5], [0.012, 0.36], [-0.012, 0.36]]), _WOOD),
        (np.concatenate([belly, [[0, 0.28]]]) + 0.025 * np.eye(2)[0], rng.choice([_WHITE, _bright(rng)])),
        (np.array([[-0.03, -0.34], [-0.03, 0.28], [-0.4, 0.28]]), rng.choice([_WHITE, _bright(rng)])),
        (np.array([[-0.48, 0.33], [0.46, 0.35], [0.34, 0.5], [-0.3, 0.5]]), _mix(_bright(rng), _WOOD, 0.4)),
    ]


def _scenery(rng: random.Random, shore: float) -> Figure:
    zenith, horizon, water = (tuple(c + rng.randint(-14, 0) for c in rgb) for rgb in rng.choice(_LIGHTS))

    def below(y: float) -> Points:
        return np.array([[0, y], [ASPECT, y], [ASPECT, y + 0.02], [0, y + 0.02]])

    figure = [(below(y), _mix(zenith, horizon, y / shore)) for y in np.linspace(0, shore, 80)]
    sun = rng.uniform(0.04, 0.1)
    figure.append((_ellipse(rng.uniform(0, ASPECT), rng.uniform(0.1, shore), sun, sun), (255, 240, 190)))
    for _ in range(rng.randint(1, 5)):
        x, y, size = rng.uniform(0, ASPECT), rng.uniform(0.05, 0.4), rng.uniform(0.03, 0.06)
        for offset, width, height in ((0, 2.6, 0.5), (-0.8, 0.9, 0.7), (0.5, 1.1, 0.95)):
            puff = _ellipse(x + offset * size, y - height * size, width * size, height * size)
            figure.append((puff, _mix(horizon, _WHITE, 0.6)))
    for nearness in (0.3, 0.5, 0.7):
        xs = np.linspace(0, ASPECT, rng.randint(6, 14))
        ridge = [[x, shore - rng.uniform(0.05, 1) * 0.3 * (1 - nearness)] for x in xs]
        figure.append((np.array([*ridge, [ASPECT, 1], [0, 1]]), _mix(horizon, water, nearness)))
    shallows = _mix(water, horizon, 0.45)
    figure += [(below(shore + t * (1 - shore)), _mix(shallows, water, t)) for t in np.linspace(0, 1, 50)]
    for _ in range(24):
        ripple = _ellipse(rng.uniform(0, ASPECT), rng.uniform(shore, 1), rng.uniform(0.02, 0.08), 0.002)
        figure.append((ripple, _mix(water, horizon, 0.5)))
    return figure


def draw_scene(seed: int, height: int, *, attempts: int = 10) -> Scene:
    """The same seed gives the same scene at any height. More `attempts` make it more crowded."""
    rng = random.Random(seed)
    shore = rng.uniform(0.55, 0.75)
    polygons, labels = _scenery(rng, shore), []
    boxes: list[Points] = []
    for _ in range(attempts):
        label = rng.randrange(len(LABELS))
        draw, lean, highest, lowest = (
            (_balloon, 0.08, 0.1, shore - 0.15),
            (_kite, 0.7, 0.1, shore - 0.1),
            (_sailboat, 0.1, shore, 0.92),
        )[label]
        angle, size = rng.uniform(-lean, lean), rng.uniform(0.15, 0.42)
        cos, sin, mirror = math.cos(angle), math.sin(angle), rng.choice([-1, 1])
        transform = size * np.array([[mirror * cos, mirror * sin], [-sin, cos]])
        centre = rng.uniform(0.05, ASPECT - 0.05), rng.uniform(highest, lowest)
        figure = [(points @ transform + centre, colour) for points, colour in draw(rng)]
        corners = np.concatenate([points for points, _ in figure])
        box = np.concatenate([corners.min(axis=0), corners.max(axis=0)])
        inside = box.min() > 0 and box[2] < ASPECT and box[3] < 1
        if inside and not any((box[:2] < other[2:]).all() and (other[:2] < box[2:]).all() for other in boxes):
            polygons += figure
            labels.append(label)
            boxes.append(box)
    picture = Image.new("RGB", (round(ASPECT * height), height))
    canvas = ImageDraw.Draw(picture)
    for points, colour in polygons:
        canvas.polygon((points * height).ravel().tolist(), fill=colour)
    return Scene(picture, labels, [(box * height).tolist() for box in boxes])
