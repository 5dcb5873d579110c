"""Normalises decoded frames to what a player displays: the YUV matrix of untagged video, and transparency."""

import av
import numpy as np

# Matrix coefficients, as ITU-T H.273 numbers them.
BT709, UNSPECIFIED = 1, 2
HD_MIN_WIDTH, SD_MAX_HEIGHT = 1280, 576
# In 8-bit levels: mid grey, on which both black and white content stay visible.
BACKGROUND_LEVEL = 128


def is_untagged_hd(frame: av.VideoFrame) -> bool:
    """Return whether players assume BT.709 for `frame`, where swscale assumes BT.601."""
    is_hd = frame.width >= HD_MIN_WIDTH or frame.height > SD_MAX_HEIGHT
    return is_hd and frame.colorspace == UNSPECIFIED and not frame.format.is_rgb and len(frame.format.components) > 2


def composite_alpha(frame: av.VideoFrame, alpha_may_be_padding: bool = False) -> av.VideoFrame:
    """Return `frame` blended onto `BACKGROUND_LEVEL`, or `frame` itself if it is opaque.

    With `alpha_may_be_padding`, an alpha channel that is zero everywhere is ignored.
    """
    if not (frame.format.has_palette or any(component.is_alpha for component in frame.format.components)):
        return frame
    rgba = frame.to_ndarray(format="rgba")
    alpha = rgba[..., 3:]
    if alpha.min() == 255 or (alpha_may_be_padding and not alpha.any()):
        return frame
    weights = alpha.astype(np.uint16)
    blended = (rgba[..., :3] * weights + BACKGROUND_LEVEL * (255 - weights) + 127) // 255
    opaque = av.VideoFrame.from_ndarray(blended.astype(np.uint8), "rgb24")
    opaque.color_trc = frame.color_trc
    return opaque
