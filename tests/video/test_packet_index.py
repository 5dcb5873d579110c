"""Decoding selected packets gives the same frames as decoding all of them."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from brdemo.video.frames import select_frames_at
from brdemo.video.packet_index import IndexedReader
from brdemo.video.pyav_reader import open_pyav


@given(st.sets(st.integers(0, 59), min_size=1, max_size=8))
def test_skipping_packets_never_changes_a_frame(indexed_clip, ticks):
    path, index = indexed_clip
    times = [tick / 10 + 0.05 for tick in sorted(ticks)]
    with open_pyav(path) as indexed_reader, open_pyav(path) as sequential_reader:
        index_slice = index.slice_by_time(times[0], times[-1])
        indexed_frames = select_frames_at(
            IndexedReader(indexed_reader, index_slice, index_slice.get_positions_at(times)), times
        )
        for actual, expected in zip(indexed_frames, select_frames_at(sequential_reader, times), strict=True):
            assert np.array_equal(actual.to_image(16, 16), expected.to_image(16, 16))


def test_keyframes_need_no_other_packet(indexed_clip):
    _, index = indexed_clip
    assert (
        index.get_decode_mask(index.get_positions_at(index.get_keyframe_times())).sum()
        == len(index.keyframe_positions)
        == 8
    )
