"""Transcribes windows of speech with Whisper, on the device or on ZeroGPU, and maps the words to video time."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, batched, chain

import numpy as np

from brdemo.runtime.devices import get_hardware, get_matmul_dtype
from brdemo.runtime.model_cache import ModelCache
from brdemo.speech.transcript import Word
from brdemo.speech.voice_activity import SpeechRegion, SpeechWindow
from brdemo.speech.whisper import REPO_ID, Whisper

TRANSCRIBING_STAGE = "Transcribing"
# Windows per batch. Decoding is bound by memory bandwidth, so batches pay on a CPU too.
CPU_BATCH_SIZE, GPU_BATCH_SIZE = 4, 16
# Attention peaks within a token's sound, so a word starts before its first peak and ends after its last.
WORD_LEAD_SECONDS, WORD_TAIL_SECONDS = 0.2, 0.3
# Whisper sometimes skips an utterance. A region of this length that got no words is transcribed again, alone.
MIN_RETRY_SECONDS = 1.5

_models: ModelCache[Whisper] = ModelCache(max_size=1)


def get_batch_size() -> int:
    """Return the number of windows to pass to `transcribe_windows` at once."""
    hardware = get_hardware()
    return GPU_BATCH_SIZE if hardware.remote_transcribe_fn or hardware.device.type != "cpu" else CPU_BATCH_SIZE


def transcribe_windows(windows: Sequence[SpeechWindow]) -> list[list[Word]]:
    """Return the words of each of `windows`, in video time. Raise `ModelError` if Whisper is unavailable."""
    words_by_window = _transcribe_regions(windows)
    skipped = [
        (region, region_words)
        for window, words_by_region in zip(windows, words_by_window, strict=True)
        for region, region_words in zip(window, words_by_region, strict=True)
        if len(window) > 1 and not region_words and region.duration >= MIN_RETRY_SECONDS
    ]
    for batch in batched(skipped, get_batch_size()):
        retried = _transcribe_regions([[region] for region, _ in batch])
        for (_, region_words), (words,) in zip(batch, retried, strict=True):
            region_words += words
    return [list(chain(*words_by_region)) for words_by_region in words_by_window]


def assign_words(words: Sequence[Word], window: SpeechWindow) -> list[list[Word]]:
    """Return the `words` of each region of `window`, with their attention peaks converted to ranges of video time."""
    offsets = list(accumulate((region.duration for region in window), initial=0.0))
    words_by_region: list[list[Word]] = [[] for _ in window]
    for word in words:
        index = min(int(np.searchsorted(offsets, word.start, "right")), len(window)) - 1
        region, shift = window[index], window[index].start - offsets[index]
        start, end = word.start + shift - WORD_LEAD_SECONDS, word.end + shift + WORD_TAIL_SECONDS
        words_by_region[index].append(replace(word, start=max(start, region.start), end=min(end, region.end)))
    return words_by_region


def _transcribe_regions(windows: Sequence[SpeechWindow]) -> list[list[list[Word]]]:
    """Return the words of each region of each window."""
    clips = [np.concatenate([_normalize_peak(region) for region in window]) for window in windows]
    transcribe_clips = get_hardware().remote_transcribe_fn or _get_whisper().transcribe_clips
    return [assign_words(words, window) for words, window in zip(transcribe_clips(clips), windows, strict=True)]


def _normalize_peak(region: SpeechRegion) -> np.ndarray:
    """Bring quiet and loud speakers in one window to the same level."""
    return region.samples * (0.5 / np.abs(region.samples).max())


def _get_whisper() -> Whisper:
    device = get_hardware().device
    dtype = get_matmul_dtype("fp16" if device.type == "cuda" else "fp32")
    return _models.get_or_load((REPO_ID, device), lambda: Whisper(device, dtype))
