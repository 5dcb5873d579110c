"""Decoded images match what a player displays, whatever their stored orientation, colour space and alpha."""

from fractions import Fraction

import av
import numpy as np
import pytest

from brdemo.errors import VideoError
from brdemo.regions import Region
from brdemo.sources import with_region
from brdemo.video.preview import extract_thumbnails
from brdemo.video.seeking import decode_frames_from
from brdemo.video.transforms import SquareResize
from tests.video.clips import decode_samples, needs_decord

COLOR = np.array([200, 90, 40])


def write_single_frame(path, frame, options=None, configure_stream=None):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(
            "libx264", 10, {"qp": "4"} | (options or {}), width=frame.width, height=frame.height
        )
        stream.codec_context.pix_fmt = "yuv420p" if frame.format.name == "rgb24" else frame.format.name
        if configure_stream:
            configure_stream(stream)
        container.mux([*stream.encode(frame), *stream.encode()])
    return path


def make_rgb_frame(pixels):
    return av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels, np.uint8), "rgb24")


def make_flat_yuv_frame(signal, red_weight, blue_weight, bits=8, full_range=False, size=(64, 64)):
    """Return a flat YUV frame for the R'G'B' `signal` in [0, 1], converted by the standards' formulas."""
    luma = signal @ [red_weight, 1 - red_weight - blue_weight, blue_weight]
    chroma = [(signal[2] - luma) / (2 - 2 * blue_weight), (signal[0] - luma) / (2 - 2 * red_weight)]
    levels = (
        [255 * luma, *(128 + 255 * value for value in chroma)]
        if full_range
        else [16 + 219 * luma, *(128 + 224 * value for value in chroma)]
    )
    frame = av.VideoFrame(*size, "yuv420p" if bits == 8 else "yuv420p10le")
    for plane, level in zip(frame.planes, levels, strict=True):
        values = np.full(
            plane.buffer_size // (1 + (bits > 8)), round(level * 2 ** (bits - 8)), "u1" if bits == 8 else "<u2"
        )
        plane.update(values.tobytes())
    return frame


def decode_thumbnail(path):
    return extract_thumbnails(path, [(0, 1)], 64)[0].astype(int)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_display_matrix_is_applied(tmp_path, degrees, mirrored):
    stored = np.zeros((32, 64, 3), np.uint8)
    stored[:16, :16] = 255
    path = write_single_frame(
        tmp_path / "a.mp4",
        make_rgb_frame(stored),
        configure_stream=lambda stream: stream.set_display_rotation(degrees, hflip=mirrored),
    )
    expected = np.rot90(stored, degrees // 90)[:, :: -1 if mirrored else 1]
    assert decode_thumbnail(path).shape == expected.shape
    assert np.abs(decode_thumbnail(path) - expected).mean() < 5
    (square,), _ = decode_samples(path, transform=SquareResize(2, squash=True))
    assert square[..., 0].argmax() == expected[:: len(expected) - 1, :: expected.shape[1] - 1, 0].argmax()


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_region_is_cropped_from_the_upright_frame(tmp_path, degrees, mirrored):
    stored = np.random.default_rng(0).integers(0, 255, (4, 8, 1)).repeat(8, 0).repeat(8, 1).repeat(3, 2)
    path = write_single_frame(
        tmp_path / "a.mp4",
        make_rgb_frame(stored),
        configure_stream=lambda stream: stream.set_display_rotation(degrees, hflip=mirrored),
    )
    upright = np.rot90(stored, degrees // 90)[:, :: -1 if mirrored else 1]
    height, width, _ = upright.shape
    expected = upright[: height // 4, width // 4 :]
    frame = next(decode_frames_from(path, 0))[1].crop(Region("top right", 0.25, 0, 0.75, 0.25))
    assert frame.aspect == pytest.approx(expected.shape[1] / expected.shape[0])
    assert np.abs(frame.to_image(*expected.shape[1::-1]) - expected).mean() < 3


def test_region_keeps_the_colour_matrix_and_range(tmp_path):
    def tag_stream(stream):
        stream.codec_context.colorspace, stream.codec_context.color_range = 1, 2

    frame = make_flat_yuv_frame(COLOR / 255, 0.2126, 0.0722, full_range=True)
    path = write_single_frame(tmp_path / "a.mp4", frame, configure_stream=tag_stream)
    (image,), _ = decode_samples(with_region(path, Region("tiny", 0.99, 0.33, 0.01, 0.01)))
    assert np.abs(image - COLOR).max() <= 3


@pytest.mark.parametrize(
    ("pixel_aspect", "expected_shape"), [(Fraction(2), (32, 64, 3)), (Fraction(1, 2), (64, 32, 3))]
)
def test_pixel_aspect_ratio_is_applied(tmp_path, pixel_aspect, expected_shape):
    def configure_stream(stream):
        stream.codec_context.sample_aspect_ratio = pixel_aspect

    assert (
        decode_thumbnail(
            write_single_frame(
                tmp_path / "a.mp4", make_rgb_frame(np.zeros((32, 32, 3))), configure_stream=configure_stream
            )
        ).shape
        == expected_shape
    )


def test_interlaced_frame_keeps_one_field(tmp_path):
    fields = np.zeros((64, 64, 3))
    fields[::2] = 200
    assert (
        np.abs(
            decode_thumbnail(write_single_frame(tmp_path / "a.mp4", make_rgb_frame(fields), {"x264-params": "tff=1"}))
            - 200
        ).max()
        < 8
    )


def compute_hdr_signal(transfer):
    """Return COLOR as an HDR signal, with white at 203 nits (ITU-R BT.2087, BT.2100 and BT.2408)."""
    to_bt2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
    nits = 203 * to_bt2020 @ (COLOR / 255) ** 2.4
    if transfer == "smpte2084":
        power = (nits / 10_000) ** (2610 / 16384)
        return ((3424 / 4096 + 2413 / 128 * power) / (1 + 2392 / 128 * power)) ** (2523 / 32)
    scene = nits / 1000 * (nits @ [0.2627, 0.6780, 0.0593] / 1000) ** (-0.2 / 1.2)
    logarithmic = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-9)) + 0.55991073
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), logarithmic)


FRAMES_BY_COLOR_TAGS = {
    "colormatrix=smpte170m": make_flat_yuv_frame(COLOR / 255, 0.299, 0.114),
    "colormatrix=bt709": make_flat_yuv_frame(COLOR / 255, 0.2126, 0.0722),
    "colormatrix=bt709:fullrange=on": make_flat_yuv_frame(COLOR / 255, 0.2126, 0.0722, full_range=True),
    **{
        f"colormatrix=bt2020nc:colorprim=bt2020:transfer={transfer}": make_flat_yuv_frame(
            compute_hdr_signal(transfer), 0.2627, 0.0593, 10
        )
        for transfer in ("smpte2084", "arib-std-b67")
    },
}


@pytest.mark.parametrize("decoder", ["pyav", pytest.param("decord", marks=needs_decord)])
@pytest.mark.parametrize("tags", FRAMES_BY_COLOR_TAGS)
def test_color_is_preserved_across_color_spaces_and_hdr(tmp_path, tags, decoder):
    path = write_single_frame(tmp_path / "a.mp4", FRAMES_BY_COLOR_TAGS[tags], {"x264-params": tags})
    try:
        (image,), _ = decode_samples(path, decoder)
    except VideoError as error:
        assert decoder == "decord" and "Use the default decoder" in str(error)
    else:
        assert np.abs(image.astype(int) - COLOR).max() <= 5


@pytest.mark.parametrize("decoder", ["pyav", pytest.param("decord", marks=needs_decord)])
@pytest.mark.parametrize(
    ("size", "luma_weights", "tags"),
    [
        ((1280, 544), (0.2126, 0.0722), ""),
        ((720, 1280), (0.2126, 0.0722), ""),
        ((720, 576), (0.299, 0.114), ""),
        ((1280, 720), (0.299, 0.114), "colormatrix=smpte170m"),
    ],
)
def test_untagged_video_is_bt709_in_hd_and_bt601_in_sd(tmp_path, size, luma_weights, tags, decoder):
    path = write_single_frame(
        tmp_path / "a.mp4", make_flat_yuv_frame(COLOR / 255, *luma_weights, size=size), {"x264-params": tags}
    )
    (image,), _ = decode_samples(path, decoder)
    assert np.abs(image.astype(int) - COLOR).max() <= 4


def write_rgba_video(path, codec, pixel_format, alpha):
    """Write 3 s whose left half is COLOR, and whose right half flickers under `alpha`."""
    with av.open(str(path), "w") as container:
        options = {"auto-alt-ref": "0", "g": "10"} if "vpx" in codec else {}
        stream = container.add_stream(codec, 10, options, width=64, height=64, pix_fmt=pixel_format)
        for index in range(30):
            pixels = np.full((64, 64, 4), [*COLOR, 255], np.uint8)
            pixels[:, 32:] = [0, 255 * (index >= 15), 0, alpha]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgba")))
        container.mux(stream.encode())
    return path


@pytest.mark.parametrize("alpha", [0, 128, 255])
@pytest.mark.parametrize(
    ("name", "codec", "pixel_format"),
    [
        ("vp9.webm", "libvpx-vp9", "yuva420p"),
        ("vp8.webm", "libvpx", "yuva420p"),
        ("prores.mov", "prores_ks", "yuva444p10le"),
        ("png.mov", "png", "rgba"),
        ("ffv1.avi", "ffv1", "bgra"),
    ],
)
def test_transparent_pixels_are_blended_onto_grey(tmp_path, name, codec, pixel_format, alpha):
    path = write_rgba_video(tmp_path / name, codec, pixel_format, alpha)
    expected = np.array([0, 255, 0]) * alpha / 255 + 128 * (1 - alpha / 255)
    for image in (decode_samples(path)[0][-1], extract_thumbnails(path, [(2.4, 3)], 16)[0]):
        assert np.abs(image[:, :5] - COLOR).max() <= 8
        assert np.abs(image[:, -5:] - expected).max() <= 8


def test_the_unused_fourth_byte_of_an_avi_is_not_transparency(tmp_path):
    with av.open(str(tmp_path / "a.avi"), "w") as container:
        stream = container.add_stream("rawvideo", 10, width=64, height=64, pix_fmt="bgra")
        container.mux(stream.encode(av.VideoFrame.from_ndarray(np.full((64, 64, 4), [*COLOR, 0], np.uint8), "rgba")))
    assert np.abs(decode_thumbnail(tmp_path / "a.avi") - COLOR).max() <= 2
