"""The config.json fields that all action heads share, and confidence calibration. Field names are stored names."""

import math
from dataclasses import dataclass

from pydantic import Field

from brdemo.checkpoints.serialization import ConfigModel, HeadConfig
from brdemo.models.bridge_prompt.fusion import FusionConfig

# No prediction is certain, so none is displayed as 100%.
MAX_CONFIDENCE = 0.99
# In 8-bit levels. With brightness reduced to 32, a third of the test frames were misclassified.
MIN_BRIGHTNESS = 40.0
# The page marks an action as doubtful below this confidence.
CONFIDENCE_THRESHOLD = 0.7


@dataclass(frozen=True)
class CalibrationFeatures:
    """Features of how well the label list matches a segment, which a softmax over that list cannot express."""

    threshold_margin: float
    """The label's score minus the head's `no_match_score`."""
    vocabulary_gap: float
    """The best built-in label's score minus this label's, or 0 if that is negative."""
    mean_uncertainty: float
    """One minus the top probability, averaged over the video's frames."""


class MatchCalibration(ConfigModel):
    """A logistic model of whether a segment shows a listed action that the backbone can tell from the others."""

    threshold_margin_slope: float
    vocabulary_gap_slope: float
    uncertainty_slope: float
    bias: float

    def compute_log_odds(self, features: CalibrationFeatures) -> float:
        """Return the log-odds of a match."""
        return (
            self.threshold_margin_slope * features.threshold_margin
            + self.vocabulary_gap_slope * features.vocabulary_gap
            + self.uncertainty_slope * features.mean_uncertainty
            + self.bias
        )


class Calibration(ConfigModel):
    """Platt scaling from a label's vote to the probability that it is correct. The defaults are the identity.

    A vote is the label's softmax probability for a segment, averaged over the semantic templates.
    """

    vote_slope: float = 1.0
    length_slope: float = 0.0
    """The coefficient of the logarithm of the segment's length in frames."""
    bias: float = 0.0
    match_calibration: MatchCalibration | None = None

    def compute_confidence(self, vote: float, num_frames: int, features: CalibrationFeatures | None = None) -> float:
        """Return the probability that a segment's label is correct, at most `MAX_CONFIDENCE`."""
        log_odds = self.vote_slope * vote_to_log_odds(vote) + self.length_slope * math.log(num_frames) + self.bias
        return min(_sigmoid(log_odds) * self.compute_match_probability(features), MAX_CONFIDENCE)

    def compute_match_probability(self, features: CalibrationFeatures | None) -> float:
        """Return the probability that any listed label matches the segment, or 1 without a model or `features`."""
        return _sigmoid(self.match_calibration.compute_log_odds(features)) if self.match_calibration and features else 1


def _sigmoid(log_odds: float) -> float:
    return (1 + math.tanh(log_odds / 2)) / 2


def vote_to_log_odds(vote: float) -> float:
    """Return the logit of the probability `vote`, clamped so that it is finite."""
    probability = min(max(vote, 1e-4), 1 - 1e-4)
    return math.log(probability / (1 - probability))


class TransitionPenaltyConfig(ConfigModel):
    """The Viterbi penalty for a change of label, in logit units."""

    base_penalty: float = Field(ge=0)
    """The penalty where the boundary probability is 0.5."""
    boundary_weight: float = Field(ge=0)
    """The log-odds of a boundary are multiplied by this and subtracted from `base_penalty`."""
    min_penalty: float = Field(default=0.5, ge=0)


class ProcedurePenaltyConfig(ConfigModel):
    """The beam search penalty for each kind of deviation from a procedure, in logit units."""

    missed: float = Field(default=1.0, ge=0)
    """Low, so that a step is not detected merely because it is expected."""
    repeated: float = Field(default=8.0, ge=0)
    """High, because a step that is briefly misclassified looks like a repetition of another."""
    out_of_order: float = Field(default=2.0, ge=0)
    temperature: float = Field(default=1.5, gt=0)
    """Divides a difference in total score to give log-odds. Above 1, since adjacent frames have correlated errors."""
    completed_step_discount: float = Field(default=2.0, ge=0)
    """Subtracted from a step's logit in the segments of other steps, if it was itself detected as often as expected."""


class VerdictConfig(ConfigModel):
    """The thresholds that a step must meet to get a status other than "unsure"."""

    confidence_threshold: float = Field(default=CONFIDENCE_THRESHOLD, ge=0, le=1)
    """An action with at least this confidence is treated as certain."""
    min_confidence: float = Field(default=0.5, ge=0, le=1)
    """An action below this confidence is more likely wrong than right, and does not count as a step."""
    near_miss_threshold: float = Field(default=0.35, ge=0, le=1)
    """An undetected step is reported as missed only if its vote is below this in every segment."""
    min_domain_similarity: float = Field(default=0.8, ge=-1, le=1)
    """A video whose median cosine similarity to the nearest scene prototype is lower comes from a new domain."""


class LabelBiasConfig(ConfigModel):
    """Settings for estimating the per-label logit bias that a new domain causes, when a procedure is checked."""

    min_labels: int = Field(default=4, ge=1)
    min_fraction: float = Field(default=0.05, gt=0)
    """Bias is identifiable only if `min_labels` labels are each predicted on at least this fraction of the frames."""
    absent_quantile: float = Field(default=0.4, ge=0, le=1)
    """A label is absent from most frames, so this quantile of its logits estimates its logit when absent."""
    max_fraction: float = Field(default=0.55, gt=0, lt=1)
    """If a label is predicted on a larger fraction of the frames, those frames are excluded from its quantile."""


class ActionsConfig(HeadConfig):
    """The base class of the three heads' configs."""

    TASK = "actions"

    kind: str
    fusion: FusionConfig
    transition_penalty: TransitionPenaltyConfig
    blank_score: float = 4.0
    """The background logit of a blank frame, chosen so that a fade does not split an action but a longer gap does."""
    min_brightness: float = Field(default=MIN_BRIGHTNESS, ge=0)
    """In 8-bit levels. A frame whose brighter pixels are below this is too dark to classify."""
    max_dark_confidence: float = Field(default=0.4, ge=0, le=1)
    """The maximum confidence of an action in such frames, or in frames that are out of distribution."""
    vote_temperature: float = Field(default=1.0, gt=0)
    """The softmax temperature of a segment's mean logits."""
    calibration: Calibration = Calibration()
    procedure_penalties: ProcedurePenaltyConfig = ProcedurePenaltyConfig()
    verdicts: VerdictConfig = VerdictConfig()
    label_bias: LabelBiasConfig = LabelBiasConfig()
    labels: tuple[str, ...] = Field(min_length=1)
    """The training labels, or a zero-shot head's built-in vocabulary. Used when the caller passes none."""
