"""Tone-maps HDR frames to SDR, which the backbones were trained on. Without it they look grey and flat."""

import functools

import numpy as np
from numpy.typing import NDArray

from brdemo.video.frames import ImageArray

PQ, HLG = 16, 18  # Transfer characteristics, as ITU-T H.273 numbers them.
WHITE_NITS = 203  # ITU-R BT.2408
HLG_PEAK_NITS = 1000
LUMINANCE = np.array([0.2627, 0.6780, 0.0593], np.float32)
TO_BT709 = np.array([[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], np.float32)
# Light above this fraction of reference white is compressed, so that highlights keep some detail.
KNEE = 0.8


@functools.cache
def _build_linear_lut(transfer: int) -> NDArray[np.float32]:
    """Return the linear light of each 16-bit level by ITU-R BT.2100: nits for PQ, scene light in [0, 1] for HLG."""
    signal = np.linspace(0, 1, 1 << 16)
    if transfer == PQ:
        root = signal ** (1 / 78.84375)
        light = 10_000 * (np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)) ** (1 / 0.1593017578125)
    else:
        light = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
    return light.astype(np.float32)


def tone_map_to_sdr(pixels: NDArray[np.uint16], transfer: int) -> ImageArray:
    """Convert 16-bit BT.2020 RGB `pixels` (height, width, 3) with `transfer` `PQ` or `HLG` to 8-bit BT.709."""
    nits = _build_linear_lut(transfer)[pixels]
    if transfer == HLG:
        nits *= HLG_PEAK_NITS * (nits @ LUMINANCE)[..., None] ** 0.2
    light = np.maximum(nits @ TO_BT709.T / WHITE_NITS, 0)
    light = np.minimum(light, KNEE) + (1 - KNEE) * np.tanh(np.maximum(light - KNEE, 0) / (1 - KNEE))
    return (255 * light ** (1 / 2.4) + 0.5).astype(np.uint8)
