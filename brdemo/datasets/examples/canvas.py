"""Anti-aliased 2-D vector drawing with nested coordinate systems, on OpenCV."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from PIL import ImageColor

from brdemo.video.frames import ImageArray

SUPERSAMPLING = 2
SUBPIXEL_BITS = 4

type Point = complex
"""x + y * 1j, with y pointing down. Multiplication then rotates and scales."""


@dataclass(frozen=True)
class Canvas:
    """A supersampled RGB image and a similarity transform into it. Colours are CSS strings."""

    pixels: np.ndarray
    origin: Point = 0
    unit: complex = SUPERSAMPLING
    is_flipped: bool = False

    @classmethod
    def create(cls, width: int, height: int) -> "Canvas":
        """Return a black canvas."""
        return cls(np.zeros((height * SUPERSAMPLING, width * SUPERSAMPLING, 3), np.uint8))

    def copy(self) -> "Canvas":
        """Return a canvas with its own pixels."""
        return replace(self, pixels=self.pixels.copy())

    def transform(self, origin: Point, degrees: float = 0, scale: float = 1) -> "Canvas":
        """Return a view of the same pixels whose axes start at `origin`, rotated clockwise by `degrees`."""
        return Canvas(self.pixels, self.origin + origin * self.unit, self.unit * scale * rotate(1, degrees))

    def flip_y(self) -> "Canvas":
        """Return a view in which shapes are mirrored in the x axis."""
        return replace(self, is_flipped=True)

    def draw_polygon(self, colour: str, points: Sequence[Point] | np.ndarray) -> None:
        """Fill the polygon with the vertices `points`."""
        import cv2

        cv2.fillPoly(self.pixels, [self._to_pixels(points)], ImageColor.getrgb(colour), cv2.LINE_AA, SUBPIXEL_BITS)

    def draw_line(self, colour: str, points: Sequence[Point] | np.ndarray, width: float) -> None:
        """Stroke the path through `points`, with round caps and joins."""
        import cv2

        path, thickness = [self._to_pixels(points)], max(1, round(width * abs(self.unit)))
        cv2.polylines(self.pixels, path, False, ImageColor.getrgb(colour), thickness, cv2.LINE_AA, SUBPIXEL_BITS)

    def draw_ellipse(self, colour: str, centre: Point, radius_x: float, radius_y: float) -> None:
        """Fill an ellipse."""
        self.draw_polygon(colour, sample_arc(centre, radius_x, radius_y))

    def draw_box(self, colour: str, top_left: Point, bottom_right: Point, radius: float = 0) -> None:
        """Fill a rectangle whose corners are rounded by `radius`."""
        start, end = top_left + radius * (1 + 1j), bottom_right - radius * (1 + 1j)
        centres = (end, complex(start.real, end.imag), start, complex(end.real, start.imag))
        arcs = [sample_arc(centre, radius, radius, 90 * i, 90 * (i + 1)) for i, centre in enumerate(centres)]
        self.draw_polygon(colour, np.concatenate(arcs))

    def to_image(self) -> ImageArray:
        """Return the image at its nominal size."""
        import cv2

        scale = 1 / SUPERSAMPLING
        return np.asarray(cv2.resize(self.pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA), np.uint8)

    def _to_pixels(self, points: Sequence[Point] | np.ndarray) -> np.ndarray:
        local_points = np.asarray(points, complex)
        positions = self.origin + (local_points.conj() if self.is_flipped else local_points) * self.unit
        return (positions * 2**SUBPIXEL_BITS).view(float).reshape(-1, 2).astype(np.int32)


def rotate(point: Point, degrees: float) -> Point:
    """Return `point` rotated clockwise around the origin."""
    return point * complex(math.cos(math.radians(degrees)), math.sin(math.radians(degrees)))


@functools.lru_cache(maxsize=256)
def sample_arc(centre: Point, radius_x: float, radius_y: float, start: float = 0, end: float = 360) -> np.ndarray:
    """Return points on an elliptical arc, from `start` to `end` degrees clockwise from the x axis."""
    angles = np.radians(np.linspace(start, end, 2 + int(abs(end - start) // 9)))
    return centre + radius_x * np.cos(angles) + 1j * radius_y * np.sin(angles)


@functools.lru_cache(maxsize=256)
def sample_bezier(start: Point, control: Point, end: Point) -> np.ndarray:
    """Return points on a quadratic Bézier curve."""
    t = np.linspace(0, 1, 17)
    return (1 - t) ** 2 * start + 2 * t * (1 - t) * control + t**2 * end


def mix_colours(first: str, second: str, fraction: float) -> str:
    """Interpolate linearly from `first` to `second`."""
    channels = zip(ImageColor.getrgb(first), ImageColor.getrgb(second), strict=True)
    return "#" + "".join(f"{round(a + (b - a) * fraction):02x}" for a, b in channels)
