"""Procedure reports on recordings that are correct, or have a step omitted, two swapped, or one repeated.

python -m benchmarks.procedures MODEL FOLDER [DRAWS]

A video's procedure is the steps that it shows, in the order of the labels. The recordings are concatenated from its
cached features.
"""

import random
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

import brdemo
from benchmarks.supervised import concatenate_runs
from brdemo.actions.procedures.parser import ParsedProcedure, ParsedStep
from brdemo.actions.procedures.verification import StepUncertainty, verify_steps
from brdemo.actions.results import Procedure
from brdemo.datasets.action_dataset import load_action_dataset
from brdemo.datasets.encoded_dataset import NO_ACTION, LabelledFeatures
from brdemo.training.actions.supervised import extract_supervised_features
from brdemo.utils.progress import no_progress
from brdemo.utils.viterbi import find_runs

# A step is repeated after this many others.
REPEAT_AFTER = 2


def synthesize_recordings(
    video: LabelledFeatures, rng: random.Random
) -> Iterator[tuple[str, LabelledFeatures, dict[int, str]]]:
    """Yield each variant's name, its features, and the expected status of each step that is not done."""
    runs = [run for run in find_runs(video.labels) if run[0] != NO_ACTION]
    rng.shuffle(runs)
    steps = sorted({run[0]: run for run in runs}.values())
    yield "correct", concatenate_runs(video, steps), {}
    omitted_index = rng.randrange(len(steps))
    yield (
        "omitted",
        concatenate_runs(video, steps[:omitted_index] + steps[omitted_index + 1 :]),
        {omitted_index: "missed"},
    )
    first, second = rng.sample(range(len(steps)), 2)
    swapped = steps.copy()
    swapped[first], swapped[second] = steps[second], steps[first]
    yield "swapped", concatenate_runs(video, swapped), {first: "out of order", second: "out of order"}
    repeated_index = rng.randrange(len(steps) - REPEAT_AFTER)
    insert_index = repeated_index + REPEAT_AFTER + 1
    yield (
        "repeated",
        concatenate_runs(video, [*steps[:insert_index], steps[repeated_index], *steps[insert_index:]]),
        {repeated_index: "repeated"},
    )


def get_reports(
    recognizer: brdemo.Recognizer, video: LabelledFeatures, expected: ParsedProcedure
) -> dict[str, Procedure]:
    """Return the default report, and the baseline that checks only the Viterbi path."""
    labels = recognizer.resolve_labels(None, expected.labels)
    full_report = recognizer.predict("", video.features, labels, procedure=expected).procedure
    assert full_report
    recognition = recognizer.predict("", video.features, labels)
    viterbi_report = verify_steps(
        expected, recognition.actions, StepUncertainty(recognition.near_misses), recognizer.head.config.verdicts
    )
    return {"full check": full_report, "best path alone": viterbi_report}


def count_outcomes(
    recognizer: brdemo.Recognizer, videos: Sequence[LabelledFeatures], labels: Sequence[str], draws: int
) -> dict[tuple[str, str], Counter[str]]:
    """Count exactly correct reports and verdicts, by method and recording variant."""
    rng = random.Random(0)
    counts: dict[tuple[str, str], Counter[str]] = {}
    for video in list(videos) * draws:
        expected = ParsedProcedure(
            [ParsedStep(labels[label]) for label in np.unique(video.labels) if label != NO_ACTION]
        )
        for kind, recording, faults in synthesize_recordings(video, rng):
            for method, report in get_reports(recognizer, recording, expected).items():
                count = counts.setdefault((method, kind), Counter())
                count["exactly right"] += all(s.status == faults.get(n, "done") for n, s in enumerate(report.steps))
                count[report.verdict] += 1
    return counts


def main(model: str, directory: str, draws: str = "1") -> None:
    data, recognizer = load_action_dataset(Path(directory), "test"), brdemo.Recognizer(model)
    videos = extract_supervised_features(recognizer.backbone, data, no_progress)
    for (method, kind), count in sorted(count_outcomes(recognizer, videos, data.labels, int(draws)).items()):
        print(f"{method:16}{kind:10}", dict(count))


if __name__ == "__main__":
    main(*sys.argv[1:])
