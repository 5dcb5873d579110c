"""Speech regions, their windows, and the alignment of words to video time."""

from itertools import combinations_with_replacement, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from brdemo.speech import transcriber
from brdemo.speech.transcript import Word
from brdemo.speech.voice_activity import (
    CHUNK_SAMPLES,
    CHUNK_SECONDS,
    SAMPLE_RATE,
    WINDOW_SAMPLES,
    SpeechRegion,
    find_regions,
    pack_regions,
)
from brdemo.speech.whisper import align_monotonically
from tests.speech.helpers import use_fake_whisper


@given(st.lists(st.tuples(st.sampled_from([0.0, 0.9]), st.sampled_from([3, 20, 1000])), max_size=4))
def test_windows_hold_all_speech_at_its_time(runs):
    probabilities = [probability for probability, length in runs for _ in range(length)]
    chunks = [(np.full(CHUNK_SAMPLES, index), probability) for index, probability in enumerate(probabilities)]
    windows = list(pack_regions(find_regions(chunks, 5)))
    regions = [region for window in windows for region in window]
    assert all(0 < sum(len(region.samples) for region in window) <= WINDOW_SAMPLES for window in windows)
    assert all(region.start == pytest.approx(5 + region.samples[0] * CHUNK_SECONDS) for region in regions)
    assert all(first.samples[-1] < second.samples[0] for first, second in pairwise(regions))
    covered = {index for region in regions for index in region.samples[::CHUNK_SAMPLES].tolist()}
    speech = {index for index in range(len(chunks)) if probabilities[index : index + 20] == [0.9] * 20}
    assert speech <= covered and len(covered) <= 30 * len(runs) + sum(map(bool, probabilities))


def test_click_is_not_speech():
    assert not list(find_regions([(np.zeros(CHUNK_SAMPLES), value) for value in [0] * 30 + [1] * 3 + [0] * 30], 0))


def test_words_get_video_time_and_skipped_region_is_transcribed_again(monkeypatch):
    responses = iter([[Word("a ", 0.1, 0.1), Word("c ", 4.5, 5)], [Word("b ", 1, 1)]])
    use_fake_whisper(monkeypatch, lambda clips: [next(responses) for _ in clips])
    window = [SpeechRegion(start, np.ones(2 * SAMPLE_RATE)) for start in (10, 50, 90)]
    (words,) = transcriber.transcribe_windows([window])
    assert [(word.text, round(word.start, 1)) for word in words] == [("a ", 10), ("b ", 50.8), ("c ", 90.3)]


@given(st.integers(1, 4), st.integers(1, 5), st.integers(0, 100))
def test_alignment_equals_brute_force(token_count, frame_count, seed):
    scores, tokens = np.random.default_rng(seed).random((token_count, frame_count)), range(token_count)
    paths = combinations_with_replacement(range(frame_count), token_count)
    assert tuple(align_monotonically(scores)) == max(paths, key=lambda path: scores[tokens, path].sum())
