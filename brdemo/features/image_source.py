"""Decodes the images of a video's chunks, by seeking where the file allows it and sequentially otherwise."""

import threading
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from pathlib import Path

from brdemo import settings
from brdemo.features.prefetch import get_num_decoders, prefetch_map
from brdemo.sources import get_region
from brdemo.video.chunk_decoding import DecodedChunk, decode_chunk_seek, decode_chunks_sequential, decode_samples_seek
from brdemo.video.chunks import Chunk, split_into_chunks
from brdemo.video.frames import ImageArray
from brdemo.video.probe import probe_video
from brdemo.video.transforms import CroppedTransform, FrameTransform

# Limits concurrent chunk decoding across all videos.
_decoder_semaphore = threading.Semaphore(max(2, get_num_decoders()))


class ImageSource:
    """Decodes chunks, which must be requested in order, into one `DecodedChunk` for each of `transforms`.

    After the first chunk that cannot be decoded by seeking, the rest come from a single sequential pass over the file.
    """

    def __init__(
        self,
        path: Path,
        chunks: Sequence[Chunk],
        transforms: Sequence[CroppedTransform],
        on_heartbeat: Callable[[], None],
    ) -> None:
        self.path, self.chunks, self.transforms, self.on_heartbeat = path, chunks, transforms, on_heartbeat
        self._sequential_decoder: Generator[tuple[Chunk, list[DecodedChunk]], None, None] | None = None

    def decode_chunks(self, chunks: Sequence[Chunk]) -> Generator[list[DecodedChunk], None, None]:
        """Yield each of `chunks` decoded, while later ones are prefetched."""
        with closing(
            prefetch_map(self._decode_by_seeking, chunks, self.on_heartbeat, get_num_decoders())
        ) as decoded_chunks:
            for chunk, decoded in zip(chunks, decoded_chunks, strict=True):
                yield decoded or self._decode_sequentially(chunk)

    def load_images(
        self, chunk: Chunk, images: Sequence[dict[int, ImageArray]], transform_index: int, samples: Sequence[int]
    ) -> list[ImageArray]:
        """Return the images of `samples` after one of the transforms.

        `images` holds each transform's decoded images by sample. Missing samples are decoded and added for all.
        """
        if missing_samples := [sample for sample in samples if sample not in images[transform_index]]:
            results = decode_samples_seek(
                self.path, chunk, self.transforms, missing_samples, lambda _: self.on_heartbeat()
            )
            for images_by_sample, decoded in zip(images, results or self._decode_sequentially(chunk), strict=True):
                images_by_sample.update(decoded.images)
        return [images[transform_index][sample] for sample in samples]

    def close(self) -> None:
        """Stop the sequential decoder, if one is running."""
        if self._sequential_decoder:
            self._sequential_decoder.close()

    def _decode_by_seeking(self, chunk: Chunk, on_heartbeat: Callable[[], None]) -> list[DecodedChunk] | None:
        if self._sequential_decoder:
            return None
        with _decoder_semaphore:
            return decode_chunk_seek(self.path, chunk, self.transforms, lambda _: on_heartbeat())

    def _decode_sequentially(self, requested_chunk: Chunk) -> list[DecodedChunk]:
        self._sequential_decoder = self._sequential_decoder or self._iter_chunks_from(requested_chunk)
        return next(decoded for chunk, decoded in self._sequential_decoder if chunk is requested_chunk)

    def _iter_chunks_from(self, first_chunk: Chunk) -> Generator[tuple[Chunk, list[DecodedChunk]], None, None]:
        remaining_chunks = [chunk for chunk in self.chunks if chunk.first_sample >= first_chunk.first_sample]
        with closing(
            decode_chunks_sequential(self.path, remaining_chunks, self.transforms, lambda _: self.on_heartbeat())
        ) as decoded_chunks:
            yield from zip(remaining_chunks, decoded_chunks, strict=True)


def decode_all_samples(path: Path, transform: FrameTransform) -> Generator[ImageArray, None, None]:
    """Yield the image of every sample in order, for fine-tuning a backbone."""
    chunks = split_into_chunks(probe_video(path), settings.get_decoder())
    with closing(ImageSource(path, chunks, [CroppedTransform(transform, get_region(path))], lambda: None)) as source:
        for chunk, (decoded,) in zip(chunks, source.decode_chunks(chunks), strict=True):
            first = 1 if chunk.first_sample else 0  # Sample 0 is the last sample of the previous chunk.
            yield from (decoded.images[sample] for sample in range(first, len(chunk.times)))
