"""Temporal localisation: from span scores to the frame ranges that match a query.

A margin is a score minus the match threshold. This code runs for every search result on small arrays, where NumPy is
several times faster than torch.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from brdemo.models.rivrl.config import MomentConfig, RIVRLConfig, SpanConfig
from brdemo.retrieval.span_proposals import Span, find_scene_changes, get_adjacent_cosines
from brdemo.retrieval.video_embeddings import VideoEmbeddings


def select_best_frames(similarities: np.ndarray, scene_maxima: np.ndarray, config: MomentConfig) -> np.ndarray:
    """Return a mask (spans, time) of each span's maximum-gain range around its peak, which can bridge a weak frame.

    `similarities` (spans, time) is -inf for blank frames and padding, which end a range. `scene_maxima` (spans, time)
    is the highest similarity in each frame's scene: a scene that is weak throughout is excluded, even between two
    strong ones.
    """
    is_visible, indices = np.isfinite(similarities), np.arange(similarities.shape[1])
    peak, best = similarities.argmax(1, keepdims=True), similarities.max(1, keepdims=True)
    worst = similarities.min(1, keepdims=True, where=is_visible, initial=np.inf)
    tolerance = np.maximum(config.tolerance, config.contrast_fraction * (best - worst))
    gains = np.where(is_visible, similarities - best + tolerance, -len(indices))
    cumulative_gains = gains.cumsum(1)
    start = np.where(indices <= peak, cumulative_gains - gains, np.inf).argmin(1, keepdims=True)
    last = np.where(indices >= peak, cumulative_gains, -np.inf).argmax(1, keepdims=True)
    return (start <= indices) & (indices <= last) & (scene_maxima >= best - tolerance)


def compute_frame_margins(
    video: VideoEmbeddings,
    spans: Sequence[Span],
    span_margins: np.ndarray,
    similarities: np.ndarray,
    scene_bonus: float,
    config: RIVRLConfig,
    min_scene_margin: float = 0,
) -> np.ndarray:
    """Return frame margins (time,) from `span_margins` (spans,) and `similarities` (time,) of frames to the query.

    Their maximum equals the best span's margin. In a video that matches, each scene is scored like a separate clip: by
    the spans within it, plus `scene_bonus`, which offsets the penalty that scene spans have in ranking. It
    matches if that reaches `min_scene_margin`.
    """
    starts, stops, is_scene = np.array([(span.start, span.stop, span.is_scene) for span in spans]).T
    frame_indices = starts[:, None] + np.arange((stops - starts).max())
    is_in_span = frame_indices < stops[:, None]
    frame_indices = frame_indices.clip(max=len(similarities) - 1)
    span_similarities = np.where(is_in_span & ~video.blank.numpy()[frame_indices], similarities[frame_indices], -np.inf)
    scenes = get_scene_indices(video, config.spans)
    # A span's best frames get its margin. The others get that minus their deficit in similarity.
    is_best = select_best_frames(
        span_similarities, _get_scene_maxima(similarities, scenes)[frame_indices], config.moments
    )
    deficits = np.where(
        is_best, 0, span_similarities.max(1, keepdims=True) - span_similarities + config.moments.hysteresis
    )

    def scatter_to_frames(margins: np.ndarray) -> np.ndarray:
        frame_margins = np.full(len(similarities), -np.inf)
        np.maximum.at(frame_margins, frame_indices, margins[:, None] - deficits)
        return frame_margins

    all_span_margins, best_margin = scatter_to_frames(span_margins), span_margins.max()
    if best_margin < 0:
        return all_span_margins
    is_within_scene = scenes[starts] == scenes[stops - 1]
    scene_margins = scatter_to_frames(np.where(is_within_scene, span_margins + scene_bonus * is_scene, -np.inf))
    scene_margins = np.where(np.isfinite(scene_margins), scene_margins, all_span_margins) - min_scene_margin
    if scene_margins.max() <= 0:  # Only spans across several scenes match.
        return all_span_margins
    return np.where(scene_margins < 0, scene_margins, scene_margins.clip(min=0) * best_margin / scene_margins.max())


def find_matching_ranges(
    video: VideoEmbeddings, margins: np.ndarray, config: MomentConfig, span_config: SpanConfig
) -> list[slice]:
    """Return the frame range of each moment in time order, from frame `margins` (time,).

    A moment crosses a scene boundary only if both scenes have similar margins. Scenes are used instead of shots because
    they also end at cuts that the pixel-based detector missed. A frame with margin -inf is blank or excluded, and is in
    no moment.
    """
    scenes = get_scene_indices(video, span_config)
    scene_margins = _get_scene_maxima(margins.clip(min=-1), scenes)
    # Hysteresis must not extend a moment into a dissimilar scene that does not match by itself.
    is_unrelated = (get_adjacent_cosines(video) < span_config.scene_similarity_threshold).numpy()
    breaks = (np.abs(np.diff(scene_margins)) > config.hysteresis) | (is_unrelated & np.diff(scene_margins >= 0))
    is_selected = np.zeros(len(margins), bool)
    for run in find_runs(margins >= -config.hysteresis, breaks):
        is_selected[run] = margins[run].max() >= 0
    covered_counts, scene_lengths = np.bincount(scenes, is_selected), np.bincount(scenes)
    is_filled = covered_counts >= config.min_shot_coverage * scene_lengths
    is_filled &= scene_lengths - covered_counts <= config.max_added_frames
    return find_runs(is_selected | (is_filled[scenes] & np.isfinite(margins)), breaks)


def find_nearest_range(
    video: VideoEmbeddings, margins: np.ndarray, config: MomentConfig, span_config: SpanConfig
) -> slice:
    """Return the highest-scoring frame range of a video that does not match."""
    return find_matching_ranges(video, margins - margins.max(), config, span_config)[0]


def get_scene_indices(video: VideoEmbeddings, config: SpanConfig) -> np.ndarray:
    """Return the index (time,) of each frame's scene."""
    return np.append(0, find_scene_changes(video, config).numpy().cumsum())


def _get_scene_maxima(values: np.ndarray, scenes: np.ndarray) -> np.ndarray:
    """Return, for each frame, the maximum of `values` over its scene."""
    maxima = np.full(scenes[-1] + 1, -np.inf)
    np.maximum.at(maxima, scenes, values)
    return maxima[scenes]


def find_runs(mask: np.ndarray, breaks: np.ndarray | bool = False) -> list[slice]:
    """Return the runs of true values in `mask` (time,), split wherever `breaks` (time - 1,) is true."""
    edges = [0, *(np.flatnonzero(np.diff(mask) | breaks) + 1).tolist(), len(mask)]
    return [slice(start, stop) for start, stop in pairwise(edges) if mask[start]]
