"""decord returns the same frames as PyAV, or the file is rejected."""

from brdemo.errors import VideoError
from tests.video.clips import EXPECTED_SAMPLE_TIMES, needs_decord, read_sample_clocks


@needs_decord
def test_decord_matches_pyav_or_raises(clip):
    try:
        assert read_sample_clocks(clip, "decord")[0] == EXPECTED_SAMPLE_TIMES
    except VideoError as error:
        assert "Use the default decoder" in str(error)
        assert clip.name not in ("plain.mp4", "open-groups.mp4", "vp9.mp4")
