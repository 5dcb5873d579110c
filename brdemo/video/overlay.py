"""Blends RGBA images onto yuv420p frames. Only the covered pixels are touched, so this costs little beside encoding."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace

from brdemo.segments import TimeRange
from brdemo.video.frames import TIME_TOLERANCE
from brdemo.video.yuv import copy_frame, get_planes

# Alpha is scaled to this power of two, so that blending needs a shift and no division.
ALPHA_BITS = 8


@dataclass(frozen=True)
class Sprite:
    """An image with its top left corner at the pixel `(x, y)`. Pixels outside the frame are dropped."""

    image: np.ndarray
    """(height, width, 4), RGBA, not premultiplied."""
    x: int
    y: int
    time_ranges: Sequence[TimeRange] = ((0, math.inf),)
    """When it is visible: sorted ranges that do not overlap."""
    x_per_second: float = 0
    """Its horizontal speed in pixels."""

    def is_visible(self, seconds: float) -> bool:
        """Return whether `seconds` is in one of `time_ranges`."""
        index = bisect_right(self.time_ranges, seconds + TIME_TOLERANCE, key=lambda time_range: time_range[0])
        return index > 0 and seconds + TIME_TOLERANCE < self.time_ranges[index - 1][1]


class _PreparedSprite:
    """A sprite as premultiplied planes, in the colour matrix and range of `reference_frame`."""

    def __init__(self, sprite: Sprite, reference_frame: av.VideoFrame) -> None:
        self.sprite = sprite
        # Transparent padding aligns the sprite with the 2x2 blocks of the chroma planes.
        (height, width, _), top, left = sprite.image.shape, sprite.y % 2, sprite.x % 2
        rgba = np.pad(sprite.image, ((top, (top + height) % 2), (left, (left + width) % 2), (0, 0)))
        self.x, self.y = sprite.x - left, sprite.y - top
        matrix = reference_frame.colorspace if reference_frame.colorspace in list(Colorspace) else Colorspace.ITU601
        yuv_frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(rgba[..., :3]), "rgb24").reformat(
            format="yuv444p", dst_colorspace=matrix, dst_color_range=reference_frame.color_range or ColorRange.MPEG
        )
        alpha = rgba[..., 3] / 255 * (1 << ALPHA_BITS)
        luma, *chroma = (plane * alpha for plane in get_planes(yuv_frame))
        self.colors = [plane.astype(np.uint16) for plane in (luma, *map(_subsample, chroma))]
        weights = [((1 << ALPHA_BITS) - plane).astype(np.uint16) for plane in (alpha, _subsample(alpha))]
        self.background_weights = [weights[0], weights[1], weights[1]]

    def blend_onto(self, planes: Sequence[np.ndarray], seconds: float) -> None:
        x = self.x + 2 * round(self.sprite.x_per_second * seconds / 2)
        for plane, colors, weights, step in zip(planes, self.colors, self.background_weights, (1, 2, 2), strict=True):
            top, left = self.y // step, x // step
            target = plane[max(top, 0) : max(top + colors.shape[0], 0), max(left, 0) : max(left + colors.shape[1], 0)]
            rows = slice(max(-top, 0), max(-top, 0) + target.shape[0])
            columns = slice(max(-left, 0), max(-left, 0) + target.shape[1])
            target[:] = (target * weights[rows, columns] + colors[rows, columns]) >> ALPHA_BITS


def _subsample(plane: np.ndarray) -> np.ndarray:
    return plane.reshape(plane.shape[0] // 2, 2, -1, 2).mean((1, 3))


def draw_sprites(
    frames: Iterable[tuple[float, av.VideoFrame]], sprites: Sequence[Sprite]
) -> Iterator[tuple[float, av.VideoFrame]]:
    """Yield a copy of each `(seconds, yuv420p frame)`, with the visible `sprites` blended onto it in order."""
    prepared_sprites = None
    for seconds, frame in frames:
        prepared_sprites = prepared_sprites or [_PreparedSprite(sprite, frame) for sprite in sprites]
        output_frame = copy_frame(frame)
        planes = get_planes(output_frame)
        for prepared in prepared_sprites:
            if prepared.sprite.is_visible(seconds):
                prepared.blend_onto(planes, seconds)
        yield seconds, output_frame
