"""End-to-end retrieval evaluation: index a dataset into a temporary gallery and run `Gallery.search` on it."""

import math
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import torch

from brdemo.datasets.captions import CaptionedVideo
from brdemo.datasets.retrieval_dataset import AnnotationPaths, load_retrieval_dataset
from brdemo.errors import VideoError
from brdemo.evaluation.moment_metrics import compute_moment_metrics
from brdemo.evaluation.retrieval_baselines import compute_baseline_ranks, compute_rank_metrics
from brdemo.gallery.gallery import Gallery
from brdemo.gallery.queries import SupervisedQuery, TextQuery, build_text_queries
from brdemo.gallery.results import Hit
from brdemo.gallery.search import MAX_RESULTS
from brdemo.models.rivrl.config import BRANCHES
from brdemo.retrieval.retriever import get_shared_retriever
from brdemo.segments import TimeRange
from brdemo.settings import DEFAULT_MODEL
from brdemo.utils.progress import ProgressCallback, no_progress, track_progress
from brdemo.video.files import compute_content_hash

# Method names, here and below, are keys of `eval --json`.
FULL_MODEL = "full model"
# Successive values of top_k. Most targets rank in the first 10, and a larger top_k is slower.
SEARCH_DEPTHS = (10, 100, MAX_RESULTS)

MetricsByMethod = dict[str, dict[str, float]]


def evaluate_retrieval(
    folder: str | Path,
    model: str = DEFAULT_MODEL,
    *,
    segments: AnnotationPaths = (),
    ablation: bool = False,
    progress: ProgressCallback = no_progress,
) -> MetricsByMethod:
    """Return metrics by method for the dataset in `folder`: the full model, its baselines, then any `ablation`.

    Clip-level captions give rank metrics. Captioned spans and labelled `segments` give moment precision and recall.
    """
    clips = [clip for clip in load_retrieval_dataset(Path(folder), "test", segments) if clip.path]
    with _create_temporary_gallery([clip.path for clip in clips if clip.path], model, progress) as gallery:
        if any(clip.segments for clip in clips):
            return _evaluate_moments(gallery, [clip for clip in clips if clip.segments], ablation, progress)
        return _evaluate_clips(gallery, clips, ablation, progress)


@contextmanager
def _create_temporary_gallery(videos: Sequence[Path], model: str, progress: ProgressCallback) -> Iterator[Gallery]:
    with tempfile.TemporaryDirectory() as directory:
        gallery = Gallery(directory, model)
        if failures := gallery.index(*videos, speech=False, progress=progress).failures:
            raise VideoError(failures[0])
        yield gallery


def _evaluate_clips(
    gallery: Gallery, clips: Sequence[CaptionedVideo], ablation: bool, progress: ProgressCallback
) -> MetricsByMethod:
    pairs = [(caption, compute_content_hash(clip.path)) for clip in clips if clip.path for caption in clip.captions]
    retriever = get_shared_retriever(gallery.model)
    max_rank = float(len({video.content_hash for video in gallery.videos()}))
    # Fill the text cache in batches, because each search encodes a single query.
    retriever.encode_texts([caption for caption, _ in pairs], progress)
    ranks = torch.tensor([_find_target_ranks(gallery, *pair) for pair in track_progress(pairs, "Searching", progress)])
    ranks_by_method = {FULL_MODEL: ranks[:, 0].clamp_max(max_rank), "matches only": ranks[:, 1]}
    ranks_by_method |= compute_baseline_ranks(retriever, pairs, gallery.iter_video_embeddings(), ablation, progress)
    return {method: compute_rank_metrics(ranks, max_rank) for method, ranks in ranks_by_method.items()}


def _evaluate_moments(
    gallery: Gallery, clips: Sequence[CaptionedVideo], ablation: bool, progress: ProgressCallback
) -> MetricsByMethod:
    # By caption, then by content hash.
    targets: dict[str, dict[str, list[TimeRange]]] = defaultdict(lambda: defaultdict(list))
    content_hashes = [compute_content_hash(clip.path) for clip in clips if clip.path]
    for clip, content_hash in zip(clips, content_hashes, strict=True):
        for segment in clip.segments:
            targets[segment.label][content_hash].append(segment.time_range)
    cases_by_method: dict[str, list[tuple[list[TimeRange], list[TimeRange]]]] = defaultdict(list)
    for caption in track_progress(list(targets), "Searching", progress):
        for method, hits in _search_with_each_method(gallery, caption, ablation).items():
            predictions = {hit.content_hash: [(moment.start, moment.end) for moment in hit.moments] for hit in hits}
            cases_by_method[method] += [
                (predictions.get(content_hash, []), targets[caption][content_hash])
                for content_hash in set(content_hashes)
            ]
    return {method: compute_moment_metrics(cases) for method, cases in cases_by_method.items()}


def _search_with_each_method(gallery: Gallery, caption: str, ablation: bool) -> dict[str, list[Hit]]:
    """Return hits by method. A head with a moment classifier is also compared with zero-shot search."""
    hits = {FULL_MODEL: gallery.search(caption, MAX_RESULTS, names=False, speech=False).results}
    if not (retriever := get_shared_retriever(gallery.model)).head.moment_classifier:
        return hits
    (query,) = build_text_queries(retriever, [caption])
    zero_shot_query = TextQuery(retriever, caption, query.encoded)
    variants = {"untaught": zero_shot_query}
    for branch in BRANCHES if ablation else ():
        other_branches = [other for other in BRANCHES if other != branch]
        variants[f"without the {branch} branch"] = (
            SupervisedQuery(query, query.captions, other_branches) if isinstance(query, SupervisedQuery) else query
        )
    return hits | {method: gallery.run_query(variant, MAX_RESULTS) for method, variant in variants.items()}


def _find_target_ranks(gallery: Gallery, caption: str, content_hash: str) -> tuple[float, float]:
    """Return the target video's 1-based rank among all videos, and among the matches. It is inf where it is absent.

    File names and speech are not searched, since a name or a subtitle file can leak the target.
    """
    for depth in SEARCH_DEPTHS:
        hits = gallery.search(caption, depth, keep_all=True, names=False, speech=False).results
        for rank, hit in enumerate(hits, 1):
            if hit.content_hash == content_hash:
                return float(rank), float(sum(other.is_match for other in hits[:rank])) if hit.is_match else math.inf
        if len(hits) < depth:
            break
    return math.inf, math.inf
