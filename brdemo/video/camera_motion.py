"""Estimates the camera's motion between two grey frames from their optical flow."""

import cv2
import numpy as np

GRID_SIZE = (16, 12)
# In 8-bit levels per pixel. Flow in a cell with a smaller mean Laplacian is extrapolated from elsewhere.
MIN_TEXTURE = 2.0
# In pixels. The camera is static if the median flow is smaller, and a cell fits its motion within the tolerance.
MIN_CAMERA_MOTION, INLIER_TOLERANCE = 0.08, 0.3
# The cells that fit must be this fraction of the textured cells, and of all cells. Otherwise a subject in front of a
# plain background would be taken for the scene.
MIN_TEXTURED_INLIER_FRACTION, MIN_INLIER_FRACTION = 0.5, 0.25


def estimate_camera_motion(grey: np.ndarray, flow: np.ndarray) -> np.ndarray | None:
    """Return the similarity transform (2, 3) that most of `grey` follows in `flow`, or None if the camera is static."""
    height, width = grey.shape
    texture = cv2.convertScaleAbs(cv2.Laplacian(grey, cv2.CV_16S))
    is_textured = cv2.resize(texture, GRID_SIZE, interpolation=cv2.INTER_AREA) >= MIN_TEXTURE
    displacements = cv2.resize(flow, GRID_SIZE, interpolation=cv2.INTER_AREA)[is_textured]
    min_inliers = max(MIN_TEXTURED_INLIER_FRACTION * len(displacements), MIN_INLIER_FRACTION * is_textured.size)
    if np.count_nonzero(np.hypot(*displacements.T) >= MIN_CAMERA_MOTION) < min_inliers:
        return None
    cell_size = np.array([width, height]) / GRID_SIZE
    points = ((np.argwhere(is_textured)[:, ::-1] + 0.5) * cell_size - 0.5).astype(np.float32)
    transform, is_inlier = cv2.estimateAffinePartial2D(
        points, points + displacements, ransacReprojThreshold=INLIER_TOLERANCE, maxIters=50
    )
    return transform if transform is not None and is_inlier.sum() >= min_inliers else None
