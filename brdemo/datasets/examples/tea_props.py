"""The objects of the drawn tea videos. Each is drawn around the origin of the canvas that it is given."""

import math
from dataclasses import dataclass

import numpy as np

from brdemo.datasets.examples.canvas import Canvas, Point, mix_colours, sample_arc, sample_bezier

WIDTH, HEIGHT = 640, 360
COUNTER_Y = 262
CUP_RADIUS, CUP_HEIGHT = 58, 112
KETTLE_SPOUT, CARTON_SPOUT = 112 - 38j, -40 - 66j
WHITE, INK, STEEL, WATER, MILK = "#ffffff", "#2f3640", "#aab4bf", "#8ccdf0", "#fffdf6"


@dataclass(frozen=True)
class Palette:
    """The colours that differ between recordings."""

    wall: str
    kettle: str
    sleeve: str
    skin: str


def shade(colour: str, fraction: float = 0.15) -> str:
    """Return `colour` darkened by `fraction`."""
    return mix_colours(colour, "#1c1420", fraction)


def draw_kitchen(canvas: Canvas, palette: Palette) -> None:
    """Draw the tiled wall, the counter and a potted plant, in frame coordinates."""
    canvas.draw_box(mix_colours(palette.wall, WHITE, 0.35), 0, complex(WIDTH, COUNTER_Y))
    for row, y in enumerate(range(-18, COUNTER_Y, 40)):
        for column, x in enumerate(range(-40 * (row % 2), WIDTH, 80)):
            colour = shade(palette.wall, 0.015 * ((2 * row + column * column) % 3))
            canvas.draw_box(colour, complex(x + 1.5, y + 1.5), complex(x + 78.5, y + 38.5), 3)
    canvas.draw_box("#d9a66f", COUNTER_Y * 1j, complex(WIDTH, HEIGHT))
    canvas.draw_box("#b9834f", COUNTER_Y * 1j, complex(WIDTH, COUNTER_Y + 5))
    for x, y, length in ((20, 290, 150), (430, 302, 170), (70, 326, 110), (480, 338, 120), (190, 350, 210)):
        grain = sample_bezier(complex(x, y), complex(x + length / 2, y - 4), complex(x + length, y))
        canvas.draw_line("#cf9a62", grain, 2)
    plant = canvas.transform(590 + 240j)
    plant.draw_ellipse("#c4905b", 40j, 30, 6)
    for degrees, colour in ((-42, "#4f9d69"), (40, "#4f9d69"), (-18, "#3b8556"), (16, "#66b37e")):
        plant.transform(0, degrees).draw_ellipse(colour, -32j, 10, 34)
    plant.draw_polygon("#d2734e", [-23, 23, 17 + 40j, -17 + 40j])
    plant.draw_box("#e08a64", -26 - 4j, 26 + 8j, 3)


def draw_cup_back(canvas: Canvas) -> None:
    """Draw the saucer, and the handle and far side of a glass cup. The origin is the centre of its rim."""
    canvas.draw_ellipse("#bf8b57", 5 + (CUP_HEIGHT + 13) * 1j, 106, 17)
    canvas.draw_ellipse("#dfe5ea", (CUP_HEIGHT + 7) * 1j, 100, 17)
    canvas.draw_ellipse(WHITE, (CUP_HEIGHT + 3) * 1j, 100, 15)
    for colour, width in (("#8fb0c0", 14), ("#eef7fb", 9)):
        canvas.draw_line(colour, sample_arc(CUP_RADIUS - 4 + 50j, 38, 30, -85, 95), width)
    canvas.draw_polygon("#eef7fb", _get_cup_outline(CUP_RADIUS, 0))
    canvas.draw_ellipse("#dcebf2", 0, CUP_RADIUS, 11)
    canvas.draw_line("#8fb0c0", sample_arc(0, CUP_RADIUS, 11, 180, 360), 2.5)


def draw_liquid(canvas: Canvas, colour: str, surface_y: float) -> None:
    """Fill the cup up to `surface_y` below its rim, which must be above its rounded bottom."""
    canvas.draw_polygon(colour, _get_cup_outline(CUP_RADIUS - 4, surface_y))
    canvas.draw_ellipse(mix_colours(colour, WHITE, 0.25), surface_y * 1j, CUP_RADIUS - 4, 9)


def draw_cup_front(canvas: Canvas) -> None:
    """Draw the outline and the highlight of the glass, over its contents."""
    canvas.draw_line("#8fb0c0", _get_cup_outline(CUP_RADIUS, 0), 2.5)
    canvas.draw_line("#8fb0c0", sample_arc(0, CUP_RADIUS, 11, 0, 180), 2.5)
    canvas.draw_line(WHITE, sample_bezier(-46 + 24j, -46 + 60j, -39 + 80j), 4)


def _get_cup_outline(radius: float, top_y: float) -> np.ndarray:
    bowl = sample_arc((CUP_HEIGHT - CUP_RADIUS) * 1j, radius, radius + 2, 0, 180)
    return np.array([complex(point.real, max(point.imag, top_y)) for point in (radius, *bowl, -radius)])


def draw_steam(canvas: Canvas, seconds: float) -> None:
    """Draw three rising wisps above the cup."""
    heights = np.linspace(0, 1, 14)
    for index in (-1, 0, 1):
        sway = 5 * np.sin(6 * heights - 2.5 * seconds + 2 * index)
        canvas.draw_line(WHITE, 24 * index + sway - 1j * (20 + (44 - 10 * abs(index)) * heights), 3)


def draw_stream(canvas: Canvas, colour: str, start: Point, end: Point, width: float, seconds: float) -> None:
    """Draw liquid that falls from `start` to `end`, with highlights that move along it and a splash."""
    path = sample_bezier(start, complex(end.real, start.imag + 8), end)
    canvas.draw_line(shade(colour, 0.12), path, width + 2)
    canvas.draw_line(colour, path, width)
    for index in range(int(seconds * 22) % 5, len(path) - 1, 5):
        canvas.draw_line(WHITE, path[index : index + 2], width / 3)
    for index, direction in enumerate((-1, 0.6, -0.5, 1)):
        phase = (2.2 * seconds + index / 4) % 1
        canvas.draw_ellipse(colour, end + 24 * direction * phase - 20j * math.sin(math.pi * phase), 2.5, 2.5)


def draw_hand(canvas: Canvas, palette: Palette) -> None:
    """Draw a hand that pinches the origin, with its arm along the x axis."""
    canvas.draw_line(shade(palette.skin, 0.1), sample_bezier(50 + 12j, 22 + 24j, 1 + 7j), 13)
    canvas.draw_line(palette.skin, [58, 110], 34)
    canvas.draw_ellipse(palette.skin, 50 - 2j, 31, 23)
    for tip, knuckle in ((12 - 22j, 44 - 14j), (4 - 14j, 40 - 10j), (-1 - 5j, 36 - 5j)):
        finger = sample_bezier(knuckle, (tip + knuckle) / 2 - 11j, tip)
        canvas.draw_line(shade(palette.skin, 0.12), finger[5:], 13.5)
        canvas.draw_line(palette.skin, finger, 11.5)
    canvas.draw_polygon(palette.sleeve, [100 - 23j, 520 - 44j, 520 + 44j, 100 + 23j])
    canvas.draw_box(shade(palette.sleeve), 90 - 24j, 108 + 24j, 5)


def draw_kettle(canvas: Canvas, colour: str) -> None:
    """Draw a kettle whose spout ends at `KETTLE_SPOUT`."""
    canvas.draw_line(INK, sample_arc(-52 - 6j, 42, 36, 80, 290), 11)
    spout = [*sample_bezier(44 - 14j, 76 - 8j, 100 - 46j), KETTLE_SPOUT, *sample_bezier(110 - 34j, 94 + 30j, 50 + 34j)]
    canvas.draw_polygon(shade(colour), spout)
    canvas.draw_ellipse(INK, -66j, 10, 9)
    canvas.draw_ellipse(STEEL, -50j, 32, 12)
    canvas.draw_polygon(colour, [*sample_arc(30j, 68, 84, 180, 360), 66 + 48j, -66 + 48j])
    canvas.draw_box(STEEL, -68 + 44j, 68 + 55j, 5)
    canvas.draw_line(mix_colours(colour, WHITE, 0.55), sample_arc(30j, 52, 68, 205, 245), 6)


def draw_tea_bag(canvas: Canvas) -> None:
    """Draw a tea bag that hangs from the origin."""
    outline = [-9, 9, 22 + 14j, 22 + 56j, -22 + 56j, -22 + 14j, -9]
    canvas.draw_polygon("#f8efdc", outline)
    canvas.draw_line("#c9b48a", outline, 1.5)
    canvas.draw_box("#7a4a26", -17 + 26j, 17 + 51j, 5)
    for index in range(14):
        canvas.draw_ellipse("#3f2412", complex(index * 11 % 27 - 13, 30 + index * 7 % 18), 1.6, 1.2)
    canvas.draw_line(STEEL, [-3 + 6j, 3 + 6j], 2)


def draw_sugar_cube(canvas: Canvas) -> None:
    """Draw a sugar cube in oblique projection."""
    canvas.draw_polygon("#aeb8c4", [-13 - 8j, -6 - 15j, 16 - 15j, 16 + 7j, 9 + 14j, -13 + 14j])
    canvas.draw_polygon(WHITE, [-11 - 8j, -5.5 - 14j, 14 - 14j, 8 - 8j])
    canvas.draw_polygon("#dbe1e8", [9 - 7j, 15 - 13j, 15 + 6.5j, 9 + 12j])
    canvas.draw_box("#f8fafc", -12 - 7j, 8 + 13j, 1)


def draw_sugar_bowl(canvas: Canvas) -> None:
    """Draw a bowl heaped with sugar cubes. The origin is the centre of its rim."""
    canvas.draw_ellipse("#bf8b57", 4 + 52j, 56, 9)
    canvas.draw_ellipse("#2b5f9e", 0, 62, 10)
    for centre, degrees in ((-2 - 34j, 8), (-24 - 20j, -14), (22 - 20j, 18), (-38 - 2j, 5), (-8 - 5j, -8), (34, -10)):
        draw_sugar_cube(canvas.transform(centre, degrees))
    canvas.draw_polygon("#3d7cc9", [*sample_arc(0, 62, 52, 0, 180), *sample_arc(0, 62, 10, 180, 0)])
    canvas.draw_line(WHITE, sample_arc(14j, 54, 12, 15, 165), 3)


def draw_milk_carton(canvas: Canvas) -> None:
    """Draw a milk carton whose opening is at `CARTON_SPOUT`."""
    outline = [-36 - 40j, CARTON_SPOUT, -20 - 66j, -20 - 74j, 24 - 74j, 24 - 66j, 36 - 40j, 36 + 72j, -36 + 72j]
    canvas.draw_polygon(WHITE, outline)
    canvas.draw_polygon("#3d7cc9", [-36 - 40j, -20 - 66j, 24 - 66j, 36 - 40j])
    canvas.draw_polygon("#3d7cc9", [*sample_bezier(-36 + 40j, 20j, 36 + 46j), 36 + 72j, -36 + 72j])
    canvas.draw_line("#9db4cc", [*outline, outline[0]], 1.5)
    letters = (
        [-27 + 9j, -27 - 11j, -20 + 2j, -13 - 11j, -13 + 9j],
        [-5 - 11j, -5 + 9j],
        [3 - 11j, 3 + 9j, 11 + 9j],
        [18 - 11j, 18 + 9j],
        [28 - 11j, 19 - 1j, 28 + 9j],
    )
    for stroke in letters:
        canvas.draw_line("#2b5f9e", stroke, 3.5)


def draw_spoon(canvas: Canvas, length: float) -> None:
    """Draw a spoon that hangs from the origin."""
    for colour, border in (("#6f7b88", 1.2), ("#cfd6de", 0)):
        canvas.draw_line(colour, [-14j, (length - 16) * 1j], 6 + 2 * border)
        canvas.draw_ellipse(colour, length * 1j, 14 + border, 21 + border)
    canvas.draw_ellipse("#f1f4f7", -3 + (length - 3) * 1j, 5, 11)
