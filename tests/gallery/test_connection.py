"""Locking, repair, model switching and format migration."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import brdemo
from brdemo import Gallery
from brdemo.errors import GalleryError
from brdemo.gallery import indexer
from tests.compatibility.releases import FORMAT_1_COMMIT, run_release
from tests.gallery.helpers import get_ranked_names, list_names, read_files
from tests.helpers import COLOURS, run_cli, write_colour_video


def delete_manifest(directory):
    (directory / "gallery.json").unlink()


def corrupt_both_manifests(directory):
    for path in directory.rglob("gallery.json"):
        path.write_text("{")


def delete_latest_version(table):
    return lambda directory: min(directory.glob(f"tables/{table}.lance/_versions/*.manifest")).unlink()


def truncate_data(table):
    return lambda directory: [os.truncate(path, 40) for path in directory.glob(f"tables/{table}.lance/data/*")]


def delete_table(table):
    return lambda directory: [shutil.rmtree(path) for path in directory.glob(f"tables/{table}.lance")]


@pytest.fixture
def other_backbone_model(tmp_path, tiny_backbone_directory, colour_captions):
    from safetensors.torch import load_file, save_file

    (weights,) = shutil.copytree(tiny_backbone_directory, tmp_path / "backbone").glob("*.safetensors")
    save_file({name: torch.roll(tensor, 1) for name, tensor in load_file(weights).items()}, weights)
    return str(
        brdemo.train_retrieval(colour_captions, tmp_path / "other", str(weights.parent), from_scratch=True, steps=1)
    )


FORMAT_1_SCRIPT = """
import sys, pathlib, brdemo
captions, backbone, head, gallery, videos, upload = sys.argv[1:]
brdemo.train_retrieval(captions, head, backbone, from_scratch=True, steps=60)
gallery = brdemo.Gallery(gallery, head)
gallery.index(videos)
gallery.add_copies([pathlib.Path(upload)])
"""


def test_concurrent_writers_are_serialised(tmp_path, video_directory, tiny_retrieval):
    with ThreadPoolExecutor() as pool:
        reports = list(
            pool.map(lambda _: Gallery(tmp_path / "gallery", tiny_retrieval).index(video_directory), range(2))
        )
    assert sorted(report.added for report in reports) == [0, 4]


def test_newer_format_is_rejected(gallery):
    manifest = gallery.folder / "gallery.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 4}))
    with pytest.raises(GalleryError, match="newer brdemo"):
        get_ranked_names(gallery)


@pytest.mark.parametrize(
    "damage",
    [delete_manifest, corrupt_both_manifests]
    + [
        make_damage(table)
        for make_damage in (delete_latest_version, truncate_data, delete_table)
        for table in ("spans-*", "files")
    ],
)
def test_indexing_one_directory_repairs_entire_gallery(gallery, video_directory, tmp_path, colour_model, damage):
    gallery.index(write_colour_video(tmp_path / "other" / "far.mp4", [("red", 2)], seed=1).parent)
    gallery.add_copies([write_colour_video(tmp_path / "upload.mp4", [("green", 2)], seed=2)])
    expected = get_ranked_names(gallery)
    damage(gallery.folder)
    Gallery(gallery.folder, colour_model).index(video_directory)
    assert get_ranked_names(gallery) == get_ranked_names(Gallery(gallery.folder)) == expected
    assert (gallery.folder / "gallery.json").exists()


def test_search_in_damaged_gallery_explains_repair(gallery):
    truncate_data("spans-*")(gallery.folder)
    with pytest.raises(GalleryError, match="To repair it"):
        get_ranked_names(Gallery(gallery.folder))


def test_other_head_searches_read_only_and_migrates_without_decoding(
    gallery, video_directory, colour_model, tmp_path, monkeypatch
):
    head = shutil.copytree(colour_model, tmp_path / "head")
    config = json.loads((head / "config.json").read_text())
    (head / "config.json").write_text(json.dumps(config | {"latent_weight": 0.3}))
    reference_gallery = Gallery(tmp_path / "fresh", str(head))
    reference_gallery.index(video_directory)

    def get_scores(gallery):
        return [hit.score for hit in gallery.search("a red wall", keep_all=True).results]

    files_before, other_gallery = read_files(gallery.folder), Gallery(gallery.folder, str(head))
    assert get_scores(gallery) != pytest.approx(get_scores(reference_gallery), abs=0.005)
    assert get_scores(other_gallery) == pytest.approx(get_scores(reference_gallery), abs=0.005)
    assert read_files(gallery.folder) == files_before
    monkeypatch.setattr(indexer, "extract_features", None)
    other_gallery.index(video_directory)
    assert get_scores(gallery) == pytest.approx(get_scores(reference_gallery), abs=0.005)


def test_old_model_serves_searches_until_switch_completes(gallery, video_directory, colour_model, other_backbone_model):
    assert gallery.count_videos_to_reindex(other_backbone_model) == 4
    with pytest.raises(GalleryError, match="--again"):
        Gallery(gallery.folder, other_backbone_model).index(video_directory)

    def stop_halfway(stage, done, total):
        if stage == "Indexing" and done >= 2:
            assert get_ranked_names(gallery)[0] == "red.mp4"
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        gallery.switch_model(other_backbone_model, index_again=True, progress=stop_halfway)
    assert (gallery.model, len(get_ranked_names(gallery))) == (colour_model, 4)
    gallery.switch_model(other_backbone_model, index_again=True)
    assert (Gallery(gallery.folder).model, len(get_ranked_names(gallery))) == (other_backbone_model, 4)
    assert len(list(gallery.folder.glob("tables/spans-*"))) == 1


def test_backbone_switch_reports_offline_videos_until_they_are_encoded(gallery, tmp_path, other_backbone_model):
    drive = write_colour_video(tmp_path / "drive" / "far.mp4", [("red", 2)], seed=1).parent
    gallery.index(drive)
    drive.rename(tmp_path / "unplugged")
    report = gallery.switch_model(other_backbone_model, index_again=True)
    assert "Not searchable yet: far.mp4" in report.warnings[0]
    assert gallery.search("red").warnings == report.warnings
    assert not gallery.is_outdated()
    (tmp_path / "unplugged").rename(drive)
    assert gallery.is_outdated()
    assert gallery.refresh().warnings == gallery.search("red").warnings == []
    assert "far.mp4" in get_ranked_names(gallery)


def test_index_again_encodes_on_ray(gallery, other_backbone_model, monkeypatch, capsys):
    addresses, encode_videos = [], indexer.extract_features

    def encode_locally(backbone, paths, sampling, stage, progress, ray, on_part):
        addresses.append(ray)
        return encode_videos(backbone, paths, sampling, stage, progress, None, on_part)

    monkeypatch.setattr(indexer, "extract_features", encode_locally)
    run_cli(capsys, "index", "--gallery", gallery.folder, "--model", other_backbone_model, "--again", "--ray", "local")
    assert addresses == ["local"]


def test_empty_gallery_persists_its_model(tmp_path, colour_model):
    Gallery(tmp_path).switch_model(colour_model)
    assert Gallery(tmp_path).model == colour_model


@pytest.mark.model
def test_format_1_gallery_opens_and_migrates(tmp_path, video_directory, colour_captions, tiny_backbone_directory):
    write_colour_video(video_directory / "long.mp4", [("green", 20.5), ("yellow", 4), (None, 20)])
    upload = write_colour_video(tmp_path / "upload.mp4", [("blue", 2)], seed=4)
    head, directory = tmp_path / "head", tmp_path / "gallery"
    run_release(
        FORMAT_1_COMMIT,
        FORMAT_1_SCRIPT,
        colour_captions,
        tiny_backbone_directory,
        head,
        directory,
        video_directory,
        upload,
    )
    files_before, gallery = read_files(directory), Gallery(directory)
    names = sorted([*(f"{colour}.mp4" for colour in COLOURS), "long.mp4", "upload.mp4"])
    assert list_names(gallery) == sorted(get_ranked_names(gallery)) == names
    assert "earlier brdemo" in gallery.search("red").warnings[0]
    assert read_files(directory) == files_before

    (video_directory / "red.mp4").rename(tmp_path / "away")
    assert gallery.is_outdated()
    assert gallery.refresh().refreshed == 5
    assert not gallery.is_outdated()
    (tmp_path / "away").rename(video_directory / "red.mp4")
    assert json.loads((directory / "gallery.json").read_text())["format_version"] == 3
    assert (get_ranked_names(gallery)[0], sorted(get_ranked_names(gallery))) == ("red.mp4", names)
    (hit,) = gallery.search("yellow", keep_all=True, within="long.mp4").results
    assert (hit.start, hit.end) == (20.5, 24.5)

    with pytest.raises(brdemo.BrdemoError, match="captions can be read back"), gallery.export_portable_files():
        pass
