"""Fit a pretrained actions head's confidence calibration on all benchmark datasets, and write it to its config.json.

python -m recipes.calibration MODEL DATA [--without-threshold]

It also prints each dataset's leave-one-dataset-out calibration. --without-threshold drops the feature that measures a
label's margin over the no-match threshold: with `fast`, that margin depends more on the domain than on the action.
"""

import json
import sys
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy

from benchmarks.zero_shot import Case, format_calibration, load_all_cases
from brdemo import Recognizer
from brdemo.actions.decoding.segmentation import decode_segments
from brdemo.checkpoints.serialization import CONFIG_FILE, resolve_model, serialize_config
from brdemo.evaluation.segmentation_metrics import is_correct
from brdemo.models.bridge_prompt.base import ActionsHead
from brdemo.models.bridge_prompt.config import (
    MAX_CONFIDENCE,
    Calibration,
    CalibrationFeatures,
    MatchCalibration,
    vote_to_log_odds,
)
from brdemo.segments import Segment

WEIGHT_DECAY = 0.001
# Bring `CalibrationFeatures` and the bias to similar ranges, so that weight decay affects their coefficients equally.
FEATURE_SCALES = torch.tensor([1.0, 1, 10, 1])
# A dataset's total weight is its prediction count to this power, so that large datasets do not dominate.
DATASET_SIZE_EXPONENT = 0.5


@dataclass(frozen=True)
class CalibrationSample:
    """One predicted segment: the calibration's inputs, and whether the prediction was correct."""

    vote: float
    features: CalibrationFeatures
    is_correct: bool


SamplesByDataset = Mapping[str, Sequence[CalibrationSample]]


@torch.no_grad()
def collect_samples(head: ActionsHead, cases: Sequence[Case]) -> list[CalibrationSample]:
    """Return a sample for each foreground segment that `head` predicts on `cases`."""
    samples = []
    for case in cases:
        for segment in decode_segments(head.predict(case.video, case.labels), head.config):
            if segment.label < len(case.labels) and segment.calibration_features:
                times = case.video.get_start_seconds(segment.start), case.video.get_start_seconds(segment.end)
                correct = is_correct(Segment(case.labels[segment.label], *times), case.targets)
                samples.append(CalibrationSample(segment.vote, segment.calibration_features, correct))
    return samples


@torch.enable_grad()
def fit_calibration(datasets: SamplesByDataset, feature_scales: Tensor) -> Calibration:
    """Fit by maximum likelihood: P(correct) = P(the segment matches some label) * P(the vote chose the right label)."""
    samples = [sample for dataset in datasets.values() for sample in dataset]
    weights = torch.tensor(
        [len(dataset) ** (DATASET_SIZE_EXPONENT - 1) for dataset in datasets.values() for _ in dataset]
    )
    vote_features = torch.tensor([[vote_to_log_odds(sample.vote), 1] for sample in samples])
    match_features = torch.tensor([[*astuple(sample.features), 1] for sample in samples]) * feature_scales
    targets = torch.tensor([float(sample.is_correct) for sample in samples])
    vote_coefficients = torch.tensor([1.0, 0], requires_grad=True)
    match_coefficients = torch.zeros(4, requires_grad=True)
    optimizer = torch.optim.LBFGS([vote_coefficients, match_coefficients], max_iter=100, line_search_fn="strong_wolfe")

    def compute_loss() -> Tensor:
        optimizer.zero_grad()
        probabilities = (vote_features @ vote_coefficients).sigmoid() * (match_features @ match_coefficients).sigmoid()
        loss = binary_cross_entropy(probabilities.clamp_max(MAX_CONFIDENCE), targets, weights / weights.mean())
        loss = loss + WEIGHT_DECAY * (vote_coefficients.square().sum() + match_coefficients.square().sum())
        loss.backward()
        return loss

    optimizer.step(compute_loss)
    vote_slope, vote_bias = (round(coefficient, 2) for coefficient in vote_coefficients.tolist())
    margin_slope, gap_slope, uncertainty_slope, match_bias = (
        round(coefficient, 2) for coefficient in (match_coefficients * feature_scales).tolist()
    )
    match_calibration = MatchCalibration(
        threshold_margin_slope=margin_slope,
        vocabulary_gap_slope=gap_slope,
        uncertainty_slope=uncertainty_slope,
        bias=match_bias,
    )
    return Calibration(vote_slope=vote_slope, bias=vote_bias, match_calibration=match_calibration)


def print_held_out_calibration(datasets: SamplesByDataset, feature_scales: Tensor) -> None:
    """Print each dataset's calibration under a fit on the other datasets."""
    for name, samples in datasets.items():
        calibration = fit_calibration({other: datasets[other] for other in datasets if other != name}, feature_scales)
        confidences = [calibration.compute_confidence(sample.vote, 1, sample.features) for sample in samples]
        print(f"{name:24}", format_calibration(confidences, [sample.is_correct for sample in samples]))


def write_calibration(model: str, calibration: Calibration) -> None:
    """Replace the calibration in the config.json of `model`."""
    path = resolve_model(model, "actions")[0] / CONFIG_FILE
    path.write_bytes(serialize_config(json.loads(path.read_bytes()) | {"calibration": calibration.model_dump()}))


def main(model: str, data_directory: str, *flags: str) -> None:
    recognizer = Recognizer(model)
    cases_by_dataset = load_all_cases(recognizer, Path(data_directory))
    datasets = {name: collect_samples(recognizer.head, cases) for name, cases in cases_by_dataset.items()}
    feature_scales = FEATURE_SCALES.clone()
    if "--without-threshold" in flags:
        feature_scales[0] = 0
    print_held_out_calibration(datasets, feature_scales)
    write_calibration(model, fit_calibration(datasets, feature_scales))


if __name__ == "__main__":
    main(*sys.argv[1:])
