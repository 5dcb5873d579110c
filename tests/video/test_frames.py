"""Selection of the frame displayed at each sample time."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from brdemo.video.frames import count_samples, get_sample_time, select_frames_at


class FakeReader:
    """Yields frame indices as frames. `starts` holds each frame's time, followed by the duration."""

    def __init__(self, starts):
        self.starts, self.duration = starts, starts[-1]

    def iter_frames(self):
        return ((time, index) for index, time in enumerate(self.starts[:-1]))


@given(st.lists(st.floats(0.01, 3), min_size=1, max_size=30))
def test_select_frames_at_handles_variable_frame_durations(durations):
    starts = np.cumsum([0, *durations])
    reader = FakeReader(starts)
    times = [get_sample_time(sample) for sample in range(count_samples(reader.duration))]
    assert abs(len(times) - 2 * reader.duration) <= 1
    for time, frame in zip(times, select_frames_at(reader, times), strict=True):
        assert starts[frame] - 1e-3 <= time
        assert frame == len(durations) - 1 or time < starts[frame + 1]
