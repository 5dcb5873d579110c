"""Query latency, recall and memory on a synthetic gallery, compared with an exhaustive scan.

python -m benchmarks.large_gallery [SPANS]      (a million spans take 13 GB of disk while it runs)
"""

import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean, median

import pyarrow as pa
import torch
from torch import Tensor
from torch.nn.functional import normalize

from brdemo.gallery.index import GalleryIndex
from brdemo.gallery.merging import merge_name_hits
from brdemo.gallery.queries import TextQuery
from brdemo.gallery.search import Searcher, SearchSettings
from brdemo.gallery.storage.file_table import VideoFile
from brdemo.gallery.storage.manifest import read_manifest
from brdemo.gallery.storage.span_table import Column, IndexedVideo, to_rows
from brdemo.gallery.storage.vector_keys import compute_text_keys
from brdemo.models.rivrl.encodings import EncodedSpans, EncodedTexts
from brdemo.models.rivrl.model import sum_terms
from brdemo.retrieval.retriever import Retriever
from brdemo.retrieval.span_proposals import Span
from brdemo.retrieval.video_embeddings import VideoEmbeddings

MODEL = "accurate"
# The queries are given as embeddings. This text is used for file name and concept look-ups.
QUERY_TEXT = "a man is talking about a car"
QUERIES, SPANS_PER_VIDEO, FRAMES, BATCH = 40, 10, 4, 5000


def get_query_embeddings(retriever: Retriever) -> EncodedTexts:
    return retriever.get_encoded_bank()[:QUERIES]


@torch.no_grad()
def generate_spans(retriever: Retriever, subjects: Tensor) -> EncodedSpans:
    """Return `BATCH` clustered spans: each video is centred on a query bank entry, with noise per span and frame."""
    head, videos = retriever.head, BATCH // SPANS_PER_VIDEO

    def sample_noise(rows: int, size: float) -> Tensor:
        return size * normalize(torch.randn(rows, len(head.frame_mean)), dim=1)

    video_centers = subjects[torch.randint(len(subjects), (videos,))] + sample_noise(videos, 0.3)
    spans = video_centers.repeat_interleave(SPANS_PER_VIDEO, 0) + sample_noise(BATCH, 0.2)
    frames = normalize(
        head.frame_mean + spans[:, None] + sample_noise(BATCH * FRAMES, 0.15).unflatten(0, (BATCH, FRAMES)), dim=2
    )
    latents = torch.stack([normalize(frames.mean(1) + sample_noise(BATCH, 0.1), dim=1) for _ in head.spaces])
    concepts = torch.stack(
        [space.video.predict_concepts(latent) for space, latent in zip(head.spaces, latents, strict=True)]
    )
    return EncodedSpans(
        frames, torch.ones(BATCH, FRAMES, dtype=torch.bool), latents, concepts, 0.1 + 0.02 * torch.randn(BATCH)
    )


def make_indexed_video(content_hash: str, spans: EncodedSpans, first_row: int) -> IndexedVideo:
    """Return a video made of the `SPANS_PER_VIDEO` consecutive spans from `first_row` on."""
    video_spans = spans[first_row : first_row + SPANS_PER_VIDEO]
    video_embeddings = VideoEmbeddings.from_frames(video_spans.embeddings.flatten(0, 1), SPANS_PER_VIDEO * FRAMES)
    windows = [
        Span.from_video(video_embeddings, start, start + FRAMES)
        for start in range(0, len(video_embeddings.embeddings), FRAMES)
    ]
    return IndexedVideo(content_hash, video_embeddings, windows, video_spans)


def build_gallery(directory: Path, span_count: int) -> list[set[str]]:
    """Write the gallery, and return the ids of each query's ten best videos by the exact score."""
    torch.manual_seed(0)
    retriever = Retriever(MODEL)
    texts, head, store = (
        get_query_embeddings(retriever),
        retriever.head.cpu(),
        GalleryIndex.create(directory, retriever),
    )
    subjects = head.bank.get_queries(head.text_mean)[1] - head.text_mean
    ids = [f"{video:032x}" for video in range(span_count // SPANS_PER_VIDEO)]
    video_scores, schema = [], store.spans.table.schema

    def generate_batches() -> Iterator[pa.RecordBatch]:
        for first_row in range(0, span_count, BATCH):
            spans = generate_spans(retriever, subjects)
            ranking_scores = sum_terms(head.compute_terms(texts, spans), head.config.ranking_weights)
            video_scores.append(ranking_scores.unflatten(1, (-1, SPANS_PER_VIDEO)).amax(2))
            videos = (
                make_indexed_video(ids[(first_row + row) // SPANS_PER_VIDEO], spans, row)
                for row in range(0, BATCH, SPANS_PER_VIDEO)
            )
            yield pa.RecordBatch.from_pylist([row for video in videos for row in to_rows(video)], schema)

    store.spans.table.add(pa.RecordBatchReader.from_batches(schema, generate_batches()))
    for video in ids:
        (directory / video).touch()
    store.files.upsert_files(
        [VideoFile(directory / video, video, 0, 0, video, SPANS_PER_VIDEO * FRAMES) for video in ids]
    )
    store.spans.build_indexes()
    store.commit_manifest()
    return [{ids[video] for video in row} for row in torch.cat(video_scores, 1).topk(10).indices.tolist()]


def measure_queries(directory: Path, expected_ids: list[set[str]]) -> None:
    retriever, manifest = Retriever(MODEL), read_manifest(directory)
    assert manifest is not None
    store = GalleryIndex(directory, manifest, retriever)
    texts = get_query_embeddings(retriever)
    for run in ("first", "second"):
        seconds, recalls = [], []
        for row, expected in enumerate(expected_ids):
            start_time = time.perf_counter()
            searcher = Searcher(store, SearchSettings(10, keep_all=True))
            hits = searcher.search_query(TextQuery(retriever, QUERY_TEXT, texts[row : row + 1]))
            hits = merge_name_hits(hits, searcher.find_name_hits(QUERY_TEXT))
            seconds.append(time.perf_counter() - start_time)
            recalls.append(len({hit.id for hit in hits} & expected) / 10)
        print(f"{run} pass: median {1000 * median(seconds):.0f} ms, recall@10 {fmean(recalls):.3f}")
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB")
    start_time = time.perf_counter()
    scan = store.spans.table.search(
        compute_text_keys(texts, retriever.head.config)[0].numpy(), vector_column_name=Column.KEY
    ).distance_type("dot")
    scan.bypass_vector_index().select([Column.CONTENT_HASH, Column.DISTANCE]).limit(10).to_arrow()
    print(f"a scan of the keys alone takes {(time.perf_counter() - start_time) / median(seconds):.0f} times as long")


if __name__ == "__main__":
    # Each step has a process of its own, so that building does not count as the search's memory.
    with (
        tempfile.TemporaryDirectory() as temp_directory,
        multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool,
    ):
        top_ids = pool.apply(build_gallery, (Path(temp_directory), int(sys.argv[1]) if sys.argv[1:] else 1_000_000))
        pool.apply(measure_queries, (Path(temp_directory), top_ids))
