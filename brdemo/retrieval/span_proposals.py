"""Span proposal: the frame ranges of a video that are indexed."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from brdemo.models.rivrl.config import SpanConfig
from brdemo.retrieval.video_embeddings import VideoEmbeddings

# Increment when spans are proposed or encoded differently, so that galleries rebuild their span tables.
SPAN_PROPOSAL_VERSION = 3


@dataclass(frozen=True)
class Span:
    """A range of frames, with their embeddings (time, embed_dim) and blank mask (time,)."""

    start: int
    """The index of its first frame in the video."""
    embeddings: Tensor
    blank: Tensor
    is_scene: bool
    """Whether this is a scene within a longer span.

    Scenes are indexed so that pooling does not dilute short moments.
    """

    @classmethod
    def from_video(cls, video: VideoEmbeddings, start: int, stop: int, is_scene: bool = False) -> "Span":
        """Return the frames `start:stop` of `video`."""
        return cls(start, video.embeddings[start:stop], video.blank[start:stop], is_scene)

    @property
    def stop(self) -> int:
        """The index after its last frame."""
        return self.start + self.embeddings.shape[0]


def pad_span_embeddings(spans: Sequence[Span]) -> tuple[Tensor, Tensor]:
    """Return padded embeddings (spans, time, embed_dim) and a mask (spans, time), false on blank frames and padding."""
    embeddings = pad_sequence([span.embeddings for span in spans], batch_first=True)
    return embeddings, ~pad_sequence([span.blank for span in spans], batch_first=True, padding_value=True)


def propose_spans(video: VideoEmbeddings, config: SpanConfig) -> list[Span]:
    """Return one span for a short video or overlapping windows for a long one, then its scenes. None is all blank."""
    length, window_size = len(video.embeddings), config.window_size
    all_scenes = find_scenes(video, config)
    if length <= config.max_single_span_length:
        windows = [(0, length)]
        scenes = [
            (start, stop)
            for start, stop in all_scenes
            if config.min_scene_length <= stop - start < min(window_size, length)
        ]
    else:
        windows = [
            (start, start + window_size)
            for start in [*range(0, length - window_size, window_size // 2), length - window_size]
        ]
        # Every scene gets a span, however short. Windows cover the middle of a long one, so it needs only its ends.
        heads = {(start, min(stop, start + window_size)) for start, stop in all_scenes}
        tails = {(max(start, stop - window_size), stop) for start, stop in all_scenes}
        scenes = sorted((heads | tails) - set(windows))
    spans = [Span.from_video(video, start, stop) for start, stop in windows]
    spans += [Span.from_video(video, start, stop, is_scene=True) for start, stop in scenes]
    return [span for span in spans if not span.blank.all()]


def get_adjacent_cosines(video: VideoEmbeddings) -> Tensor:
    """Return the cosine (time - 1,) between each frame and the next."""
    return (video.embeddings[1:] * video.embeddings[:-1]).sum(1)


def find_scene_changes(video: VideoEmbeddings, config: SpanConfig) -> Tensor:
    """Return a mask (time - 1,) of the frame transitions with a cut, a low cosine or a change in blankness."""
    return (
        (get_adjacent_cosines(video) < config.scene_similarity_threshold)
        | (video.shots.diff() != 0)
        | video.blank.diff()
    )


def find_scenes(video: VideoEmbeddings, config: SpanConfig) -> list[tuple[int, int]]:
    """Return the (start, stop) frame indices of each scene."""
    starts = find_scene_changes(video, config).nonzero().flatten() + 1
    return list(pairwise([0, *starts.tolist(), len(video.embeddings)]))
