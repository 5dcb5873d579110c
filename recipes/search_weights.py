"""Finalise a pretrained retrieval head: add action prompts to its bank, and tune its ranking and its match decision.

python -m recipes.search_weights HEAD MSRVTT_VAL OUT
"""

import itertools
import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from brdemo.checkpoints.serialization import save_head
from brdemo.cli.output import show_progress_bar
from brdemo.datasets.captions import load_caption_dataset
from brdemo.datasets.labels import load_vocabulary
from brdemo.errors import VideoError
from brdemo.evaluation.retrieval_baselines import compute_ranks
from brdemo.features.extraction import extract_features
from brdemo.models.rivrl.config import MatchConfig, MomentConfig, ScoreWeights
from brdemo.models.rivrl.model import RIVRL, sum_terms
from brdemo.models.rivrl.query_bank import QueryBank
from brdemo.retrieval.feature_extraction import get_search_sampling_options, to_video_embeddings
from brdemo.retrieval.retriever import Retriever
from brdemo.retrieval.span_proposals import propose_spans
from brdemo.utils.progress import ProgressCallback

# Negative queries, which match no clip. Model-written, and checked against msrvtt-val's captions and nearest clips.
NEGATIVE_QUERIES = (Path(__file__).parent / "absent.txt").read_text(encoding="utf-8").splitlines()
ACTION_TEMPLATE = "a photo of a person {}."
FOLD_COUNT = 5
# The match threshold keeps this fraction of the captions' own clips.
TARGET_RECALL = 0.85
# `frame_weight` is 1 minus the latent and concept weights.
RANKING_GRID = {
    "latent_weight": (0.3, 0.5),
    "concept_weight": (0.0, 0.03, 0.1),
    "cosine_weight": (0.0, 0.5, 1.0),
    "hubness_weight": (0.55, 0.7, 0.85, 1.0),
}
# Other concept, cosine and hubness weights separate absent subjects as well, but give worse moments on `chains`.
MATCH_GRID = {
    "latent_weight": (0.0, 0.3, 0.5),
    "concept_weight": (0.1,),
    "cosine_weight": (0.5,),
    "hubness_weight": (1.0,),
    "prior_weight": (0.0, 1.0, 2.0),
}
# The hubness that galleries store is computed with these, and an adapted head falls back on them.
BASE_SETTINGS = {
    "frame_weight": 0.67,
    "latent_weight": 0.3,
    "concept_weight": 0.03,
    "cosine_weight": 0.5,
    "prior_weight": 1.0,
    "hubness_weight": 0.85,
    "match_midpoint": 0.114,
}
# Tuned on the long videos that benchmarks/moments.py concatenates from `chains`.
MOMENT_SETTINGS = {
    "bank_action_bonus": 0.07,
    "match_slope": 25.0,
    "image_similarity_scale": 3.0,
    "moments": MomentConfig(hysteresis=0.035, scene_bonus=0.005),
}
SCENE_MARGIN_SETTINGS = {"scene_margin_fraction": 0.2, "scene_margin_offset": -0.005}


@dataclass(frozen=True)
class Trial:
    """The clip scores at one point of a weight grid. Caption i describes clip i."""

    settings: dict[str, float]
    caption_scores: Tensor  # (captions, clips)
    negative_scores: Tensor  # (negative queries,): highest score of any clip

    def compute_loss(self, captions: Tensor) -> float:
        """Return the cross-entropy of the selected captions' clips. Scores are normalised to make losses comparable."""
        logits = 3 * self.caption_scores / self.caption_scores.std(1).mean()
        return float(cross_entropy(logits[captions], torch.arange(len(logits))[captions]))

    def compute_auc(self, captions: Tensor, negatives: Tensor) -> float:
        """Return the probability that a caption's own clip outscores a negative query's best clip."""
        return float((self.caption_scores.diagonal()[captions, None] > self.negative_scores[negatives]).float().mean())

    def compute_threshold(self, captions: Tensor) -> float:
        """Return the score threshold that gives `TARGET_RECALL` on the selected captions."""
        return float(self.caption_scores.diagonal()[captions].quantile(1 - TARGET_RECALL))


def add_action_queries(retriever: Retriever) -> None:
    """Add a prompt for each vocabulary label to the bank, and apply `BASE_SETTINGS` and `MOMENT_SETTINGS`.

    Web video captions seldom name an action precisely. Without these prompts, a squat would match "bench press".
    """
    head, texts = retriever.head.cpu(), [ACTION_TEMPLATE.format(label) for label in load_vocabulary()]
    action_bank = QueryBank(len(texts), head.config.embed_dim, 0)
    action_bank.set_queries(
        head.vocabulary.encode(texts), retriever.backbone.encode_texts(texts), action_bank.bert, head.text_mean
    )
    for name, buffer in action_bank.named_buffers():
        setattr(head.bank, name, torch.cat([getattr(head.bank, name), buffer]))
    head.to(retriever.device)
    _update_config(
        head, bank_size=head.config.bank_size + len(texts), bank_actions=len(texts), **BASE_SETTINGS, **MOMENT_SETTINGS
    )


def compute_clip_terms(retriever: Retriever, directory: Path, progress: ProgressCallback) -> list[dict[str, Tensor]]:
    """Return each clip's unweighted terms (texts, spans), for every clip's first caption and then the negatives."""
    head, clips = retriever.head, load_caption_dataset(directory, "test")
    texts = retriever.encode_texts([*(clip.captions[0] for clip in clips), *NEGATIVE_QUERIES], progress)
    paths, clip_terms = [clip.path for clip in clips if clip.path], []
    for video in extract_features(retriever.backbone, paths, get_search_sampling_options(), "Reading videos", progress):
        if isinstance(video, VideoError):
            raise video
        spans = retriever.encode_spans(propose_spans(to_video_embeddings(video), head.config.spans))
        clip_terms.append(head.compute_terms(texts, spans))
    return clip_terms


def run_grid(head: RIVRL, clip_terms: Sequence[dict[str, Tensor]], grid: Mapping[str, Sequence[float]]) -> list[Trial]:
    """Score every clip by its best span, at every point of `grid`."""
    trials = []
    for values in itertools.product(*grid.values()):
        settings = dict(zip(grid, values, strict=True))
        settings["frame_weight"] = round(1 - settings["latent_weight"] - settings["concept_weight"], 2)
        weights = head.config.model_copy(update={"matching": None, "prior_weight": 0, **settings}).match_weights
        scores = torch.stack([sum_terms(terms, weights).amax(1) for terms in clip_terms], 1)
        trials.append(Trial(settings, scores[: len(clip_terms)], scores[len(clip_terms) :].amax(1)))
    return trials


def select_trials(
    ranking_trials: Sequence[Trial], match_trials: Sequence[Trial], captions: Tensor, negatives: Tensor
) -> tuple[Trial, Trial]:
    """Return the best trial for ranking and the best for the match decision, on the masked queries."""
    return (
        min(ranking_trials, key=lambda trial: trial.compute_loss(captions)),
        max(match_trials, key=lambda trial: trial.compute_auc(captions, negatives)),
    )


def cross_validate(ranking_trials: Sequence[Trial], match_trials: Sequence[Trial]) -> dict[str, float]:
    """Return the out-of-fold metrics of `select_trials`, in percent."""
    targets = torch.arange(len(ranking_trials[0].caption_scores))
    outcomes: dict[str, list[Tensor]] = defaultdict(list)
    for fold in range(FOLD_COUNT):
        captions, negatives = targets % FOLD_COUNT == fold, torch.arange(len(NEGATIVE_QUERIES)) % FOLD_COUNT == fold
        ranking, matching = select_trials(ranking_trials, match_trials, ~captions, ~negatives)
        threshold = matching.compute_threshold(~captions)
        match_scores = ranking.caption_scores.masked_fill(matching.caption_scores < threshold, -torch.inf)
        is_top_match = (compute_ranks(match_scores, targets) <= 10) & match_scores.diagonal().isfinite()
        outcomes["r@1"].append(compute_ranks(ranking.caption_scores, targets)[captions] == 1)
        outcomes["among the top ten matches"].append(is_top_match[captions])
        outcomes["false positive rate"].append(matching.negative_scores[negatives] >= threshold)
    return {name: round(100 * float(torch.cat(folds).float().mean()), 1) for name, folds in outcomes.items()}


def _update_config(head: RIVRL, **settings: object) -> None:
    head.config = head.config.model_copy(update=settings)


def main(model: str, data_directory: str, output_directory: str) -> None:
    retriever = Retriever(model)
    if not (head := retriever.head).config.bank_actions:
        add_action_queries(retriever)
    with show_progress_bar() as progress:
        clip_terms = compute_clip_terms(retriever, Path(data_directory), progress)
    trials = run_grid(head, clip_terms, RANKING_GRID), run_grid(head, clip_terms, MATCH_GRID)
    captions = torch.arange(len(clip_terms))
    ranking, matching = select_trials(*trials, captions, torch.arange(len(NEGATIVE_QUERIES)))
    calibration = {
        "match_midpoint": round(matching.compute_threshold(captions), 3),
        "match_slope": head.config.match_slope,
    }
    _update_config(
        head,
        ranking=ScoreWeights(**ranking.settings),
        matching=MatchConfig(**matching.settings, **calibration, **SCENE_MARGIN_SETTINGS),
    )
    print("cross-validation:", cross_validate(*trials), head.config.ranking, head.config.matching, sep="\n")
    save_head(Path(output_directory), retriever.head, retriever.head.config, "")


if __name__ == "__main__":
    main(*sys.argv[1:])
