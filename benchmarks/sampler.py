"""Frames saved and accuracy lost by adaptive sampling, with the sampler's settings chosen by cross-validation.

python -m benchmarks.sampler DATA [MODEL]

Every sample is encoded once, so that each setting is then tried from the cache.
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import brdemo
from benchmarks.speed import make_case
from benchmarks.synthetic_videos import make_edited_videos
from brdemo.datasets.action_dataset import load_action_dataset
from brdemo.evaluation.segmentation_metrics import compute_action_metrics
from brdemo.features.local_backend import fill_cache
from brdemo.features.sampler import SamplerConfig
from brdemo.segments import LabelledVideos, Segment

FOLDS = 5
CANDIDATES = [
    SamplerConfig(anchor_gap=gap, short_shot_length=shot, margin_per_sample=margin, min_run_margin=run_margin)
    for gap, shot, margin, run_margin in product((5, 8), (0, 8), (0.3, 0.6, 1.0), (0, 12, 20, 30))
]
# In points of edit and of F1@50, on each set, compared with dense sampling.
MAX_LOSS = 1.0


@dataclass(frozen=True)
class Video:
    set_name: str
    fold: int
    path: Path
    labels: list[str]
    targets: list[Segment]


@dataclass(frozen=True)
class Prediction:
    video: Video
    frames: int
    actions: list[brdemo.Action]


def assign_folds(set_name: str, datasets: Sequence[LabelledVideos]) -> list[Video]:
    videos = [(path, dataset.labels, targets) for dataset in datasets for path, targets in dataset.videos.items()]
    return [Video(set_name, index % FOLDS, *video) for index, video in enumerate(videos)]


def load_long_video(data: Path) -> Video:
    """Return the 1080p video, which is reported but not used by `select_config`."""
    case = make_case("1080p-key2", data, clips=1, seconds=600)
    ((path, targets),) = case.videos.items()
    return Video("1080p", 0, path, case.labels, targets)


def predict_video(recognizer: brdemo.Recognizer, video: Video, config: SamplerConfig | None) -> Prediction:
    sampling = replace(recognizer.get_sampling_options(video.labels), config=config)
    cache = fill_cache(recognizer.backbone, video.path, sampling)
    # The samples of a static range share one embedding.
    frames = sum(len(set(map(id, chunk.embeddings.values()))) for chunk in cache.finished.values())
    return Prediction(video, frames, recognizer.predict(video.path.name, cache.get_features(), video.labels).actions)


def compute_scores(predictions: Sequence[Prediction]) -> dict[str, tuple[int, float, float]]:
    """Return the number of encoded frames, edit and F1@50 for each dataset."""
    by_set = {}
    for name in dict.fromkeys(prediction.video.set_name for prediction in predictions):
        subset = [prediction for prediction in predictions if prediction.video.set_name == name]
        metrics = compute_action_metrics([(prediction.actions, prediction.video.targets) for prediction in subset])
        by_set[name] = sum(prediction.frames for prediction in subset), metrics["edit"], metrics["f1@50"]
    return by_set


def select_config(
    trials: dict[SamplerConfig | None, list[Prediction]], without_fold: int | None = None
) -> SamplerConfig | None:
    """Return the config that encodes the fewest frames and loses at most `MAX_LOSS`. None is dense sampling."""
    scores_by_config = {
        config: compute_scores([prediction for prediction in predictions if prediction.video.fold != without_fold])
        for config, predictions in trials.items()
    }

    def compute_loss(config: SamplerConfig | None) -> float:
        pairs = (
            zip(full[1:], scores_by_config[config][name][1:], strict=True)
            for name, full in scores_by_config[None].items()
        )
        return max(full - sampled for pair in pairs for full, sampled in pair)

    acceptable = [config for config in scores_by_config if compute_loss(config) <= MAX_LOSS]
    return min(acceptable, key=lambda config: sum(frames for frames, _, _ in scores_by_config[config].values()))


def print_scores(title: str, predictions: Sequence[Prediction]) -> None:
    print(title)
    for name, (frames, edit, f1) in compute_scores(predictions).items():
        print(f"  {name:10} {frames:5} frames  {edit:.1f} / {f1:.1f}", flush=True)


def load_tuning_videos(data: Path) -> list[Video]:
    sets = {name: [load_action_dataset(data / name, "test")] for name in ("chains", "home", "room-val")}
    sets["edited"] = make_edited_videos(data)
    return [video for name, datasets in sets.items() for video in assign_folds(name, datasets)]


def main(data_directory: str, model: str = "accurate") -> None:
    recognizer, videos = brdemo.Recognizer(model), load_tuning_videos(Path(data_directory))
    model_config = recognizer.get_sampling_options(recognizer.labels).config
    trials = {
        config: [predict_video(recognizer, video, config) for video in videos]
        for config in (None, model_config, *CANDIDATES)
    }
    for title, config in (("dense sampling", None), ("the model's sampler", model_config)):
        print_scores(title, [*trials[config], predict_video(recognizer, load_long_video(Path(data_directory)), config)])
    held_out = [
        prediction
        for fold in range(FOLDS)
        for prediction in trials[select_config(trials, fold)]
        if prediction.video.fold == fold
    ]
    print_scores("held out, with the setting that the other folds chose", held_out)
    print("chosen on all:", select_config(trials))


if __name__ == "__main__":
    main(*sys.argv[1:])
