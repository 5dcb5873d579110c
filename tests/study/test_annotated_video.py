import math
from dataclasses import replace

import av
import numpy as np
import pytest
from PIL import ImageColor

from brdemo.errors import InputError, VideoError
from brdemo.regions import Region
from brdemo.study.annotated_video import write_annotated_video
from brdemo.study.fonts import use_fonts
from brdemo.study.palette import PALETTE
from brdemo.study.text_raster import rasterize_text
from brdemo.study.video_sprites import draw_annotation_sprites, list_label_ranges
from brdemo.video.joining import join_videos
from tests.study.helpers import FIRST_RESULT, SCRIPT_LABELS, make_result
from tests.video.clips import read_clock, write_clock_video

RESULT = make_result("day1/clock.mp4", 6, ("pour", 0, 2), ("stir", 3, 6))
REGIONS = [Region("left", 0, 0, 0.5, 1), Region("right", 0.5, 0, 0.5, 1)]


@pytest.fixture(scope="module")
def video_path(tmp_path_factory):
    return write_clock_video(tmp_path_factory.mktemp("source") / "clock.mp4", size=(320, 240), audio_seconds=6)


def read_images(path):
    with av.open(path) as container:
        return [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]


def find_color(image, color):
    """Return a mask of the pixels that have about the CSS `color`."""
    return np.abs(image.astype(int) - ImageColor.getrgb(color)).max(2) < 40


def test_video_shows_the_current_label_and_a_timeline_over_the_source(video_path, tmp_path):
    reports = []
    path = write_annotated_video(
        RESULT, video_path, tmp_path, labels=["stir"], progress=lambda *report: reports.append(report)
    )
    assert path == tmp_path / "day1" / "clock_annotated.mp4"
    images = read_images(path)
    assert (len(images), images[0].shape) == (60, (240, 320, 3))
    assert [read_clock(image[100:140]) for image in images] == pytest.approx(np.arange(60) / 10, abs=0.08)
    stir_color, pour_color = PALETTE[:2]
    badge_colors = [[find_color(image[:40], color).sum() > 20 for color in PALETTE[:2]] for image in images]
    assert badge_colors == [[False, True]] * 20 + [[False, False]] * 10 + [[True, False]] * 30
    for color, expected_fractions in ((pour_color, (0, 1 / 3)), (stir_color, (0.5, 1))):
        columns = np.flatnonzero(find_color(images[25][200:], color).any(0))
        assert columns[[0, -1]] / 320 == pytest.approx(expected_fractions, abs=0.03)
    with av.open(path) as container:
        samples = np.concatenate([frame.to_ndarray()[0] for frame in container.decode(audio=0)])
    assert np.argmax(np.abs(samples) > 0.1) / 32_000 == pytest.approx(3, abs=0.06)
    assert reports and all(0 <= done <= total == 6 for _, done, total in reports)


def test_region_has_its_own_file_with_the_label_inside_it(video_path, tmp_path):
    result = replace(RESULT, video="clock.mp4", region="right")
    (tmp_path / "clock_right_annotated.mp4").write_text("earlier")
    path = write_annotated_video(result, video_path, tmp_path, regions=REGIONS)
    assert path.name == "clock_right_annotated_2.mp4"
    image = read_images(path)[0]
    assert np.flatnonzero(find_color(image[:40], PALETTE[0]).any(0)).min() > 160
    assert find_color(image[100:140], "white").all(0).nonzero()[0].tolist() == [160, 161, 318, 319]
    with pytest.raises(InputError, match="'right', which is not among"):
        write_annotated_video(result, video_path, tmp_path)


def test_rotated_source_of_odd_size_is_upright(tmp_path):
    pixels = np.zeros((121, 201, 3), np.uint8)
    pixels[:60] = 255  # Rotated counterclockwise, the top becomes the left.
    with av.open(tmp_path / "phone.mp4", "w") as container:
        stream = container.add_stream("libx264", 10, width=201, height=121, pix_fmt="yuv444p")
        stream.set_display_rotation(90)
        for _ in range(5):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode())
    (image, *_) = read_images(write_annotated_video(make_result("phone.mp4", 0.5), tmp_path / "phone.mp4", tmp_path))
    assert image.shape[:2] == pytest.approx((201, 121), abs=1)
    assert image[100, 10].min() > 240 and image[100, 110].max() < 15


@pytest.mark.slow
def test_joined_recording_is_one_video(video_path, tmp_path):
    second_path = write_clock_video(tmp_path / "next.mp4", size=(320, 240), audio_seconds=6)
    result = make_result("joined", 12, ("pour", 5, 7))
    path = write_annotated_video(result, join_videos([video_path, second_path]), tmp_path)
    images = read_images(path)
    assert path.name == "clock_annotated.mp4" and len(images) == pytest.approx(120, abs=1)
    assert read_clock(images[65][100:140]) == pytest.approx(0.5, abs=0.15)
    assert find_color(images[65][:40], PALETTE[0]).any()


def test_cancelled_or_failed_rendering_leaves_no_file(video_path, tmp_path, monkeypatch):
    def cancel_once_started(*_):
        if any(tmp_path.rglob("*")):
            raise KeyboardInterrupt

    monkeypatch.setattr("brdemo.video.workers.POLL_SECONDS", 0.001)
    with pytest.raises(KeyboardInterrupt):
        write_annotated_video(RESULT, video_path, tmp_path, progress=cancel_once_started)
    with pytest.raises(VideoError, match=r"absent\.mp4"):
        write_annotated_video(RESULT, tmp_path / "absent.mp4", tmp_path)
    assert [path.name for path in tmp_path.rglob("*")] == ["day1"]


def test_label_ranges_partition_time():
    assert list_label_ranges(FIRST_RESULT) == {
        ("groom", False): [(5, 15), (28, 42), (50, 56)],
        ("rear", True): [(15, 18)],
        (None, True): [(18, 28)],
        (None, False): [(0, 5), (42, 50), (56, math.inf)],
    }


@pytest.mark.parametrize("size", [(64, 48), (240, 426), (1920, 1080)])
def test_long_label_fits_the_frame(size):
    result = make_result("a.mp4", 5, ("W" * 1000, 0, 2), (SCRIPT_LABELS[1] * 9, 2, 4, 0.1))
    for sprite in draw_annotation_sprites(result, {}, None, [], size):
        assert 0 <= sprite.x <= size[0] - sprite.image.shape[1] and 0 <= sprite.y <= size[1] - sprite.image.shape[0]


@pytest.mark.parametrize(("shaped", "unshaped"), [("ببب", "ب\u200cب\u200cب"), ("क्ष", "क्\u200cष")])
def test_letters_are_joined(shaped, unshaped):
    with use_fonts([shaped]) as families:
        assert rasterize_text(shaped, families, 40).width < 0.8 * rasterize_text(unshaped, families, 40).width
