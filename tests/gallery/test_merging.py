"""The order of visual hits, spoken hits and name hits."""

from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from brdemo.gallery.merging import merge_spoken_hits
from brdemo.gallery.results import Hit, Moment


def create_hits(scores, source):
    return [
        Hit(name, name, Path(name), 0, 1, score, moments=[Moment(0, 1, score, source)] * (score >= 0.5), source=source)
        for name, score in scores.items()
    ]


scores_by_video = st.dictionaries(st.sampled_from("abcdef"), st.floats(0.01, 1))


@given(scores_by_video, scores_by_video)
def test_speech_never_lowers_a_visual_match_and_no_video_is_lost(visual_scores, spoken_scores):
    hits = create_hits(visual_scores, "visual")
    merged = merge_spoken_hits(hits, create_hits(spoken_scores, "speech"))
    assert sorted(hit.video for hit in merged) == sorted(visual_scores | spoken_scores)
    for index, hit in enumerate(hits):
        if hit.is_match:
            assert (merged[index].video, merged[index].source) == (hit.video, "visual")
    for hit in merged:
        has_spoken_moment = any(moment.source == "speech" for moment in hit.moments)
        assert has_spoken_moment == (spoken_scores.get(hit.video, 0) >= 0.5)
