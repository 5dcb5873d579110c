"""Galleries of earlier formats gain dates, subtitles and transcripts without encoding a frame."""

import pytest

from brdemo import Gallery
from brdemo.gallery import indexer
from tests.compatibility.releases import FORMAT_1_COMMIT, FORMAT_2_COMMIT, run_release
from tests.gallery.helpers import get_entry, get_ranked_names, read_files
from tests.speech.helpers import (
    create_words,
    find_spoken,
    run_ffmpeg,
    use_fake_encoder,
    use_fake_whisper,
    write_spoken_video,
    write_subtitles,
)

pytestmark = pytest.mark.model

SCRIPT = """
import sys, brdemo
captions, backbone, head, gallery, videos = sys.argv[1:]
brdemo.train_retrieval(captions, head, backbone, from_scratch=True, steps=2)
brdemo.Gallery(gallery, head).index(videos)
"""


@pytest.mark.parametrize("commit", [FORMAT_1_COMMIT, FORMAT_2_COMMIT])
def test_gallery_gains_speech_and_dates(tmp_path, colour_captions, tiny_backbone_directory, monkeypatch, commit):
    use_fake_encoder(monkeypatch)
    use_fake_whisper(monkeypatch, lambda clips: [create_words("Good morning.") for _ in clips])
    videos, directory = tmp_path / "videos", tmp_path / "gallery"
    write_spoken_video(videos / "talk.mp4", {1: "Good morning to all of you."}, 4)
    run_ffmpeg("-i", colour_captions / "red.mp4", "-metadata", "creation_time=2021-03-04T12:00:00", videos / "red.mp4")
    write_subtitles(videos / "red.srt", {1: "Boil the water."})
    run_release(commit, SCRIPT, colour_captions, tiny_backbone_directory, tmp_path / "head", directory, videos)

    files, gallery = read_files(directory), Gallery(directory)
    assert sorted(get_ranked_names(gallery)) == ["red.mp4", "talk.mp4"] and find_spoken(gallery, "water") == []
    assert get_entry(gallery, "red.mp4").recorded_at.timestamp() == int((videos / "red.mp4").stat().st_mtime)
    assert read_files(directory) == files

    monkeypatch.setattr(indexer, "extract_features", None)
    report = Gallery(directory).index(videos)
    assert (report.subtitled, report.transcribed, report.refreshed) == (1, 1, 0)
    assert get_entry(gallery, "red.mp4").date == "2021-03-04"
    assert find_spoken(gallery, "water") == [("red.mp4", 1)]
    assert find_spoken(gallery, "morning") == [("talk.mp4", pytest.approx(1, abs=0.5))]
