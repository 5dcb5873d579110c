from brdemo import Gallery
from brdemo.gallery.results import IndexReport
from tests.helpers import run_cli


def test_index_again_reports_the_model_switch_too(tmp_path, monkeypatch, capsys):
    switch_report = IndexReport(warnings=["a.mp4 is on an unplugged drive."], failures=["b.mp4 cannot be decoded."])
    monkeypatch.setattr(Gallery, "switch_model", lambda *args, **kwargs: switch_report)
    monkeypatch.setattr(Gallery, "index", lambda *args, **kwargs: IndexReport(added=1))
    status, output, messages = run_cli(capsys, "index", tmp_path, "--again", "--gallery", tmp_path / "gallery")
    assert (status, output.strip()) == (1, "1 added.")
    assert "a.mp4 is on an unplugged drive." in messages and "b.mp4 cannot be decoded." in messages
