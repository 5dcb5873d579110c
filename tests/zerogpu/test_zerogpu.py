"""The app under the real `spaces` package, with a fake scheduler and a fake GPU."""

import json
import re
import shutil
from contextlib import contextmanager
from importlib.util import find_spec

import httpx
import pytest
import torch
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError

import brdemo
from tests import demo_videos
from tests.helpers import ROOT, write_colour_video
from tests.speech.helpers import write_spoken_video
from tests.ui.server import run_app
from tests.zerogpu.scheduler import FakeScheduler

pytestmark = [
    pytest.mark.app,
    pytest.mark.skipif(
        not find_spec("spaces") or torch.version.cuda is None, reason="it needs `spaces` and a CUDA build of torch"
    ),
]

COLOUR_SEGMENTS = [("blue", 4), ("green", 3), ("red", 4)]
LABELS = "red\ngreen\nblue"


@pytest.fixture(scope="module")
def scheduler():
    with FakeScheduler() as server:
        yield server


@pytest.fixture(scope="module")
def space(tmp_path_factory, scheduler, tiny_actions, tiny_retrieval, tiny_backbone_directory, colour_captions):
    home = tmp_path_factory.mktemp("space")
    brdemo.Gallery(home / "gallery", tiny_retrieval).index(colour_captions)
    # A model whose backbone is not preloaded.
    config_path = shutil.copytree(tiny_actions, home / "models" / "lazy") / "config.json"
    backbone = {"repo_id": str(shutil.copytree(tiny_backbone_directory, home / "backbone")), "revision": "0"}
    config_path.write_text(json.dumps(json.loads(config_path.read_text()) | {"backbone": backbone}))
    with run_space(home, scheduler, BRDEMO_ACTIONS_MODEL=tiny_actions) as url:
        yield url


@contextmanager
def run_space(home, scheduler, **variables):
    (home / "cgroup").write_text("0::/space\n")
    variables |= {
        "SPACE_ID": "me/app",
        "SPACES_ZERO_GPU": "true",
        "SPACES_ZERO_DEVICE_API_URL": scheduler.url,
        "ZEROGPU_OFFLOAD_DIR": str(home / "packed"),
        "ZEROGPU_PROC_SELF_CGROUP_PATH": str(home / "cgroup"),
        "ZEROGPU_MMAP_AUTOPRUNE_PATTERN": str(home / "nothing"),  # Protects the real Hub cache from pruning.
        "PYTHONPATH": str(ROOT),
        "OMP_NUM_THREADS": "2",  # One thread would hide an OpenMP deadlock after fork.
        "LD_DEBUG": "libs",  # Logs each lookup of the CUDA driver, with its process id.
    }
    with run_app(home, arguments=("-m", "tests.zerogpu.app"), **variables) as url:
        url.home = home
        yield url
        for worker in url.process.children():
            worker.kill()
    assert (scheduler.active_tokens, scheduler.failure_count) == (set(), 0)


def get_logged_pids(space, event):
    log = (space.home / "app.log").read_text().partition("torch is imported")[2]
    return {int(pid) for pid in re.findall(rf"(\d+):\s+{event}", log)}


def recognize_actions(client, video, **options):
    actions = client.predict(handle_file(video), api_name="/recognize", **options)["actions"]
    return [(action["label"], action["start"], action["end"]) for action in actions]


@pytest.mark.parametrize("model", [None, "lazy"])
def test_new_video_uses_one_allocation_and_workers_load_no_model(space, scheduler, tiny_actions, tmp_path, model):
    client, allocation_count = Client(space, verbose=False), len(scheduler.allocations)
    video = write_colour_video(tmp_path / "a.mp4", COLOUR_SEGMENTS, seed=7)
    expected = [
        (action.label, action.start, action.end)
        for action in brdemo.Recognizer(tiny_actions).recognize(video, LABELS).actions
    ]
    assert recognize_actions(client, video, labels=LABELS, model=model) == expected
    recognize_actions(client, video, labels="a wall", model=model)
    assert client.predict("green", keep_all=True, api_name="/search")["results"][0]["video"] == "green.mp4"
    assert len(scheduler.allocations) == allocation_count + 1
    assert get_logged_pids(space, "a backbone is loaded") == {space.process.pid}
    assert any(file.stat().st_size for file in (space.home / "packed").iterdir())


def test_training_leaves_cuda_uninitialized_for_new_workers(space, scheduler, colour_actions, tmp_path):
    client = Client(space, verbose=False)
    videos = [handle_file(video) for video in sorted(colour_actions.glob("*.mp4"))[:2]]
    rows = (colour_actions / "segments.csv").read_text().splitlines()
    (tmp_path / "segments.csv").write_text("\n".join(row for row in rows if not row.startswith("v2")))
    allocation_count = len(scheduler.allocations)
    client.predict(videos, handle_file(tmp_path / "segments.csv"), "colours", api_name="/teach")
    assert len(scheduler.allocations) == allocation_count + 1
    scheduler.reuses_workers, worker_count = False, len(scheduler.worker_pids)
    actions = recognize_actions(
        client, write_colour_video(tmp_path / "a.mp4", COLOUR_SEGMENTS, seed=8), model="colours"
    )
    assert [label for label, _, _ in actions] == ["blue", "green", "red"]
    driver_lookup_pids = get_logged_pids(space, r"find library=libcuda\.so")
    assert space.process.pid not in driver_lookup_pids
    assert scheduler.worker_pids[worker_count] in driver_lookup_pids


def test_short_videos_are_indexed_in_one_allocation(space, scheduler, tmp_path):
    client, allocation_count = Client(space, verbose=False), len(scheduler.allocations)
    videos = [write_colour_video(tmp_path / f"{seed}.mp4", COLOUR_SEGMENTS, seed) for seed in (11, 12, 13)]
    client.predict(list(map(handle_file, videos)), api_name="/add_videos")
    assert len(client.predict("red", keep_all=True, api_name="/search")["results"]) == 3
    assert len(scheduler.allocations) == allocation_count + 1


def test_exhausted_quota_is_reported_and_text_search_still_works(space, scheduler, tmp_path, monkeypatch):
    client = Client(space, verbose=False)
    monkeypatch.setattr(scheduler, "quota_seconds", 3)
    with pytest.raises(AppError, match="GPU limit"):
        recognize_actions(client, write_colour_video(tmp_path / "a.mp4", COLOUR_SEGMENTS, seed=9))
    assert client.predict("red", keep_all=True, api_name="/search")["results"]


def test_queue_timeout_is_plain_text_with_its_url(space, scheduler, tmp_path, monkeypatch):
    monkeypatch.setattr(scheduler, "queue_times_out", True)
    video = write_colour_video(tmp_path / "a.mp4", COLOUR_SEGMENTS, seed=10)
    # `spaces` writes HTML only for a request from the page that has a token. This one's JWT payload is {}.
    headers = {"x-gradio-user": "app", "x-ip-token": "e30.e30.e30"}
    with httpx.Client(base_url=f"{space}/gradio_api", headers=headers, timeout=120) as client:
        (path,) = client.post("/upload", files={"files": (video.name, video.read_bytes())}).json()
        data = [{"path": path, "meta": {"_type": "gradio.FileData"}}, "", "", ""]
        event_id = client.post("/call/recognize", json={"data": data}).json()["event_id"]
        response = client.get(f"/call/recognize/{event_id}").text
    assert "after 60s. Create a free account (https://huggingface.co/join) to get a higher priority" in response


def test_gpu_out_of_memory_is_reported_and_recoverable(space, scheduler, tmp_path):
    client, video = Client(space, verbose=False), write_colour_video(tmp_path / "a.mp4", COLOUR_SEGMENTS, seed=21)
    (flag_path := space.home / "simulate-oom").touch()
    with pytest.raises(AppError, match="The GPU has no memory left"):
        recognize_actions(client, video)
    assert scheduler.failure_count == 1
    scheduler.failure_count = 0
    space.expected_traceback_count += 1  # `spaces` logs the worker's traceback.
    flag_path.unlink()
    assert recognize_actions(client, video)


@pytest.mark.slow
def test_transcription_resumes_after_exhausted_quota_in_one_allocation(space, scheduler, tmp_path, monkeypatch):
    client = Client(space, verbose=False)
    videos = [
        handle_file(write_spoken_video(tmp_path / f"{index}.mp4", {1: text}, 4 + index))
        for index, text in enumerate(["Please close the window.", "The kettle is boiling."])
    ]
    with monkeypatch.context() as patch:
        patch.setattr(scheduler, "quota_seconds", 24)  # Enough to encode the frames.
        report = client.predict(videos, api_name="/add_videos")
    assert (report["added"], report["transcribed"]) == (2, 0) and "GPU limit" in report["warnings"][0]
    allocation_count = len(scheduler.allocations)
    assert client.predict(videos, api_name="/add_videos")["transcribed"] == 2
    assert len(scheduler.allocations) == allocation_count + 1
    assert space.process.pid not in get_logged_pids(space, r"find library=libcuda\.so")


@pytest.mark.slow
def test_default_backbones_are_packed_and_serve_image_search(tmp_path):
    with FakeScheduler() as scheduler, run_space(tmp_path, scheduler) as space:
        client = Client(space, verbose=False)
        results = client.predict(handle_file(demo_videos.RABBIT_SHOT.path), api_name="/search_picture")["results"]
        assert results[0]["video"] == "meadow.mp4" and scheduler.allocations
        (pack,) = (tmp_path / "packed").iterdir()
        assert pack.stat().st_size > 2 * (92e6 + 21e6)  # SigLIP2's image tower and DINOv2-S, in fp16.
