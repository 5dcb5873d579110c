"""Whisper and the sentence encoder with their real weights, on a synthetic voice."""

import numpy as np
import pytest

from brdemo import Gallery
from brdemo.speech.transcriber import transcribe_windows
from brdemo.speech.voice_activity import SAMPLE_RATE, SpeechRegion
from tests.speech.helpers import find_spoken, write_spoken_video

pytestmark = pytest.mark.model

SENTENCES = {3: "The train was cancelled so we walked all the way home.", 40: "My grandmother taught me this recipe."}


def test_speech_is_found_by_words_and_by_meaning(tmp_path, tiny_retrieval):
    gallery = Gallery(tmp_path / "gallery", tiny_retrieval)
    assert gallery.index(write_spoken_video(tmp_path / "talk.mp4", SENTENCES, 45)).transcribed == 1
    expected_times = {
        '"the train was"': 3,
        '"way home"': 5,
        "grandmother": 40,
        "I learned to cook this dish from grandma": 40,
        "ma grand-mère m'a appris cette recette": 40,
    }
    for query, seconds in expected_times.items():
        assert find_spoken(gallery, query) == [("talk.mp4", pytest.approx(seconds, abs=1))], query
    assert find_spoken(gallery, "a dog playing in the snow") == find_spoken(gallery, '"the bus was"') == []


def test_noise_that_passes_voice_detection_gives_no_text():
    noise = np.random.default_rng(0).normal(0, 0.1, 2 * SAMPLE_RATE).astype(np.float32)
    assert transcribe_windows([[SpeechRegion(0, noise)]]) == [[]]
