from brdemo.datasets.examples import catalog
from brdemo.services.gallery_service import GalleryService


def test_sample_gallery_follows_the_list_of_examples(tmp_path, monkeypatch, tiny_retrieval, colour_captions):
    monkeypatch.setenv("BRDEMO_HOME", str(tmp_path))
    monkeypatch.setenv("BRDEMO_RETRIEVAL_MODEL", tiny_retrieval)
    service = GalleryService(sessions=None)
    for names in (["red.mp4"], ["blue.mp4", "red.mp4"], ["blue.mp4"], ["red.mp4"]):
        monkeypatch.setattr(catalog, "list_gallery_videos", [colour_captions / name for name in names].copy)
        assert [file.name for file in service.get_sample_gallery().videos()] == names
