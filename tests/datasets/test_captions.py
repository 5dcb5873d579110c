import pytest

from brdemo.datasets.captions import load_caption_dataset
from brdemo.segments import Segment


@pytest.mark.parametrize(("start", "expected_start"), [("0", 0), ("1,250", 1.25)])
def test_ambiguous_decimal_comma_is_resolved_by_the_duration(dataset_directory, start, expected_start):
    (dataset_directory / "captions.csv").write_text(f"video;caption;start;end\ntea.mp4;pouring tea;{start};3,470\n")
    (captioned_video,) = load_caption_dataset(dataset_directory, "train")
    assert captioned_video.segments == [Segment("pouring tea", expected_start, 3.47)]
