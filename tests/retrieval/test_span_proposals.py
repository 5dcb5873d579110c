"""Coverage of the proposed spans."""

import torch
from hypothesis import given
from hypothesis import strategies as st

from brdemo.models.rivrl.config import SpanConfig
from brdemo.retrieval.span_proposals import propose_spans
from brdemo.retrieval.video_embeddings import VideoEmbeddings


@given(st.lists(st.integers(0, 3), min_size=1, max_size=120))
def test_spans_cover_every_non_blank_frame(shots):
    video = VideoEmbeddings.from_frames(torch.eye(4)[shots], len(shots), blank=torch.tensor(shots) == 0)
    covered = {
        span.start + offset for span in propose_spans(video, SpanConfig()) for offset in range(len(span.embeddings))
    }
    assert covered >= {index for index, shot in enumerate(shots) if shot}
    assert not any(span.blank.all() for span in propose_spans(video, SpanConfig()))
