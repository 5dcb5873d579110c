import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from brdemo.video.overlay import Sprite, draw_sprites
from brdemo.video.yuv import get_planes

BACKGROUND = (90, 90, 90)


def make_frame(colorspace=5, color_range=1):
    frame = av.VideoFrame.from_ndarray(np.full((24, 32, 3), BACKGROUND, np.uint8), "rgb24")
    return frame.reformat(format="yuv420p", dst_colorspace=colorspace, dst_color_range=color_range)


@given(st.integers(-20, 40), st.integers(-20, 30), st.integers(1, 40), st.integers(1, 30), st.integers(0, 255))
def test_luma_matches_pillows_compositing_at_any_position(x, y, width, height, alpha):
    frame, image = make_frame(color_range=2), Image.new("RGBA", (width, height), (250, 250, 250, alpha))
    expected = Image.new("RGB", (32, 24), BACKGROUND)
    expected.paste(image, (x, y), image)
    ((_, output),) = draw_sprites([(0, frame)], [Sprite(np.array(image), x, y)])
    assert np.abs(get_planes(output)[0].astype(int) - np.array(expected)[..., 0]).max() <= 2
    assert (get_planes(frame)[0] == BACKGROUND[0]).all()


@pytest.mark.parametrize(("colorspace", "color_range"), [(1, 1), (5, 1), (1, 2), (9, 1)])
def test_colour_survives_the_frames_matrix_and_range(colorspace, color_range):
    sprite = Sprite(np.full((24, 32, 4), (20, 200, 60, 255), np.uint8), 0, 0)
    ((_, output),) = draw_sprites([(0, make_frame(colorspace, color_range))], [sprite])
    assert output.to_ndarray(format="rgb24")[12, 16] == pytest.approx((20, 200, 60), abs=4)


def test_sprite_moves_and_is_visible_only_in_its_ranges():
    sprite = Sprite(np.full((24, 2, 4), 255, np.uint8), 0, 0, [(1, 3), (4, 5)], x_per_second=4)
    outputs = draw_sprites(((seconds, make_frame()) for seconds in range(6)), [sprite])
    columns = [np.flatnonzero(get_planes(frame)[0][0] > 200).tolist() for _, frame in outputs]
    assert columns == [[], [4, 5], [8, 9], [], [16, 17], []]
