"""The Ray backend on a local cluster of a head node without CPUs and two worker nodes."""

import os
import shutil
import socket
from itertools import chain

import psutil
import pytest

import brdemo
from brdemo.features import ray_backend
from brdemo.features.extraction import extract_streams
from brdemo.features.sampler import SamplingOptions
from brdemo.features.streams import FeatureStream
from brdemo.gallery.storage.span_table import Column
from brdemo.runtime.model_cache import ModelCache
from brdemo.sources import with_region
from brdemo.utils.progress import no_progress
from brdemo.video.joining import join_videos
from tests.features.helpers import LEFT, RIGHT, assert_same_features, write_station_videos
from tests.helpers import parse_json_lines, run_cli, write_colour_video

# Read when Ray is imported: no usage reports, and no address but loopback.
os.environ |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
os.environ["RAY_worker_niceness"] = "0"  # noqa: SIM112 (its workers would starve on a busy machine)
ray = pytest.importorskip("ray")


@pytest.fixture(scope="module")
def cluster_address(home):
    from ray.cluster_utils import Cluster

    node = {"num_gpus": 0, "node_ip_address": "127.0.0.1", "object_store_memory": 200 << 20}
    nodes = Cluster(initialize_head=True, head_node_args=node | {"num_cpus": 0, "include_dashboard": False})
    for _ in range(2):
        nodes.add_node(num_cpus=1, **node)
    yield nodes.address
    ray.shutdown()
    nodes.shutdown()


@pytest.fixture
def video_directory(tmp_path, colour_captions):
    directory = shutil.copytree(colour_captions, tmp_path / "videos")
    for index in range(4):
        write_colour_video(
            directory / f"long-{index}.mp4", [("red", 25), ("green", 2 + index), ("blue", 40)], seed=index
        )
    (directory / "broken.mp4").write_text("oops")
    return directory


def summarize_gallery(gallery):
    columns = [Column.CONTENT_HASH, Column.START, Column.IS_SCENE]
    rows = gallery._connection.open().spans.table.to_arrow().select(columns).to_pylist()
    hits = [gallery.search(color, keep_all=True).results for color in ("red", "green", "blue")]
    spans = [[(hit.video, hit.start, hit.end) for hit in results] for results in hits]
    return sorted(map(str, rows)), spans, pytest.approx([hit.score for results in hits for hit in results], abs=0.01)


@pytest.mark.slow
def test_gallery_matches_local_indexing_after_an_actor_is_killed(
    cluster_address, video_directory, tiny_retrieval, tmp_path, monkeypatch
):
    local_gallery = brdemo.Gallery(tmp_path / "local", tiny_retrieval)
    expected = local_gallery.index(video_directory)
    monkeypatch.setenv("BRDEMO_VECTOR_CACHE", str(tmp_path / "cold"))
    monkeypatch.setattr("brdemo.retrieval.retriever._retrievers", ModelCache(max_size=0))
    monkeypatch.setattr("brdemo.backbones.frame_encoder.FrameEncoder.encode_images", None)
    monkeypatch.setattr(ray_backend, "CHUNKS_PER_TASK", 1)
    killed = []

    def kill_an_encoder(stage, done, total):
        if stage == "Indexing" and done and not killed:
            workers = psutil.Process().children(recursive=True)
            running = (process for process in workers if process.is_running())
            killed.append(next(process for process in running if "_EncoderActor" in " ".join(process.cmdline())))
            killed[0].kill()

    distributed_gallery = brdemo.Gallery(tmp_path / "distributed", tiny_retrieval)
    assert distributed_gallery.index(video_directory, ray=cluster_address, progress=kill_an_encoder) == expected
    assert killed and "broken.mp4" in expected.failures[0]
    actual_summary, expected_summary = summarize_gallery(distributed_gallery), summarize_gallery(local_gallery)
    assert actual_summary[:2] == expected_summary[:2] and actual_summary[2].expected == expected_summary[2]


def test_recognize_output_matches_the_local_backend(
    cluster_address, colour_actions, tiny_actions, tmp_path, capsys, monkeypatch
):
    model_directory = brdemo.train_actions(colour_actions, tmp_path / "model", tiny_actions, steps=5).folder
    arguments = [
        "recognize",
        *sorted(colour_actions.glob("*.mp4")),
        tmp_path / "none.mp4",
        "--model",
        model_directory,
        "--json",
    ]
    expected = parse_json_lines(run_cli(capsys, *arguments)[1])
    monkeypatch.setenv("BRDEMO_VECTOR_CACHE", str(tmp_path / "cold"))
    monkeypatch.setattr("brdemo.backbones.frame_encoder.FrameEncoder.encode_images", None)
    status, output, _ = run_cli(capsys, *arguments, "--ray", cluster_address)
    assert (status, parse_json_lines(output)) == (1, expected)


@pytest.mark.model
def test_streams_and_regions_match_the_local_backend(cluster_address, tiny_backbone, tmp_path, monkeypatch):
    both, *_ = write_station_videos(tmp_path)
    paths = [with_region(join_videos([both, both]), region) for region in (LEFT, RIGHT)]
    streams = [FeatureStream(tiny_backbone, SamplingOptions(stride=stride)) for stride in (1, 2)]
    expected = list(extract_streams(streams, paths, "", no_progress))
    tiny_backbone.cache.clear()
    monkeypatch.setattr("brdemo.backbones.frame_encoder.FrameEncoder.encode_images", None)
    actual = list(extract_streams(streams, paths, "", no_progress, cluster_address))
    for actual_features, expected_features in zip(chain(*actual), chain(*expected), strict=True):
        assert_same_features(actual_features, expected_features)


def test_unreachable_cluster_address_is_reported(colour_actions, tiny_actions, capsys):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        options = ["--model", tiny_actions, "--ray", f"127.0.0.1:{unused.getsockname()[1]}"]
        assert "No Ray cluster answers" in run_cli(capsys, "recognize", colour_actions / "v0.mp4", *options)[2]
