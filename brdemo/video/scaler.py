"""Crops and resizes PyAV frames, and reuses FFmpeg's contexts, which cost more to create than to run."""

import functools
from fractions import Fraction

import av
from av.filter import Graph
from av.video.reformatter import Interpolation, VideoReformatter

# Enough for several output sizes of every region.
MAX_CONTEXTS = 256

type PixelBox = tuple[int, int, int, int]
"""(left, top, width, height) in stored pixels."""


class Scaler:
    """Holds one swscale context for each conversion, and one filter graph for each crop. It is not thread-safe."""

    def __init__(self) -> None:
        self._get_reformatter = functools.lru_cache(MAX_CONTEXTS)(lambda *_: VideoReformatter())
        self._get_crop_graph = functools.lru_cache(MAX_CONTEXTS)(_create_crop_graph)

    def reformat(
        self, frame: av.VideoFrame, width: int, height: int, pixel_format: str, interpolation: Interpolation | int
    ) -> av.VideoFrame:
        """Return `frame` resized to `width` x `height` in `pixel_format`."""
        reformatter = self._get_reformatter(frame.width, frame.height, frame.format.name, width, height, pixel_format)
        return reformatter.reformat(frame, width, height, pixel_format, interpolation=interpolation)

    def crop(self, frame: av.VideoFrame, box: PixelBox) -> av.VideoFrame:
        """Return a frame that shares the pixels of `frame` within `box`, which is aligned to the chroma grid."""
        graph = self._get_crop_graph(frame.width, frame.height, frame.format.name, box)
        graph.vpush(frame)
        return graph.vpull()


def _create_crop_graph(frame_width: int, frame_height: int, pixel_format: str, box: PixelBox) -> Graph:
    left, top, width, height = box
    graph = Graph()
    graph.threads = 1
    source = graph.add_buffer(
        width=frame_width, height=frame_height, format=av.VideoFormat(pixel_format), time_base=Fraction(1)
    )
    graph.link_nodes(source, graph.add("crop", f"{width}:{height}:{left}:{top}"), graph.add("buffersink")).configure()
    return graph
