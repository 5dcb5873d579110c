"""Helpers for tests of galleries and retrieval."""

import json
import shutil
from unittest import mock

from brdemo.errors import ModelError
from brdemo.retrieval.feature_extraction import encode_image_or_clip
from brdemo.retrieval.retriever import Retriever
from brdemo.retrieval.span_proposals import Span
from brdemo.retrieval.video_embeddings import VideoEmbeddings
from tests.helpers import COLOURS


def create_span(embeddings):
    return Span.from_video(VideoEmbeddings.from_frames(embeddings, len(embeddings)), 0, len(embeddings))


def get_ranked_names(gallery, query="red", top_k=10, **options):
    """Search with name matching off, because the test videos are named after their colours."""
    return [hit.video for hit in gallery.search(query, top_k, keep_all=True, names=False, **options).results]


def list_names(gallery):
    return [video.name for video in gallery.videos()]


def get_entry(gallery, name):
    (video,) = [video for video in gallery.videos() if video.name == name]
    return video


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file() and path.suffix != ".lock"}


def create_colour_head(tiny_retrieval, colour_captions, output_directory):
    """Copy the tiny head and calibrate its match threshold, using only learned terms since its backbone is random."""

    def update_config(**fields):
        config = json.loads((output_directory / "config.json").read_text())
        (output_directory / "config.json").write_text(json.dumps(config | fields))
        return Retriever(str(output_directory))

    shutil.copytree(tiny_retrieval, output_directory)
    retriever = update_config(frame_weight=0)
    clips = [encode_image_or_clip(retriever.backbone, colour_captions / f"{colour}.mp4") for colour in COLOURS]
    spans = retriever.encode_spans([create_span(embeddings) for embeddings in clips])
    scores = retriever.head.compute_scores(retriever.encode_texts(list(COLOURS)), spans)
    update_config(match_midpoint=float(scores.diagonal().min() + scores.clone().fill_diagonal_(-1).max()) / 2)
    return str(output_directory)


def write_subtitles(video, texts_by_start):
    """Write a WebVTT file beside `video`, with a cue of 2 s at each start time, which must be under a minute."""
    cues = [f"00:{start:02}.000 --> 00:{start + 2:02}.000\n{text}\n" for start, text in texts_by_start.items()]
    video.with_suffix(".vtt").write_text("\n".join(["WEBVTT\n", *cues]), encoding="utf-8")


def index_words_only(gallery, directory):
    """Index as without a network, so that neither indexing nor searching loads the sentence encoder."""
    with mock.patch("brdemo.speech.sentence_encoder._encoders") as encoders:
        encoders.get_or_load.side_effect = ModelError("offline")
        gallery.index(directory, speech=False)
    return gallery
