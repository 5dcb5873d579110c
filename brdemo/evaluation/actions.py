"""Action segmentation metrics on a labelled dataset, for a model and its no-fusion baselines."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from brdemo.actions.decoding.sections import append_segments
from brdemo.actions.decoding.segmentation import FrameSegment, decode_segments
from brdemo.actions.inference import SectionPredictions, get_label_columns, segments_to_actions
from brdemo.actions.recognizer import Recognizer
from brdemo.actions.results import Action
from brdemo.datasets.action_dataset import load_action_dataset
from brdemo.datasets.labels import dedupe_labels
from brdemo.errors import VideoError
from brdemo.evaluation.segmentation_metrics import compute_action_metrics
from brdemo.features.video_features import VideoFeatures
from brdemo.models.bridge_prompt.base import ActionsHead
from brdemo.models.bridge_prompt.config import TransitionPenaltyConfig
from brdemo.regions import Region
from brdemo.segments import Segment
from brdemo.settings import DEFAULT_MODEL
from brdemo.utils.progress import ProgressCallback, no_progress

# These method names are keys of `eval --json`.
FULL_MODEL = "full model"
VITERBI_BASELINE = "Viterbi without the fusion"
PER_FRAME_BASELINE = "best label per frame"
BASELINE_PENALTIES = (0.5, 1, 1.5, 2, 3, 4, 6, 8, 12, 16, 24)
ZERO_PENALTY = 0
READING_STAGE = "Reading videos"


def evaluate_actions(
    folder: str | Path,
    model: str = DEFAULT_MODEL,
    *,
    segments: Sequence[str | Path] = (),
    split: int = 1,
    subject: str | None = None,
    regions: str | Iterable[str | Region] | None = None,
    no_labels: bool = False,
    progress: ProgressCallback = no_progress,
) -> dict[str, dict[str, float]]:
    """Return segmentation metrics by method for the dataset in `folder`, the full model first.

    `segments`, `subject` and `regions` are as in `train_actions`, and `split` selects the test split. With `no_labels`,
    the model predicts from its built-in vocabulary and only segment times are scored. The Viterbi baseline uses the
    same features and decoder, with the transition penalty that scores best on this dataset.
    """
    dataset = load_action_dataset(Path(folder), "test", split, segments, subject=subject, regions=regions)
    recognizer = Recognizer(model)
    labels = recognizer.resolve_labels(None if no_labels else dataset.labels)
    if recognizer.has_fixed_labels:  # Predicting a label that the dataset lacks must count as an error.
        labels = dedupe_labels([*labels, *recognizer.labels])
    results: list[tuple[list[Action], list[Segment]]] = []
    baseline = ViterbiBaseline(recognizer.head, no_labels)
    videos = recognizer.extract_features(list(dataset.videos), labels, READING_STAGE, progress)
    for video, (path, targets) in zip(videos, dataset.videos.items(), strict=True):
        if isinstance(video, VideoError):
            raise video
        decoding_progress = partial(_report_video_count, progress, len(results) + 1, len(dataset.videos))
        results.append((recognizer.predict(path.name, video, labels, decoding_progress).actions, targets))
        baseline.add_video(video, labels, targets, decoding_progress)
    return {
        FULL_MODEL: compute_action_metrics(results, no_labels),
        VITERBI_BASELINE: baseline.compute_best_metrics(),
        PER_FRAME_BASELINE: baseline.compute_metrics(ZERO_PENALTY),
    }


def _report_video_count(progress: ProgressCallback, video_count: int, total_count: int, *_: object) -> None:
    """Let decoding be cancelled without moving the progress bar back."""
    progress(READING_STAGE, video_count, total_count)


class ViterbiBaseline:
    """Accumulates a head's predictions without its fusion module, decoded at each transition penalty."""

    def __init__(self, head: ActionsHead, ignore_names: bool = False) -> None:
        self.head, self.ignore_names = head, ignore_names
        self.results_by_penalty: dict[float, list[tuple[list[Action], Sequence[Segment]]]] = defaultdict(list)

    def add_video(
        self,
        video: VideoFeatures,
        labels: Sequence[str],
        targets: Sequence[Segment],
        progress: ProgressCallback = no_progress,
    ) -> None:
        """Decode `video` at every penalty, and store the predictions with the ground-truth `targets`."""
        for penalty, actions in _predict_without_fusion(self.head, video, labels, progress).items():
            self.results_by_penalty[penalty].append((actions, targets))

    def compute_metrics(self, penalty: float) -> dict[str, float]:
        """Return the metrics of all added videos at `penalty`, which is zero or one of `BASELINE_PENALTIES`."""
        return compute_action_metrics(self.results_by_penalty[penalty], self.ignore_names)

    def compute_best_metrics(self) -> dict[str, float]:
        """Return the metrics at the penalty that maximises F1@50 plus the edit score."""
        candidates = map(self.compute_metrics, BASELINE_PENALTIES)
        return max(candidates, key=lambda metrics: metrics["f1@50"] + metrics.get("edit", 0))


def _predict_without_fusion(
    head: ActionsHead, video: VideoFeatures, labels: Sequence[str], progress: ProgressCallback
) -> dict[float, list[Action]]:
    """Return the predicted actions by transition penalty. A zero penalty gives the per-frame argmax."""
    timelines: dict[float, list[FrameSegment]] = {penalty: [] for penalty in (ZERO_PENALTY, *BASELINE_PENALTIES)}
    section_predictions = SectionPredictions(head, video, labels, with_fusion=False, progress=progress)
    for section, predictions in section_predictions:
        on_heartbeat = partial(section_predictions.report_progress, section)
        for penalty, timeline in timelines.items():
            if penalty == ZERO_PENALTY:
                penalty_config = TransitionPenaltyConfig(base_penalty=0, boundary_weight=0, min_penalty=0)
                decoder_input = replace(predictions, transition_matrix=None)
            else:
                penalty_config = head.config.transition_penalty.model_copy(update={"base_penalty": penalty})
                decoder_input = predictions
            config = head.config.model_copy(update={"transition_penalty": penalty_config})
            append_segments(timeline, section, decode_segments(decoder_input, config, on_heartbeat=on_heartbeat))
    label_columns = get_label_columns(head, labels)
    return {
        penalty: segments_to_actions(timeline, video, label_columns, head.config.calibration)
        for penalty, timeline in timelines.items()
    }
