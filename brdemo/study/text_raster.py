"""Rasterises a line of text with Matplotlib, which has text shaping built in. Pillow's needs a system library."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.font_manager import FontProperties
from PIL import Image

# At this resolution a point is a pixel.
POINTS_PER_INCH = 72
# As multiples of the font size. They leave room for the marks that scripts stack above and below their letters.
LINE_HEIGHT, BASELINE, SIDE_MARGIN = 1.6, 1.16, 0.1


def rasterize_text(text: str, families: Sequence[str], font_pixels: float, color: str = "white") -> Image.Image:
    """Return `text` on a transparent RGBA image, whose height depends only on `font_pixels`."""
    font = FontProperties(family=list(families), style="normal", weight="normal", size=font_pixels)
    text_width, _, _ = RendererAgg(1, 1, POINTS_PER_INCH).get_text_width_height_descent(text, font, ismath=False)
    width, height = math.ceil(text_width + 3 * SIDE_MARGIN * font_pixels), math.ceil(LINE_HEIGHT * font_pixels)
    renderer = RendererAgg(width, height, POINTS_PER_INCH)
    renderer.draw_text(renderer.new_gc(), SIDE_MARGIN * font_pixels, round(BASELINE * font_pixels), text, font, angle=0)
    image = Image.new("RGBA", (width, height), color)
    image.putalpha(Image.fromarray(np.array(renderer.buffer_rgba())[..., 3]))
    return image
