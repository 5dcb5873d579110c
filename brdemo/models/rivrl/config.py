"""The schema of a retrieval head's config.json."""

from typing import Literal

from pydantic import Field, model_validator

from brdemo.checkpoints.serialization import ConfigModel, HeadConfig
from brdemo.features.sampler import SamplerConfig

SentenceVector = Literal["backbone", "bert", "none"]
BERT_DIM = 768
BRANCHES = ("previewing", "intensive")
# Retrieval needs sparser sampling than action recognition.
SEARCH_SAMPLER = SamplerConfig(anchor_gap=7)


class SpanConfig(ConfigModel):
    """Parameters of span proposal. Lengths are in frames, at one frame per second."""

    max_single_span_length: int = Field(default=32, ge=1, le=1024)
    """A video up to this length is one span. A longer one is split into windows that overlap by half."""
    window_size: int = Field(default=16, ge=2, le=1024)
    scene_similarity_threshold: float = 0.8
    """A scene ends at a cut, or where the cosine of adjacent frames is below this value."""
    min_scene_length: int = 2
    """In a single-span video, a shorter scene gets no span of its own."""
    scene_penalty: float = 0.045
    """Added to a scene span's hubness, since each extra span can match by accident, which favours many cuts."""

    @model_validator(mode="after")
    def _validate_window_size(self) -> "SpanConfig":
        if self.window_size > self.max_single_span_length:
            raise ValueError(
                f"window_size={self.window_size} must not exceed max_single_span_length={self.max_single_span_length}"
            )
        return self


class MomentConfig(ConfigModel):
    """Parameters of temporal localisation, which turns span scores into moments."""

    tolerance: float = Field(default=0.035, gt=0)
    """A span's best frames are those whose similarity to the query is within this of the span's maximum."""
    contrast_fraction: float = 0.4
    """Widens `tolerance` to this fraction of the span's similarity range, if that is larger."""
    hysteresis: float = Field(default=0.02, ge=0)
    """A moment needs one frame with margin >= 0, and extends over frames with margin >= -hysteresis."""
    scene_bonus: float = 0.03
    """Added to the margin of scene spans in a video that matches, to offset `scene_penalty`."""
    min_shot_coverage: float = Field(default=0.5, gt=0)
    """A moment that covers this fraction of a scene extends to all of it, by at most `max_added_frames`."""
    max_added_frames: int = 8


class ScoreWeights(ConfigModel):
    """Weights of a score's terms. They override the fields of the same names in `RIVRLConfig`."""

    frame_weight: float
    latent_weight: float
    concept_weight: float
    cosine_weight: float
    hubness_weight: float


class MatchConfig(ScoreWeights):
    """Weights and calibration of the match score."""

    prior_weight: float
    match_midpoint: float
    match_slope: float = Field(gt=0)
    scene_margin_fraction: float = Field(default=0, ge=0, lt=1)
    """A scene needs this fraction of its video's best margin. A far weaker one is often a lookalike."""
    scene_margin_offset: float = 0
    """Added to that margin."""


class ExclusionConfig(ConfigModel):
    """Parameters of the detection of an excluded thing in context. Radii are in frames."""

    threshold: float
    """The cosine between a frame and the exclusion's direction at which the thing counts as shown."""
    hysteresis: float = Field(default=0.03, ge=0)
    """Lowers `threshold` within `hysteresis_radius` of a detection, also across cuts."""
    hysteresis_radius: int = Field(default=16, ge=0)
    radius: int = Field(default=8, ge=0)
    """A detection covers this many frames on each side, within its scene."""


class HybridSpaceConfig(ConfigModel):
    """Scale factors of a hybrid space."""

    residual_scale: float = 0.05
    """Scales the learned residual, so that training on little data stays close to the backbone's embedding."""
    concept_scale: float = 15.0
    """Scales the unit-norm latent embedding before the concept layer."""


class MomentClassifierConfig(ConfigModel):
    """Parameters of the per-frame classifier that is trained on captioned spans."""

    num_captions: int = Field(ge=1, le=100_000)
    num_concepts: int = Field(ge=1, le=100_000)
    num_prototypes: int = Field(ge=1, le=100_000)
    num_components: int = Field(default=48, ge=1, le=2048)
    hidden_dim: int = Field(default=32, ge=1, le=2048)
    granularities: tuple[int, ...] = (1, 3, 5)
    window_radius: int = Field(default=4, ge=1, le=64)
    """Frames of context on each side of the classified frame."""
    space: HybridSpaceConfig = HybridSpaceConfig()
    concept_weight: float = 0.4
    logit_scale: float = 8.0
    smoothing_radius: int = Field(default=1, ge=0, le=64)
    """Radius, in frames, of the moving average over the probabilities."""
    match_threshold: float = Field(default=0.5, gt=0, lt=1)
    """The probability that a moment must reach."""
    ood_threshold: float = 0.7
    """A frame whose cosine to every prototype is below this is out of distribution, and is not classified."""
    paraphrase_threshold: float = 0.75
    """Minimum cosine between a query and a training caption for the query to count as its paraphrase."""
    paraphrase_tolerance: float = 0.02
    """That cosine must also be within this of the nearest caption's."""
    wording_version: Literal[1, 2] = 1
    """Caption normalisation used in training: 1 is `get_legacy_wording`, 2 is `normalize_action_phrase`."""


class RIVRLConfig(HeadConfig):
    """Architecture, score weights and vocabulary of a retrieval head."""

    TASK = "retrieval"

    sentence_vector: SentenceVector = "backbone"
    """The pretrained sentence embedding that is concatenated with the multi-level text encoding."""
    hidden_dim: int = Field(default=96, ge=1, le=2048)
    word_embed_dim: int = Field(default=64, ge=1, le=1024)
    granularities: tuple[int, ...] = (1, 3, 5)
    input_norm: float = 8.0
    """Backbone embeddings are centred and scaled to this L2 norm before the first layer."""
    encoder_output_scale: float = 0.3
    """Scales the outputs of the text encoder and the intensive-reading branch to match the other inputs."""
    space: HybridSpaceConfig = HybridSpaceConfig()
    bank_size: int = Field(ge=1, le=100_000)
    bank_holds: Literal["public captions", "averages", "unknown"] = "unknown"
    """Format 1 heads have "unknown": their bank holds the user's training captions."""
    bank_actions: int = Field(default=0, ge=0)
    """Number of action labels at the end of the bank. Each represents many captions, so it gets `bank_action_bonus`."""
    bank_action_bonus: float = 0.0
    latent_weight: float = 0.4
    concept_weight: float = 0.1
    frame_weight: float = 0.5
    cosine_weight: float = 0.0
    """Weight of the backbone's raw cosine. It ranks worse than the other terms, but detects absence better."""
    prior_weight: float = 0.0
    """Weight of the query's similarity to the mean frame. It keeps the ranking, and penalises rare subjects."""
    attention_temperature: float = Field(default=0.08, gt=0)
    """Temperature of the softmax that weights a span's frames by their similarity to the query."""
    text_centring: float = 0.5
    """Fraction of the mean caption embedding to subtract from a query. Both 0 and 1 measured worse."""
    hubness_weight: float = 0.7
    hubness_temperature: float = Field(default=0.02, gt=0)
    match_midpoint: float = 0.0
    """The raw score that is reported as 0.5."""
    match_slope: float = 40.0
    ranking: ScoreWeights | None = None
    """Weights that are tuned for the order of the results. None uses the fields above."""
    matching: MatchConfig | None = None
    """Weights and calibration that are tuned for the match decision. None uses the fields above."""
    exclusion: ExclusionConfig | None = None
    """None leaves out only the frames that match the exclusion as a query of its own."""
    image_match_threshold: float = 0.6
    """The cosine at which two images match, after the mean frame is subtracted from both."""
    image_similarity_scale: float = Field(default=5.0, gt=0)
    """Ratio of the spread of image-image cosines to that of image-text cosines."""
    concept_threshold: float = 0.15
    sampler: SamplerConfig = SEARCH_SAMPLER
    spans: SpanConfig = SpanConfig()
    moments: MomentConfig = MomentConfig()
    hashed_words: bool = False
    """Whether `words` and `concepts` hold hashes, to keep the user's captions private."""
    words: tuple[str, ...]
    concepts: tuple[str, ...] = Field(min_length=1)
    moment_classifier: MomentClassifierConfig | None = None

    @property
    def bert_dim(self) -> int:
        """Dimension of the BERT embedding, or 0 if the head does not use BERT."""
        return BERT_DIM if self.sentence_vector == "bert" else 0

    @property
    def match_config(self) -> "MatchConfig | RIVRLConfig":
        """The weights and calibration of the match score."""
        return self.matching or self

    @property
    def bank_weights(self) -> dict[str, float]:
        """The weight of each term in the query bank's scores, from which the stored hubness is computed."""
        return _get_term_weights(self)

    @property
    def match_weights(self) -> dict[str, float]:
        """The weight of each term in the match score, by term name."""
        return _get_term_weights(self.match_config) | {"prior": self.match_config.prior_weight}

    @property
    def ranking_weights(self) -> dict[str, float]:
        """The weight of each term in the ranking score. The prior depends on the query alone, so it has none."""
        return _get_term_weights(self.ranking or self) | {"prior": 0.0}


def _get_term_weights(config: ScoreWeights | RIVRLConfig) -> dict[str, float]:
    return {
        "frames": config.frame_weight,
        **{f"{branch} latent": config.latent_weight / len(BRANCHES) for branch in BRANCHES},
        **{f"{branch} concept": config.concept_weight / len(BRANCHES) for branch in BRANCHES},
        "cosine": config.cosine_weight,
        "hubness": -config.hubness_weight,
    }
