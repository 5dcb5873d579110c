"""Split a long video into overlapping sections, so that memory does not grow with frames times labels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from brdemo.actions.decoding.segmentation import FrameSegment

SECTION_FRAMES = 2048  # 17 minutes
CONTEXT_FRAMES = 128  # about one minute on each side


@dataclass(frozen=True)
class Section:
    """A range of frames that is predicted and decoded in one pass."""

    output_frames: slice
    """The frames whose results come from this section."""
    input_frames: slice
    """`output_frames` with context on both sides."""

    @property
    def output_rows(self) -> slice:
        """`output_frames` relative to the start of `input_frames`, for indexing the section's predictions."""
        offset = self.input_frames.start
        return slice(self.output_frames.start - offset, self.output_frames.stop - offset)


def split_into_sections(num_frames: int) -> Iterator[Section]:
    """Yield sections whose `output_frames` partition the video."""
    for start in range(0, num_frames, SECTION_FRAMES):
        end = min(start + SECTION_FRAMES, num_frames)
        yield Section(slice(start, end), slice(max(start - CONTEXT_FRAMES, 0), min(end + CONTEXT_FRAMES, num_frames)))


def append_segments(timeline: list[FrameSegment], section: Section, segments: Sequence[FrameSegment]) -> None:
    """Append a section's `segments` to `timeline`, merging one that continues from the previous section."""
    for segment in segments:
        start = max(segment.start + section.input_frames.start, section.output_frames.start)
        end = min(segment.end + section.input_frames.start, section.output_frames.stop)
        if start >= end:
            continue
        if start == section.output_frames.start and timeline:  # The previous section has placed this boundary.
            segment = replace(segment, start_shift=timeline[-1].end_shift)
        if end < segment.end + section.input_frames.start:
            segment = replace(segment, end_shift=0)
        if timeline and timeline[-1].label == segment.label:
            previous = timeline.pop()
            longer_segment = previous if previous.end - previous.start >= end - start else segment
            timeline.append(
                replace(
                    longer_segment,
                    start=previous.start,
                    start_shift=previous.start_shift,
                    end=end,
                    end_shift=segment.end_shift,
                )
            )
        else:
            timeline.append(replace(segment, start=start, end=end))
