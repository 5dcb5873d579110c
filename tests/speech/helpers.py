"""Synthesised speech, subtitle files, and fakes of the two speech models."""

import shutil
import subprocess
import zlib
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from brdemo.gallery.speech_search import search_speech
from brdemo.runtime import devices
from brdemo.speech import sentence_encoder
from brdemo.speech.transcript import Word, split_words
from tests.helpers import write_colour_video

needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="it needs the ffmpeg program")


def run_ffmpeg(*arguments):
    subprocess.run(["ffmpeg", "-v", "error", "-y", *map(str, arguments)], check=True)


def create_words(text):
    """Return the words of `text`, two a second."""
    return [Word(word, index / 2, (index + 1) / 2) for index, word in enumerate(split_words(text))]


def write_subtitles(path, cues):
    """Write an SRT file in which each text of `cues` is shown for one second from its key."""
    blocks = (f"1\n0:00:{start},000 --> 0:00:{start + 1},000\n{text}\n\n" for start, text in cues.items())
    path.write_text("".join(blocks), encoding="utf-8")
    return path


def write_audio_video(path, audio_graph, seconds):
    """Write a red video whose audio is the FFmpeg filter graph `audio_graph`."""
    silent_video = write_colour_video(path.with_name(f".{path.name}"), [("red", seconds)])
    run_ffmpeg("-i", silent_video, "-f", "lavfi", "-i", audio_graph, "-c:v", "copy", "-t", seconds, path)
    silent_video.unlink()
    return path


def write_spoken_video(path, sentences, seconds):
    """Write a video in which a synthetic voice says each text of `sentences` at the time in its key."""
    if (
        not shutil.which("ffmpeg")
        or b" flite " not in subprocess.run(["ffmpeg", "-filters"], capture_output=True).stdout
    ):
        pytest.skip("it needs an ffmpeg program with the flite filter")
    inputs = [f"flite=text='{text}':voice=slt,adelay={1000 * start}[a{start}];" for start, text in sentences.items()]
    labels = "".join(f"[a{start}]" for start in sentences)
    return write_audio_video(path, f"{''.join(inputs)}{labels}amix={len(sentences)}:normalize=0,apad", seconds)


def use_fake_encoder(monkeypatch):
    """Give each distinct text an unrelated embedding, so that only words match."""

    def encode_texts(texts):
        generators = [np.random.default_rng(zlib.crc32(text.encode())) for text in texts]
        embeddings = np.stack([generator.normal(size=sentence_encoder.EMBED_DIM) for generator in generators])
        return (embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True)).astype(np.float32)

    encoder = SimpleNamespace(encode_texts=encode_texts)
    monkeypatch.setattr(sentence_encoder, "_encoders", SimpleNamespace(get_or_load=lambda *_: encoder))


def use_fake_whisper(monkeypatch, transcribe_clips):
    monkeypatch.setattr(devices, "_hardware_override", replace(devices.CPU, remote_transcribe_fn=transcribe_clips))


def find_spoken(gallery, query, limit=10, **options):
    """Return the video's name and the start time of each match for `query`."""
    names = {video.content_hash: video.name for video in gallery.videos()}
    matches = search_speech(gallery._connection.open(), query, limit, **options).matches
    return [(names[match.content_hash], match.start) for match in matches if match.score >= 0.5]
