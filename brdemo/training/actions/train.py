"""`train_actions`: train an actions head on a labelled dataset, and save it with its model card."""

import shlex
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from brdemo.backbones.clip import get_backbone_by_name
from brdemo.backbones.flow_encoder import get_flow_encoder
from brdemo.backbones.frame_encoder import FrameEncoder
from brdemo.backbones.motion_encoder import DINOV2_SMALL, MotionEncoderConfig, get_motion_encoder
from brdemo.checkpoints.model_card import Provenance, get_shareable_name, render_model_card
from brdemo.checkpoints.serialization import save_head, validate_output_directory
from brdemo.datasets.action_dataset import load_action_dataset
from brdemo.datasets.encoded_dataset import extract_labelled_features
from brdemo.errors import InputError
from brdemo.evaluation.cross_validation import CrossValidation
from brdemo.models.bridge_prompt.base import ActionsHead
from brdemo.models.bridge_prompt.factory import load_actions_head
from brdemo.regions import Region, parse_regions
from brdemo.segments import LabelledVideos
from brdemo.settings import DEFAULT_MODEL
from brdemo.training.actions.finetuning import BridgePromptTrainer
from brdemo.training.actions.supervised import extract_supervised_features, train_supervised_head
from brdemo.training.actions.zero_shot import train_zero_shot_head
from brdemo.utils.progress import ProgressCallback, no_progress

FLOW_MODEL = "fast"
FROM_SCRATCH_STEPS = 2500
FINETUNING_BATCH_SIZE = 12


@dataclass(frozen=True)
class TrainingResult:
    """The result of `train_actions`."""

    folder: Path
    """The saved model's directory."""
    cross_validation: CrossValidation | None = None
    """Set for a supervised head whose dataset was large enough to split into folds."""

    @property
    def scores(self) -> dict[str, float] | None:
        """The cross-validation metrics, if any."""
        return self.cross_validation.scores if self.cross_validation else None

    def to_dict(self) -> dict[str, Any]:
        """Return the result as JSON data, with the model's name but not its path."""
        cross_validation = self.cross_validation.to_dict() if self.cross_validation else None
        return {"model": self.folder.name, "cross_validation": cross_validation}


def train_actions(
    folder: str | Path | LabelledVideos,
    out: str | Path,
    model: str = DEFAULT_MODEL,
    *,
    segments: Sequence[str | Path] = (),
    from_scratch: bool = False,
    tune_backbone: bool = False,
    split: int = 1,
    subject: str | None = None,
    regions: str | Iterable[str | Region] | None = None,
    steps: int | None = None,
    batch: int = FINETUNING_BATCH_SIZE,
    blocks: int | None = None,
    credit: str | None = None,
    progress: ProgressCallback = no_progress,
) -> TrainingResult:
    """Train an actions model on the dataset in `folder`, and save it in the directory `out`.

    By default, train a supervised head on optical flow and DINOv2, or on flow alone if `model` is "fast". With
    `from_scratch` (a zero-shot head, like the pretrained ones) or `tune_backbone` (the paper's fine-tuning, with batch
    size `batch`, of all blocks or the last `blocks`), `model` names a backbone instead.

    `segments` are annotation files that replace the dataset's own, `split` selects the training split, `subject` one
    subject of a BORIS table, and `regions` are the rectangles that the annotations name. `credit` states the data's
    source and terms on the model card.
    """
    output_directory = Path(out)
    validate_output_directory(output_directory)
    if from_scratch and tune_backbone:
        raise InputError("Choose either --from-scratch or --tune-backbone.")
    if blocks is not None and (blocks < 1 or not tune_backbone):
        raise InputError(f"--blocks {blocks} needs --tune-backbone, and must be at least 1.")
    regions = parse_regions(regions)
    if isinstance(folder, LabelledVideos):
        dataset, dataset_name = folder, "FOLDER"
    else:
        dataset = load_action_dataset(Path(folder), "train", split, segments, subject=subject, regions=regions)
        dataset_name = Path(folder).resolve().name
    command = ["brdemo", "train", "actions", dataset_name]
    command += ["--model", get_shareable_name(model), "--out", output_directory.name]
    for annotation_path in segments:
        command += ["--segments", Path(annotation_path).name]
    if subject:
        command += ["--subject", subject]
    for region in regions:
        command += ["--region", str(region)]
    if steps:
        command += ["--steps", str(steps)]
    if split != 1:
        command += ["--split", str(split)]
    job = _TrainingJob(dataset, output_directory, model, steps, command, credit, progress)
    if tune_backbone:
        return job.finetune_backbone(batch, blocks)
    if from_scratch:
        return job.train_zero_shot()
    return job.train_supervised()


@dataclass(frozen=True)
class _TrainingJob:
    dataset: LabelledVideos
    output_directory: Path
    model: str
    steps: int | None
    command: list[str]
    """The command line that reproduces the run, for the model card."""
    credit: str | None
    progress: ProgressCallback

    def finetune_backbone(self, batch_size: int, block_count: int | None) -> TrainingResult:
        absolute_output = self.output_directory.absolute()
        work_directory = absolute_output.with_name(f".{absolute_output.name}-in-progress")
        trainer = BridgePromptTrainer(get_backbone_by_name(self.model), self.dataset, work_directory, block_count)
        head, backbone_directory = trainer.fit(self.steps, batch_size, self.progress)
        flags, tuned_part = ["--tune-backbone", "--batch", str(batch_size)], "Both towers"
        if block_count:
            flags, tuned_part = [*flags, "--blocks", str(block_count)], f"The last {block_count} blocks of both towers"
        description = f"{tuned_part} were fine-tuned with the paper's fusion module on {self._describe_dataset()}."
        card = self._render_card(head, description, flags)
        save_head(self.output_directory, head, head.config, card, backbone=backbone_directory)
        shutil.rmtree(work_directory)
        return TrainingResult(self.output_directory)

    def train_zero_shot(self) -> TrainingResult:
        backbone, steps = get_backbone_by_name(self.model), self.steps or FROM_SCRATCH_STEPS
        videos = extract_labelled_features([backbone], self.dataset, self.progress)
        head = train_zero_shot_head(backbone, self.dataset.labels, videos, steps, self.progress)
        description = f"Trained from scratch for {steps:,} steps on {self._describe_dataset()}."
        save_head(self.output_directory, head, head.config, self._render_card(head, description, ["--from-scratch"]))
        return TrainingResult(self.output_directory)

    def train_supervised(self) -> TrainingResult:
        encoder = get_supervised_encoder(self.model)
        videos = extract_supervised_features(encoder, self.dataset, self.progress)
        result = train_supervised_head(encoder, self.dataset.labels, videos, self.steps, self.progress)
        head, cross_validation = result.head, result.cross_validation
        description = (
            f"A supervised head, trained on {self._describe_dataset()}. {head.config.describe_streams()} "
            "It recognises only the labels in `config.json`."
        )
        if cross_validation:
            description += f" {cross_validation.format_summary()} {cross_validation.describe_sample_size()}"
        card = self._render_card(head, description, cross_validation=cross_validation)
        save_head(self.output_directory, head, head.config, card, full_precision=True)
        return TrainingResult(self.output_directory, cross_validation)

    def _describe_dataset(self) -> str:
        return f"{sum(map(len, self.dataset.videos.values())):,} segments of {len(self.dataset.videos):,} videos"

    def _render_card(
        self,
        head: ActionsHead,
        description: str,
        flags: Sequence[str] = (),
        cross_validation: CrossValidation | None = None,
    ) -> str:
        scores = {"cross-validation": cross_validation.scores} if cross_validation else {}
        provenance = Provenance(description, shlex.join([*self.command, *flags]), self.credit, scores)
        return render_model_card(self.output_directory.name, head.config, provenance)


def get_supervised_encoder(model: str) -> FrameEncoder:
    """Return the first encoder of a new supervised head: flow for "fast", `model`'s backbone if local, else DINOv2."""
    if str(model).lower() == FLOW_MODEL:
        return get_flow_encoder()
    head = load_actions_head(model).module
    if Path(head.config.backbone.repo_id).is_absolute():
        return head.get_encoder()
    return get_motion_encoder(DINOV2_SMALL, MotionEncoderConfig())
