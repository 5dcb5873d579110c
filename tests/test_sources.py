"""A `VideoSource` keeps its files and region as a dictionary key and between processes."""

import pickle

from brdemo.regions import Region
from brdemo.sources import VideoSource, get_files, get_region, to_path, with_region

LEFT, RIGHT = Region("left", 0, 0, 0.5, 1), Region("right", 0.5, 0, 0.5, 1)


def test_files_and_region_distinguish_sources(tmp_path):
    path = tmp_path / "a.mp4"
    sources = [path, with_region(path, LEFT), with_region(path, RIGHT), VideoSource([path, tmp_path / "b.mp4"])]
    assert len(set(sources)) == 4 and [sources.index(source) for source in sources] == [0, 1, 2, 3]
    assert with_region(sources[1], None) == path


def test_source_survives_pickling_and_path_conversion(tmp_path):
    files = (tmp_path / "a.mp4", tmp_path / "b.mp4")
    source = pickle.loads(pickle.dumps(to_path(with_region(VideoSource(files), LEFT)).absolute()))
    assert (get_files(source), get_region(source), source.name, source.parent) == (files, LEFT, "a.mp4", tmp_path)
