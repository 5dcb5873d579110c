"""Choose `exclusion.threshold` for a retrieval head's config, from the things that captions name together.

python -m recipes.exclusion_threshold HEAD MSRVTT_VAL

The excluded clips of `benchmarks/exclusions.csv` are left out. A caption omits much that its clip shows, so the false
positive rate is overestimated.
"""

import csv
import sys
from itertools import permutations
from pathlib import Path

import torch

from brdemo.cli.output import show_progress_bar
from brdemo.datasets.captions import load_caption_dataset
from brdemo.retrieval.exclusion import compute_exclusion_direction
from brdemo.retrieval.feature_extraction import encode_image_or_clip
from brdemo.retrieval.retriever import Retriever
from brdemo.utils.progress import track_progress

TARGET_RECALL = 0.85
MAX_CLIPS_PER_PAIR = 4
# Model-written. Each line is a phrase, a colon, and the caption words that count as naming it.
THINGS_PATH = Path(__file__).with_name("things.txt")
BENCHMARK_PATH = Path(__file__).parents[1] / "benchmarks" / "exclusions.csv"
# Captions too often omit these for their absence to count as a negative.
CONTEXT_ONLY = ("a man", "a woman", "a cartoon", "a video game")


def load_things_by_clip(directory: Path) -> dict[Path, set[str]]:
    """Return the phrases of `THINGS_PATH` that each clip's first caption names."""
    words_by_thing = dict(line.split(":") for line in THINGS_PATH.read_text(encoding="utf-8").splitlines())
    cases = csv.DictReader(BENCHMARK_PATH.read_text(encoding="utf-8").splitlines())
    held_out = {f"video{number}" for case in cases for number in case["excluded"].split()}
    return {
        clip.path: {thing for thing, words in words_by_thing.items() if {*words.split()} & {*clip.captions[0].split()}}
        for clip in load_caption_dataset(directory, "test")
        if clip.path and clip.path.stem not in held_out
    }


def main(model: str, data_directory: str) -> None:
    retriever, things_by_clip = Retriever(model), load_things_by_clip(Path(data_directory))
    pairs = {
        pair for things in things_by_clip.values() for pair in permutations(things, 2) if pair[1] not in CONTEXT_ONLY
    }
    scores: dict[bool, list[float]] = {True: [], False: []}
    with show_progress_bar() as progress:
        for context, excluded in track_progress(sorted(pairs), "Scoring", progress):
            direction = compute_exclusion_direction(retriever, excluded, context)
            for is_shown, values in scores.items():
                paths = [
                    path
                    for path, things in things_by_clip.items()
                    if context in things and (excluded in things) == is_shown
                ]
                for path in paths[:MAX_CLIPS_PER_PAIR]:
                    values.append(float((encode_image_or_clip(retriever.backbone, path) @ direction).max()))
    threshold = torch.tensor(scores[True]).quantile(1 - TARGET_RECALL)
    false_positive_rate = (torch.tensor(scores[False]) >= threshold).float().mean()
    print(
        f"threshold {threshold:.3f} from {len(scores[True])} positives; false positive rate {false_positive_rate:.2f}"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
