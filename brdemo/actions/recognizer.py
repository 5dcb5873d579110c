"""`Recognizer`, the entry point of action recognition."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from brdemo.actions.explanation.inference import explain_recognition
from brdemo.actions.inference import predict_actions
from brdemo.actions.procedures.inference import predict_with_procedure
from brdemo.actions.procedures.label_matching import match_steps_to_labels
from brdemo.actions.procedures.parser import ParsedProcedure, parse_procedure
from brdemo.actions.results import Recognition
from brdemo.backbones.frame_encoder import FrameEncoder
from brdemo.backbones.language import get_language_warnings
from brdemo.checkpoints.registry import get_display_name
from brdemo.datasets.labels import dedupe_labels, parse_labels, split_single_line
from brdemo.errors import InputError, VideoError
from brdemo.features.cache import VideoFeatureCache
from brdemo.features.extraction import extract_streams
from brdemo.features.local_backend import EXTRACTION_STAGE, PartialResultCallback
from brdemo.features.sampler import SamplingOptions
from brdemo.features.streams import FeatureStream, merge_streams
from brdemo.features.throttle import Throttle
from brdemo.features.video_features import VideoFeatures
from brdemo.models.bridge_prompt.base import ActionsHead
from brdemo.models.bridge_prompt.factory import load_actions_head
from brdemo.regions import Region, parse_regions
from brdemo.runtime.devices import describe_device, device_guard, get_device
from brdemo.settings import DEFAULT_MODEL
from brdemo.sources import get_region, to_path, with_region
from brdemo.utils.progress import ProgressCallback, no_progress

PREVIEW_INTERVAL_SECONDS = 2

type PreviewCallback = Callable[[float, Recognition], None]
"""Receives the seconds of video analysed so far, and a partial result that has the video's full duration."""


class Recognizer:
    """An action head with its backbone.

    `model` is 'accurate', 'fast', the name of a trained model, a directory or a Hub id.
    """

    def __init__(self, model: str | Path = DEFAULT_MODEL) -> None:
        loaded_head = load_actions_head(str(model))
        self.name = get_display_name(loaded_head.name)
        with device_guard(device := get_device()):
            self.head: ActionsHead = loaded_head.module.to(device)

    @property
    def has_fixed_labels(self) -> bool:
        """Whether the model can predict only the `labels` that it was trained on."""
        return self.head.has_fixed_labels

    @property
    def labels(self) -> tuple[str, ...]:
        """The training labels, or a zero-shot model's built-in vocabulary."""
        return self.head.config.labels

    @property
    def device_name(self) -> str:
        """The device that the model runs on, for display."""
        return describe_device(self.head.device)

    @functools.cached_property
    def backbone(self) -> FrameEncoder:
        """The frame encoder, created on first use."""
        return self.head.get_encoder()

    def warm_up(self) -> None:
        """Load the backbone now, so that the first video does not wait for it."""
        self.backbone.warm_up()

    def recognize(
        self,
        video: str | Path,
        labels: str | Iterable[str] | None = None,
        *,
        procedure: str | Iterable[str] | None = None,
        region: str | Region | None = None,
        explain: bool = False,
        progress: ProgressCallback = no_progress,
        on_preview: PreviewCallback | None = None,
    ) -> Recognition:
        """Return the actions in `video`, and a report on `procedure` if one is passed.

        `labels` and `procedure` are lists, or text with one entry per line. `labels` defaults to the model's own.
        `region` crops the frames, and is a `Region` or NAME=X,Y,WIDTH,HEIGHT. `explain` adds an `explanation`.
        `on_preview` receives throttled partial results on the calling thread while a long video is encoded locally.
        """
        if len(regions := parse_regions([region] if isinstance(region, Region) else region)) > 1:
            raise InputError(f"recognize takes one region, not {len(regions)}. Pass them to recognize_many as regions.")
        (result,) = self.recognize_many(
            [video],
            labels,
            procedure=procedure,
            regions=regions,
            explain=explain,
            progress=progress,
            on_preview=on_preview,
        )
        if isinstance(result, VideoError):
            raise result
        return result

    def recognize_many(
        self,
        videos: Iterable[str | Path],
        labels: str | Iterable[str] | None = None,
        *,
        procedure: str | Iterable[str] | None = None,
        regions: str | Iterable[str | Region] | None = None,
        explain: bool = False,
        ray: str | None = None,
        progress: ProgressCallback = no_progress,
        on_preview: PreviewCallback | None = None,
    ) -> Iterator[Recognition | VideoError]:
        """Yield each video's result in order, or its `VideoError` if it fails. See `recognize` for the arguments.

        With `regions`, each video is decoded once and yields a result or an error for each region, in order.
        `ray` is the address of a Ray cluster. `on_preview` is called only for the video whose result comes next.
        """
        paths = list(map(to_path, videos))
        stage = EXTRACTION_STAGE if len(paths) == 1 else "Reading videos"
        if parsed_regions := parse_regions(regions):
            paths = [with_region(path, region) for path in paths for region in parsed_regions]
        resolved_labels, parsed_procedure = self._resolve_inputs(labels, procedure)
        outcomes = self.extract_features(paths, resolved_labels, stage, progress, ray, on_preview)
        for outcome, path in zip(outcomes, paths, strict=True):
            if isinstance(outcome, VideoError):
                yield outcome
                continue
            result = self.predict(path.name, outcome, resolved_labels, progress, parsed_procedure)
            explanation = (
                explain_recognition(self.head, outcome, resolved_labels, result, progress) if explain else None
            )
            yield replace(_add_source(result, path), explanation=explanation)

    def extract_features(
        self,
        paths: Sequence[Path],
        labels: list[str],
        stage: str = EXTRACTION_STAGE,
        progress: ProgressCallback = no_progress,
        ray: str | None = None,
        on_preview: PreviewCallback | None = None,
    ) -> Iterator[VideoFeatures | VideoError]:
        """Yield the input of `predict` for each of `paths`, or its error. The labels come from `resolve_labels`."""
        with device_guard(self.head.device):
            streams = self.head.get_streams(labels, progress)
        on_chunk = self._create_chunk_callback(streams, labels, on_preview) if on_preview else None
        for outcome in extract_streams(streams, paths, stage, progress, ray, on_chunk):
            yield outcome if isinstance(outcome, VideoError) else merge_streams(streams, outcome)

    def predict(
        self,
        name: str,
        video: VideoFeatures,
        labels: list[str],
        progress: ProgressCallback = no_progress,
        procedure: ParsedProcedure | None = None,
    ) -> Recognition:
        """Return the result for features that are already extracted, with `name` as its `video`.

        The labels come from `resolve_labels`, and the procedure from `resolve_procedure`.
        """
        if procedure:
            result = predict_with_procedure(self.head, name, video, labels, procedure, progress)
        else:
            result = predict_actions(self.head, name, video, labels, progress)
        # The model's own labels do not pass through the text encoder, so their language does not matter.
        new_labels = [label for label in labels if label.casefold() not in self._casefolded_labels]
        warnings = [*result.warnings, *get_language_warnings(self.head.config.backbone, new_labels)]
        return replace(result, model=self.name, warnings=warnings)

    def get_sampling_options(self, labels: Sequence[str], progress: ProgressCallback = no_progress) -> SamplingOptions:
        """Return how the head samples a video for `labels`."""
        with device_guard(self.head.device):
            return self.head.get_sampling_options(labels, progress)

    def resolve_labels(self, labels: str | Iterable[str] | None, steps: Sequence[str] = ()) -> list[str]:
        """Return the labels to score: `labels` or the defaults, plus the `steps` that the model can predict.

        Raise `InputError` if the model cannot predict one of `labels`.
        """
        requested_labels = self._parse_labels(labels)
        step_labels = [step for step in steps if self._can_predict(step)]
        if not requested_labels and (self.has_fixed_labels or not step_labels):
            requested_labels = list(self.labels)
        resolved_labels = dedupe_labels([*requested_labels, *step_labels])
        if unknown_labels := [label for label in resolved_labels if not self._can_predict(label)]:
            raise InputError(
                f"This model was not trained on '{unknown_labels[0]}'. Give no labels, or some of its own: "
                f"{'; '.join(self.labels)}."
            )
        return resolved_labels

    def resolve_procedure(
        self, procedure: str | Iterable[str] | None, labels: Sequence[str] = ()
    ) -> ParsedProcedure | None:
        """Parse `procedure` and replace each step with the label that it matches. Return None if it is empty."""
        known_labels = self.labels if self.has_fixed_labels else self._parse_labels(labels)
        parsed_procedure = parse_procedure(procedure, known_labels)
        return match_steps_to_labels(parsed_procedure, known_labels) if parsed_procedure else None

    def _resolve_inputs(
        self, labels: str | Iterable[str] | None, procedure: str | Iterable[str] | None
    ) -> tuple[list[str], ParsedProcedure | None]:
        requested_labels = parse_labels(labels)
        parsed_procedure = self.resolve_procedure(procedure, requested_labels)
        steps = parsed_procedure.labels if parsed_procedure else ()
        return self.resolve_labels(requested_labels, steps), parsed_procedure

    def _create_chunk_callback(
        self, streams: Sequence[FeatureStream], labels: list[str], on_preview: PreviewCallback
    ) -> PartialResultCallback:
        """Return a callback for `extract_streams` that decodes the finished chunks and calls `on_preview`."""
        throttle = Throttle(PREVIEW_INTERVAL_SECONDS)

        def send_preview(path: Path, caches: list[VideoFeatureCache]) -> None:
            cache = caches[-1]
            if cache.summary and throttle.is_due(cache):
                with throttle.time_update(cache):
                    features = merge_streams(streams, [stream_cache.get_features() for stream_cache in caches])
                    partial_result = _add_source(self.predict(path.name, features, labels), path)
                on_preview(partial_result.duration, replace(partial_result, duration=cache.summary.duration))

        return send_preview

    def _parse_labels(self, labels: str | Iterable[str] | None) -> list[str]:
        return split_single_line(parse_labels(labels), self.labels)

    def _can_predict(self, label: str) -> bool:
        return not self.has_fixed_labels or label.casefold() in self._casefolded_labels

    @functools.cached_property
    def _casefolded_labels(self) -> set[str]:
        return {label.casefold() for label in self.labels}


def _add_source(result: Recognition, path: Path) -> Recognition:
    region = get_region(path)
    return replace(result, region=region.name if region else None, source=path)
