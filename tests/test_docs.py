"""Every example in the manual runs, on tiny models and a local Hub."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from brdemo.backbones.clip import BACKBONES, get_backbone_by_name
from brdemo.cli.main import app
from tests.helpers import ROOT, run_cli
from tests.training.test_checkpoint_conversion import SMALL_CLIP_CONFIG, write_official_checkpoint

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def get_code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def get_anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.fixture
def example_directory(
    tmp_path,
    monkeypatch,
    hub,
    colour_actions,
    colour_captions,
    field_layout,
    tiny_actions,
    tiny_retrieval,
    tiny_backbone_directory,
):
    """A working directory with the files that the examples name. Tiny heads replace the pretrained ones."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BRDEMO_HOME", str(tmp_path / "home"))
    tiny = {"actions": Path(tiny_actions), "retrieval": Path(tiny_retrieval)}
    monkeypatch.setattr("brdemo.checkpoints.serialization.get_pretrained_directory", lambda task, _: tiny[task])
    monkeypatch.setitem(BACKBONES, "paper", get_backbone_by_name(tiny_backbone_directory).backbone_id)
    monkeypatch.setattr("brdemo.training.retrieval.moment_classifier.MAX_STEPS", 3)
    monkeypatch.setattr("brdemo.training.actions.supervised.MIN_STEPS", 3)
    monkeypatch.setattr("brdemo.training.actions.finetuning.EPOCHS", 1)
    shutil.copytree(colour_actions, "my-videos")
    shutil.copytree(colour_captions, "my-captioned-videos")
    shutil.copy(colour_actions / "v0.mp4", "tea.mp4")
    Path("steps.txt").write_text("red\ngreen\nblue\n")
    field_layout.rename("gtea")
    write_official_checkpoint(Path("last_model.pt"), SMALL_CLIP_CONFIG)
    return tmp_path


@pytest.mark.parametrize("page", [page for page in PAGES if get_code_blocks(page, "sh")], ids=lambda page: page.name)
def test_shell_examples_run(example_directory, page, capsys):
    for line in "".join(get_code_blocks(page, "sh")).splitlines():
        program, *arguments = shlex.split(line, comments=True)
        assert program == "brdemo"
        if "--ray" in arguments:  # test_ray_backend.py runs these on a cluster.
            del arguments[arguments.index("--ray") :]
        status, _, errors = run_cli(capsys, *arguments)
        assert status == 0, (line, errors)


def test_python_examples_run(tiny_app, example_directory):
    examples = [example for page in PAGES for example in get_code_blocks(page, "python")]
    assert examples
    for example in examples:
        exec(example.replace("http://127.0.0.1:7860", tiny_app), {})


def test_manual_covers_commands_and_variables_and_has_valid_links():
    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    source = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "brdemo").rglob("*.py"))
    assert set(re.findall(r"BRDEMO_(?!TEST)[A-Z_]+", manual)) == set(re.findall(r"BRDEMO_[A-Z_]+", source))
    for command in app.registered_commands:
        assert f"brdemo {command.name}" in manual
    for page in PAGES:
        for file, section in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            assert not section or section in get_anchors(target), (page.name, file, section)
