"""Worker processes contain crashes, hangs and cancellation."""

import queue
import shutil

import psutil
import pytest
from PIL import Image

from brdemo import Gallery
from brdemo.errors import VideoError
from brdemo.retrieval.feature_extraction import encode_image_or_clip
from brdemo.video import probe, workers
from tests.helpers import write_colour_video
from tests.video import faults


@pytest.fixture
def short_stall_timeout(tmp_path, monkeypatch):
    """Set a timeout of 1 s before the job starts. A worker is started first, since its imports can take longer."""
    list(workers.run_in_worker(faults.describe_worker, tmp_path))
    monkeypatch.setattr(workers, "STALL_SECONDS", 1)


@pytest.mark.parametrize(
    ("job", "message"),
    [
        (faults.crash, r"crashed on a.mp4 \((signal 11|exit code)"),
        (faults.hang, "hung on a.mp4 .* of CPU time without progress"),
        (faults.deadlock, "hung on a.mp4 .* was blocked"),
    ],
)
def test_worker_failure_names_the_file_and_kills_the_process(tmp_path, short_stall_timeout, job, message):
    results = workers.run_in_worker(job, tmp_path / "a.mp4")
    worker_pid = next(results)
    with pytest.raises(VideoError, match=message):
        next(results)
    assert not psutil.pid_exists(worker_pid)


def test_an_unexpected_exception_reaches_the_message_and_the_log(tmp_path, caplog):
    with pytest.raises(VideoError, match=r"a\.mp4 \(KeyError: 'missing key'\)"):
        list(workers.run_in_worker(faults.raise_unexpected_error, tmp_path / "a.mp4"))
    assert "in raise_unexpected_error" in caplog.text


def test_a_worker_that_dies_at_startup_reports_its_exception(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(workers, "_idle_workers", queue.LifoQueue())
    monkeypatch.setattr(workers, "STARTUP_CODE", "import absent_module")
    with pytest.raises(VideoError, match=r"\(exit code 1: ModuleNotFoundError: No module named 'absent_module'\)"):
        list(workers.run_in_worker(faults.describe_worker, tmp_path / "a.mp4"))
    assert "Traceback" in caplog.text


def test_a_request_that_cannot_be_pickled_is_not_reported_as_a_hang(tmp_path):
    with pytest.raises(VideoError, match="TypeError: cannot pickle 'generator'"):
        list(workers.run_in_worker(faults.describe_worker, tmp_path / "a.mp4", [(item for item in ())]))


def test_a_worker_that_gets_no_cpu_time_outlasts_the_stall_timeout(tmp_path, short_stall_timeout):
    suspended_workers, polls = [], []

    def resume_after_three_timeouts(position_seconds):
        if suspended_workers:
            polls.append(position_seconds)
            if len(polls) * workers.POLL_SECONDS == 3 * workers.STALL_SECONDS:
                (tmp_path / "a.mp4").touch()
                suspended_workers.pop().resume()

    results = workers.run_in_worker(faults.wait_for_file, tmp_path / "a.mp4", on_heartbeat=resume_after_three_timeouts)
    suspended_workers.append(psutil.Process(next(results)))
    suspended_workers[0].suspend()
    assert list(results) == ["finished"]


def test_photo_query_reuses_its_worker_without_importing_torch(tmp_path, tiny_backbone):
    Image.effect_noise((64, 48), 60).save(tmp_path / "photo.jpg")
    (initial_description,) = workers.run_in_worker(faults.describe_worker, tmp_path)
    assert len(encode_image_or_clip(tiny_backbone, tmp_path / "photo.jpg")) == 1
    assert list(workers.run_in_worker(faults.describe_worker, tmp_path)) == [(initial_description[0], False)]


def test_a_cancelled_job_stops_even_a_hung_decoder(tmp_path):
    worker_pids = []

    def cancel_once_started(position_seconds):
        if worker_pids:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        worker_pids.extend(workers.run_in_worker(faults.hang, tmp_path / "a.mp4", on_heartbeat=cancel_once_started))
    assert not psutil.pid_exists(worker_pids[0])


@pytest.mark.parametrize("core_count", [2, 8])
def test_indexing_continues_after_a_crash_and_a_hang(
    tmp_path, colour_captions, tiny_retrieval, monkeypatch, core_count
):
    video_directory = shutil.copytree(colour_captions, tmp_path / "videos")
    for name in ("crashes", "hangs"):
        write_colour_video(video_directory / f"{name}.mp4", [("red", 1)], seed=core_count + 700)
    monkeypatch.setattr("brdemo.features.prefetch.cpu_count", lambda: core_count)
    monkeypatch.setattr(probe, "_probe_in_worker", faults.probe_or_fail)
    monkeypatch.setattr(workers, "STALL_SECONDS", 5)
    gallery = Gallery(tmp_path / "gallery", tiny_retrieval)
    report = gallery.index(video_directory)
    assert [failure.split(".mp4")[0] for failure in report.failures] == [
        "The decoder crashed on crashes",
        "The decoder hung on hangs",
    ]
    assert (report.added, gallery.search("green", keep_all=True).results[0].video) == (4, "green.mp4")
