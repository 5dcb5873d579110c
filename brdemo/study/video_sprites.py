"""Draws what an annotated video shows, once for the whole video: region outlines, label badges and the timeline."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

import numpy as np
from PIL import Image, ImageColor

from brdemo.actions.results import Recognition
from brdemo.regions import Region
from brdemo.segments import TimeRange
from brdemo.study.fonts import shorten_text, use_fonts
from brdemo.study.palette import OTHER_COLOR
from brdemo.study.statistics import BIN_WIDTHS, find_doubtful_gaps, is_doubtful
from brdemo.study.text_raster import rasterize_text
from brdemo.utils.tables import format_seconds
from brdemo.video.overlay import Sprite

PANEL_COLOR, NO_ACTION_COLOR, OTHER_REGION_COLOR = "#000000b4", "#4a4a4a", "#ffffff96"
NO_ACTION_TEXT, DOUBTFUL_TEXT = "No action", "(doubtful)"
# The font size as a fraction of the square root of the frame's area, and its minimum in pixels.
FONT_FRACTION, MIN_FONT_PIXELS = 0.03, 11
# As fractions of the font size.
SMALL_FONT_SCALE, MIN_FONT_SCALE = 0.68, 0.65
# In font sizes: the spacing of the timeline's ticks, and the frame height below which it has none.
MIN_TICK_SPACING, MIN_HEIGHT_FOR_TICKS = 4, 10
MAX_TEXT_LENGTH = 120

Box = tuple[int, int, int, int]
"""(left, top, right, bottom) in pixels."""


def draw_annotation_sprites(
    result: Recognition,
    colors: Mapping[str, str],
    own_region: Region | None,
    other_regions: Sequence[Region],
    size: tuple[int, int],
) -> list[Sprite]:
    """Return the sprites for frames of `size`, from back to front. The label is shown in `own_region`'s corner."""
    texts = [
        *(action.label for action in result.actions),
        result.region or "",
        *(other.name for other in other_regions),
    ]
    with use_fonts(texts) as families:
        painter = _Painter(result, colors, size, families)
        sprites = [sprite for region in other_regions for sprite in painter.draw_other_region(region)]
        if own_region:
            sprites += painter.draw_outline(painter.get_box(own_region), "white", 2 * painter.line_pixels)
        return [*sprites, *painter.draw_timeline(), *painter.draw_label_badges(own_region)]


def list_label_ranges(result: Recognition) -> dict[tuple[str | None, bool], list[TimeRange]]:
    """Partition all time by `(label, whether it is doubtful)`. The label is None where there is no action."""
    ranges = [((action.start, action.end), action.label, is_doubtful(action)) for action in result.actions]
    marked_ranges = sorted(
        [*ranges, *((gap, None, True) for gap in find_doubtful_gaps(result))], key=lambda item: item[0]
    )
    ranges_by_state: dict[tuple[str | None, bool], list[TimeRange]] = defaultdict(list)
    for time_range, label, doubtful in marked_ranges:
        ranges_by_state[label, doubtful].append(time_range)
    for (_, start), (end, _) in pairwise([(0, 0), *(item[0] for item in marked_ranges), (math.inf, math.inf)]):
        if start < end:
            ranges_by_state[None, False].append((start, end))
    return ranges_by_state


class _Painter:
    """Draws sprites at a scale that follows the frame's size."""

    def __init__(
        self, result: Recognition, colors: Mapping[str, str], size: tuple[int, int], families: Sequence[str]
    ) -> None:
        self.result, self.colors, self.families = result, colors, families
        self.width, self.height = size
        self.font_pixels = max(round(FONT_FRACTION * math.sqrt(self.width * self.height)), MIN_FONT_PIXELS)
        self.small_font_pixels = max(round(SMALL_FONT_SCALE * self.font_pixels), MIN_FONT_PIXELS - 2)
        self.margin, self.line_pixels = self.font_pixels // 2, max(self.font_pixels // 16, 1)
        self.label_ranges = list_label_ranges(result)
        self.timeline_top = self.height

    def get_box(self, region: Region | None) -> Box:
        """Return the pixels of `region`, or of the whole frame."""
        if region is None:
            return 0, 0, self.width, self.height
        right, bottom = min(region.x + region.width, 1), min(region.y + region.height, 1)
        left, top = round(region.x * self.width), round(region.y * self.height)
        return left, top, round(right * self.width), round(bottom * self.height)

    def draw_outline(self, box: Box, color: str, thickness: int) -> list[Sprite]:
        """Return a sprite for each side of `box`, on a dark one that keeps it visible on a bright background."""
        left, top, right, bottom = box
        sprites = []
        for fill, pixels in ((PANEL_COLOR, thickness + self.line_pixels), (color, thickness)):
            horizontal = np.array(Image.new("RGBA", (max(right - left, 1), pixels), fill))
            vertical = np.array(Image.new("RGBA", (pixels, max(bottom - top, 1)), fill))
            sprites += [Sprite(horizontal, left, y) for y in (top, bottom - pixels)]
            sprites += [Sprite(vertical, x, top) for x in (left, right - pixels)]
        return sprites

    def draw_other_region(self, region: Region) -> list[Sprite]:
        """Return a thin outline with the region's name."""
        box = self.get_box(region)
        badge = self._draw_badge(region.name, None, self.small_font_pixels, box[2] - box[0])
        return [*self.draw_outline(box, OTHER_REGION_COLOR, self.line_pixels), self._position_badge(badge, box)]

    def draw_label_badges(self, region: Region | None) -> Iterator[Sprite]:
        """Yield a badge for each state of `label_ranges`. Call it after `draw_timeline`, which it stays above."""
        for (label, doubtful), time_ranges in self.label_ranges.items():
            names = [*([region.name] if region else []), label or NO_ACTION_TEXT]
            text = ": ".join(map(_isolate_direction, names))
            text += f" {DOUBTFUL_TEXT}" if doubtful else ""
            badge = self._draw_badge(text, label and self.colors.get(label, OTHER_COLOR), self.font_pixels, self.width)
            yield self._position_badge(badge, self.get_box(region), time_ranges)

    def draw_timeline(self) -> list[Sprite]:
        """Return the panel along the bottom of the frame, and its playhead."""
        bar_width, bar_height = max(self.width - 2 * self.margin, 1), round(0.75 * self.font_pixels)
        pixels_per_second = bar_width / max(self.result.duration, 0.01)
        has_ticks = self.height >= MIN_HEIGHT_FOR_TICKS * self.font_pixels
        ticks = list(self._draw_tick_labels(pixels_per_second)) if has_ticks else []
        padding = 3 * self.line_pixels
        panel_height = bar_height + padding + (ticks[0][1].height if ticks else padding)
        panel = Image.new("RGBA", (self.width, panel_height), PANEL_COLOR)
        panel.paste(self._draw_bar(bar_width, bar_height, pixels_per_second), (self.margin, padding))
        for x, text_image in ticks:
            tick_box = x, padding + bar_height, x + self.line_pixels, padding + bar_height + self.margin
            panel.paste("white", tick_box)
            if x + padding + text_image.width <= self.width:
                panel.alpha_composite(text_image, (x + padding, padding + bar_height))
        self.timeline_top = self.height - panel_height
        playhead = Image.new("RGBA", (4 * self.line_pixels, bar_height + 2 * padding), "black")
        playhead.paste("white", (self.line_pixels, 0, 3 * self.line_pixels, playhead.height))
        playhead_x = self.margin - playhead.width // 2
        return [
            Sprite(np.array(panel), 0, self.timeline_top),
            Sprite(np.array(playhead), playhead_x, self.timeline_top, x_per_second=pixels_per_second),
        ]

    def _draw_bar(self, width: int, height: int, pixels_per_second: float) -> Image.Image:
        """Draw each action at least one pixel wide, with doubtful time hatched."""
        pixels = np.full((height, width, 3), ImageColor.getrgb(NO_ACTION_COLOR), np.uint8)
        is_stripe = np.add.outer(np.arange(height), np.arange(width)) // (2 * self.line_pixels) % 3 == 0
        for (label, doubtful), time_ranges in self.label_ranges.items():
            color = ImageColor.getrgb(self.colors.get(label, OTHER_COLOR) if label else NO_ACTION_COLOR)
            for start, end in time_ranges if label or doubtful else ():
                left = min(round(start * pixels_per_second), width - 1)
                columns = slice(left, max(round(end * pixels_per_second), left + 1))
                pixels[:, columns] = np.where(is_stripe[:, columns, None] & doubtful, 255, color)
        return Image.fromarray(pixels)

    def _draw_tick_labels(self, pixels_per_second: float) -> Iterator[tuple[int, Image.Image]]:
        min_seconds = MIN_TICK_SPACING * self.font_pixels / pixels_per_second
        step = next((width for width in BIN_WIDTHS if width >= min_seconds), BIN_WIDTHS[-1])
        for seconds in range(0, math.ceil(self.result.duration), step):
            text_image = rasterize_text(
                format_seconds(seconds).removesuffix(".0"), self.families, self.small_font_pixels
            )
            yield self.margin + round(seconds * pixels_per_second), text_image

    def _draw_badge(self, text: str, swatch_color: str | None, font_pixels: float, max_width: int) -> Image.Image:
        """Draw `text` on a panel, after a colour swatch. To fit `max_width`, it is made smaller and then shortened."""
        padding, swatch_width = round(font_pixels / 3), round(font_pixels / 2) if swatch_color else 0
        max_text_width = max(max_width - 2 * self.margin - 2 * padding - swatch_width, 1)
        max_length = min(len(text), MAX_TEXT_LENGTH)
        text_image = rasterize_text(shorten_text(text, max_length), self.families, font_pixels)
        if text_image.width > max_text_width:
            font_pixels = max(
                font_pixels * max(max_text_width / text_image.width, MIN_FONT_SCALE) - 1, MIN_FONT_PIXELS - 2
            )
            while (
                text_image := rasterize_text(shorten_text(text, max_length), self.families, font_pixels)
            ).width > max_text_width and max_length > 3:
                max_length = max(min(max_length * max_text_width // text_image.width, max_length - 1), 3)
        badge = Image.new("RGBA", (text_image.width + 2 * padding + swatch_width, text_image.height), PANEL_COLOR)
        if swatch_color:
            badge.paste(swatch_color, (0, 0, swatch_width, badge.height))
        badge.alpha_composite(text_image, (swatch_width + padding, 0))
        return badge

    def _position_badge(
        self, badge: Image.Image, box: Box, time_ranges: Sequence[TimeRange] = ((0, math.inf),)
    ) -> Sprite:
        """Put `badge` in the top left corner of `box`, or as near as keeps it in the frame and above the timeline."""
        x = max(min(box[0] + self.margin, self.width - self.margin - badge.width), 0)
        y = max(min(box[1] + self.margin, self.timeline_top - badge.height), 0)
        return Sprite(np.array(badge), x, y, time_ranges)


def _isolate_direction(text: str) -> str:
    """Keep right-to-left `text` from reordering its neighbours."""
    return text if text.isascii() else f"\N{FIRST STRONG ISOLATE}{text}\N{POP DIRECTIONAL ISOLATE}"
