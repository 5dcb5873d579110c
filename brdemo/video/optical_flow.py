"""Dense optical flow ten times a second, as a `FrameTransform` that runs in the decoder's process.

The method is DIS (Kroeger et al., ECCV 2016), from OpenCV.
"""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, ClassVar

import cv2
import numpy as np

from brdemo.video.camera_motion import estimate_camera_motion
from brdemo.video.frames import SUBSTEPS_PER_SAMPLE, Frame, ImageArray, is_blank

FIELD_HEIGHT, FIELD_WIDTH = 12, 16
# The channels of one substep: flow to the right, down, left and up, the change in luma, the luma, and whether the video
# has a new frame. The first five are stored as square roots, so that 8 bits resolve slow motion.
NUM_DIRECTIONS, NUM_MOTION_CHANNELS, NUM_CHANNELS = 4, 5, 7
# The square root of each motion channel, in pixels or 8-bit levels, is multiplied by this.
MOTION_SCALES = (64.0,) * NUM_DIRECTIONS + (16.0,)
# A wider or taller frame is squashed to this ratio.
MAX_ASPECT = 3
# In 8-bit levels. DIS extrapolates flow into plain areas, so it is attenuated where the luma changes by less.
MIN_LUMA_CHANGE = 0.5
# Two frames are from different shots if they differ by more 8-bit levels on average, and correlate less.
CUT_LUMA_CHANGE, CUT_CORRELATION = 15, 0.5


@dataclass(frozen=True)
class FlowTransform:
    """Measures flow on frames of about `pixel_count` pixels, at the video's aspect ratio, less the camera's motion.

    The output has shape (FIELD_HEIGHT, FIELD_WIDTH, SUBSTEPS_PER_SAMPLE * NUM_CHANNELS).
    """

    pixel_count: int = 128 * 96
    offsets: ClassVar[tuple[float, ...]] = (-0.25, -0.15, -0.05, 0.05, 0.15, 0.25)

    def apply(self, *frames: Frame) -> ImageArray:
        cv2.setNumThreads(1)  # There is one decoder process per core.
        aspect = min(max(frames[0].aspect, 1 / MAX_ASPECT), MAX_ASPECT)
        width = FIELD_WIDTH * round(math.sqrt(self.pixel_count * aspect) / FIELD_WIDTH)
        height = FIELD_HEIGHT * round(math.sqrt(self.pixel_count / aspect) / FIELD_HEIGHT)
        is_new_frame = [frame is not previous for previous, frame in pairwise(frames)]
        images = [frames[0].to_image(width, height)]
        for frame, is_new in zip(frames[1:], is_new_frame, strict=True):
            images.append(frame.to_image(width, height) if is_new else images[-1])
        if all(map(is_blank, images[2:4])):
            return self.make_blank_image()
        estimator = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        estimator.setFinestScale(1)
        fields = np.zeros((FIELD_HEIGHT, FIELD_WIDTH, SUBSTEPS_PER_SAMPLE, NUM_CHANNELS), np.float32)
        grey_images = [cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) for image in images]
        for substep, (previous, current) in enumerate(pairwise(grey_images)):
            if is_new_frame[substep]:
                motion = _measure_motion(estimator, previous, current)
                fields[:, :, substep, :NUM_MOTION_CHANNELS] = np.sqrt(motion) * MOTION_SCALES
            # At least 1, because an image of zeros is blank.
            fields[:, :, substep, -2] = _pool_to_field(cv2.addWeighted(previous, 0.5, current, 0.5, 0)).clip(min=1)
            fields[:, :, substep, -1] = 255 * is_new_frame[substep]
        return fields.round().clip(max=255).astype(np.uint8).reshape(FIELD_HEIGHT, FIELD_WIDTH, -1)

    def make_blank_image(self) -> ImageArray:
        return np.zeros((FIELD_HEIGHT, FIELD_WIDTH, SUBSTEPS_PER_SAMPLE * NUM_CHANNELS), np.uint8)

    def is_blank(self, image: ImageArray) -> bool:
        return not image.any()


def _measure_motion(estimator: Any, previous: np.ndarray, current: np.ndarray) -> np.ndarray:
    """Return the motion channels (FIELD_HEIGHT, FIELD_WIDTH, NUM_MOTION_CHANNELS). They are zero across a cut."""
    flow = estimator.calc(previous, current, None)
    if (camera_motion := estimate_camera_motion(previous, flow)) is not None:
        # Where the camera has uncovered the scene, the warped frame keeps the pixels of `current`.
        size, flags = current.shape[::-1], cv2.INTER_CUBIC
        previous = cv2.warpAffine(previous, camera_motion, size, current.copy(), flags, cv2.BORDER_TRANSPARENT)
        flow = estimator.calc(previous, current, None)
    luma_change = _pool_to_field(cv2.absdiff(previous, current).astype(np.float32))[..., None]
    is_cut = (
        luma_change.mean() > CUT_LUMA_CHANGE
        and cv2.matchTemplate(previous, current, cv2.TM_CCOEFF_NORMED).item() < CUT_CORRELATION
    )
    if is_cut:
        return np.zeros((FIELD_HEIGHT, FIELD_WIDTH, NUM_MOTION_CHANNELS))
    directions = np.dstack([_pool_to_field(np.maximum(flow, 0)), _pool_to_field(np.maximum(-flow, 0))])
    return np.dstack([directions * np.minimum(luma_change / MIN_LUMA_CHANGE, 1), luma_change])


def _pool_to_field(image: np.ndarray) -> np.ndarray:
    return cv2.resize(image, (FIELD_WIDTH, FIELD_HEIGHT), interpolation=cv2.INTER_AREA)
