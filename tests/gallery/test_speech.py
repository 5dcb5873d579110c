"""Indexing, searching and erasing what is said, with fakes of the speech models."""

import os
import shutil
from itertools import count

import huggingface_hub
import pytest

from brdemo import Gallery
from brdemo.gallery import speech_indexer, speech_search
from brdemo.gallery.storage import transcript_table
from brdemo.runtime.model_cache import ModelCache
from brdemo.speech import sentence_encoder, transcriber
from tests.gallery.helpers import get_entry, get_ranked_names, list_names, read_files
from tests.gallery.test_connection import delete_table, truncate_data
from tests.helpers import run_cli, write_colour_video
from tests.speech.helpers import (
    create_words,
    find_spoken,
    needs_ffmpeg,
    run_ffmpeg,
    use_fake_encoder,
    use_fake_whisper,
    write_audio_video,
    write_spoken_video,
    write_subtitles,
)

SECRET = "The password is xylophonequartz."


@pytest.fixture(autouse=True)
def fake_encoder(monkeypatch):
    use_fake_encoder(monkeypatch)


@pytest.fixture(scope="module")
def spoken_video(tmp_path_factory):
    """More speech than fits in one window."""
    sentence = "this sentence is long enough to fill most of a window when it is said a few times over, "
    return write_spoken_video(tmp_path_factory.mktemp("spoken") / "talk.mp4", dict.fromkeys((1, 25), sentence * 4), 50)


@pytest.fixture
def transcribed_clips(monkeypatch):
    """The clips that the fake Whisper was given. It numbers its sentences."""
    clips, numbers = [], count()

    def transcribe_clips(batch):
        clips.extend(batch)
        return [create_words(" ".join(f"Sentence number{next(numbers)}." for _ in range(30))) for _ in batch]

    use_fake_whisper(monkeypatch, transcribe_clips)
    return clips


def read_stored_bytes(gallery):
    return b"".join(read_files(gallery.folder).values())


def test_new_changed_and_deleted_sidecars_are_noticed(gallery, video_directory):
    sidecar = write_subtitles(video_directory / "red.en.srt", {0: "Boil the water.", 2: "Add the leaves."})
    assert gallery.index(video_directory).summary() == "0 added, 4 unchanged, 1 with subtitles."
    assert (find_spoken(gallery, "leaves"), gallery.index(video_directory).subtitled) == ([("red.mp4", 2)], 0)
    write_subtitles(sidecar, {1: "Add the milk."})
    gallery.refresh()
    assert (find_spoken(gallery, "leaves"), find_spoken(gallery, '"the milk"')) == ([], [("red.mp4", 1)])
    sidecar.unlink()
    gallery.index(video_directory)
    assert find_spoken(gallery, "milk") == []


def test_search_covers_other_videos_and_filters_with_indexes(gallery, video_directory, monkeypatch):
    monkeypatch.setattr(transcript_table, "MIN_INDEXED_ROWS", 20)
    write_colour_video(video_directory / "long.mp4", [("red", 50)])
    write_subtitles(video_directory / "long.srt", dict.fromkeys(range(49), "Tea, tea, tea."))
    write_subtitles(video_directory / "blue.srt", {1: "Somebody in this very large room would like tea."})
    gallery.index(video_directory)
    assert {name for name, _ in find_spoken(gallery, "tea", 2)} == {"long.mp4", "blue.mp4"}
    blue_hash = get_entry(gallery, "blue.mp4").content_hash
    assert {name for name, _ in find_spoken(gallery, "tea", include=[blue_hash])} == {"blue.mp4"}
    assert find_spoken(gallery, "tea", include=[]) == find_spoken(gallery, "') OR 1=1 -- \\ (") == []


@needs_ffmpeg
def test_video_without_speech_gets_date_and_title_and_loads_no_model(gallery, tmp_path, monkeypatch):
    monkeypatch.setattr(sentence_encoder, "_encoders", None)
    monkeypatch.setattr(transcriber, "_models", None)
    tone = write_audio_video(tmp_path / "new" / "tone.mp4", "sine=440", 3)
    tags = ("-metadata", "title=Harbour tour", "-metadata", "creation_time=2021-03-04T12:00:00")
    run_ffmpeg("-i", tone, "-c", "copy", *tags, tone.with_name("tagged.mp4"))
    os.utime(tone, (0, 1_560_000_000))
    assert gallery.index(tone.parent).summary() == "2 added."
    assert get_entry(gallery, "tagged.mp4").date == "2021-03-04"
    assert get_entry(gallery, "tone.mp4").recorded_at.timestamp() == 1_560_000_000
    assert find_spoken(gallery, "harbour") == [("tagged.mp4", 0)]


def test_interrupted_transcription_resumes_after_frames_are_searchable(
    gallery, spoken_video, transcribed_clips, monkeypatch
):
    monkeypatch.setattr(speech_indexer, "get_batch_size", lambda: 1)

    def interrupt_second_window(stage, done, total):
        if stage == "Transcribing" and transcribed_clips:
            assert "talk.mp4" in get_ranked_names(Gallery(gallery.folder))
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        gallery.index(spoken_video, progress=interrupt_second_window)
    assert len(transcribed_clips) == len(find_spoken(gallery, "number0")) == 1
    assert (gallery.index(spoken_video).transcribed, gallery.index(spoken_video).transcribed) == (1, 0)
    passages = gallery._connection.open().transcripts.read_passages(get_entry(gallery, "talk.mp4").content_hash)
    assert sorted(word.text.strip() for passage in passages for word in passage.words if "." in word.text) == sorted(
        f"number{number}." for number in range(60)
    )
    assert len(transcribed_clips) == 2


def test_no_speech_defers_transcription_and_subtitles_replace_it(
    gallery, spoken_video, transcribed_clips, tmp_path, video_directory, capsys
):
    video = shutil.copy(spoken_video, tmp_path)
    assert run_cli(capsys, "index", video, "--gallery", gallery.folder, "--no-speech")[:2] == (0, "1 added.\n")
    gallery.index(video_directory)
    assert not transcribed_clips
    assert gallery.refresh().transcribed == 1 and find_spoken(gallery, "number3")
    write_subtitles(tmp_path / "talk.srt", {1: "Proper subtitles."})
    gallery.index(video)
    assert (find_spoken(gallery, '"number3"'), find_spoken(gallery, "proper")) == ([], [("talk.mp4", 1)])


def test_unreachable_hub_leaves_frames_and_subtitle_words_searchable(gallery, video_directory, spoken_video, tmp_path):
    write_subtitles(video_directory / "red.srt", {1: "Boil the water."})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sentence_encoder, "_encoders", ModelCache(1))
        patch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "empty"))
        patch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
        report = gallery.index(video_directory, spoken_video)
        assert (report.added, report.failures) == (1, [])
        assert ["cannot be reached" in warning for warning in report.warnings] == [True, True]
        assert find_spoken(gallery, "water") == [("red.mp4", 1)]
    assert gallery.index(video_directory).subtitled == 1
    assert gallery._connection.open().transcripts.has_embeddings()


@pytest.mark.parametrize("other_count", [0, 30])
def test_removal_erases_words_from_disk(gallery, video_directory, tmp_path, other_count):
    upload = write_colour_video(tmp_path / "upload.mp4", [("blue", 2)], seed=5)
    sidecar = write_subtitles(tmp_path / "upload.srt", {0: SECRET})
    gallery.add_copies([sidecar, upload])
    write_subtitles(video_directory / "red.srt", {0: "These are other words. " * other_count})
    gallery.index(video_directory)
    assert find_spoken(gallery, "xylophonequartz") == [("upload.mp4", 0)] and "upload.srt" not in list_names(gallery)
    assert any(b"xylophonequartz" in content for content in read_files(gallery.folder / "tables").values())
    gallery.remove(get_entry(gallery, "upload.mp4").id)
    assert b"phonequartz" not in read_stored_bytes(gallery)
    table = gallery._connection.open().transcripts.table
    assert (len(table.list_versions()), table.stats()["num_deleted_rows"]) == (1, 0)
    assert bool(find_spoken(gallery, "other words")) == bool(other_count)


def test_uploaded_subtitles_join_earlier_upload_or_fail(gallery, tmp_path):
    gallery.add_copies([write_colour_video(tmp_path / "upload.mp4", [("blue", 2)], seed=5)])
    sidecars = [write_subtitles(tmp_path / name, {0: SECRET}) for name in ("upload.srt", "stray.srt")]
    assert gallery.add_copies(sidecars).failures == ["stray.srt is not named after any uploaded video."]
    assert find_spoken(gallery, "password") == [("upload.mp4", 0)]


@pytest.mark.parametrize("damage", [truncate_data("transcripts"), delete_table("transcripts_status")])
def test_damaged_speech_tables_are_rebuilt(gallery, video_directory, damage):
    write_subtitles(video_directory / "red.srt", {1: "Boil the water."})
    gallery.index(video_directory)
    damage(gallery.folder)
    assert "damaged" in Gallery(gallery.folder).refresh().warnings[0]
    assert find_spoken(gallery, "water") == [("red.mp4", 1)]


def test_published_gallery_has_dates_and_transcripts_and_says_so(hub, gallery, video_directory, capsys):
    write_subtitles(video_directory / "red.srt", {1: "Boil the water."})
    gallery.index(video_directory)
    _, _, errors = run_cli(capsys, "publish-gallery", "me/videos", "--gallery", gallery.folder)
    assert "includes the transcripts, subtitles or descriptions of 1 video" in errors
    published = Gallery("hf://datasets/me/videos")
    published.refresh()
    assert find_spoken(published, '"the water"') == [("red.mp4", 1)]
    assert [video.recorded_at for video in published.videos()] == [video.recorded_at for video in gallery.videos()]


def test_quoted_query_without_transcripts_warns(gallery):
    assert (
        "no subtitles or transcripts" in speech_search.search_speech(gallery._connection.open(), '"hi"', 1).warnings[0]
    )
