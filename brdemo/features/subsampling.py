"""Regular subsampling: encode every k-th sample and both ends of each shot, and interpolate the rest."""

from dataclasses import replace

import torch
from torch.nn.functional import normalize

from brdemo.features.chunk_stats import find_shot_starts
from brdemo.features.video_features import VideoFeatures, interpolate_embeddings


def select_subsamples(
    blank: list[bool], cuts: dict[int, float], encode_every: int, first_sample: int = 0, is_last: bool = True
) -> list[int]:
    """Return the non-blank samples that end a shot or whose index in the video is a multiple of `encode_every`.

    For a chunk, `first_sample` is its offset in the video, and `is_last` whether it ends the video.
    """
    shot_starts = {*find_shot_starts(blank, cuts), *([len(blank)] if is_last else [])}
    return [
        sample
        for sample, is_blank in enumerate(blank)
        if not is_blank and ((first_sample + sample) % encode_every == 0 or shot_starts & {sample, sample + 1})
    ]


def simulate_subsampling(features: VideoFeatures, encode_every: int) -> VideoFeatures:
    """Return the features that extraction with `encode_every` would give, from densely sampled `features`."""
    blank, dense_embeddings = features.blank.tolist(), features.raw_embeddings
    selected = {sample: dense_embeddings[sample] for sample in select_subsamples(blank, features.cuts, encode_every)}
    embeddings = interpolate_embeddings(
        selected, blank, features.cuts, torch.arange(len(blank)), dense_embeddings.shape[1]
    )
    return replace(features, embeddings=normalize(embeddings, dim=1), norms=embeddings.norm(dim=1))
