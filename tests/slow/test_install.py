"""Each way of installing, in a new environment, on a supported Python that is on the PATH."""

import os
import shutil
import subprocess

import pytest
from gradio_client import Client, handle_file
from huggingface_hub import SpaceCard

from brdemo.services.deploy import collect_app_files
from tests import demo_videos
from tests.helpers import ROOT
from tests.ui.server import FAST_MODEL_VARIABLES, run_app

pytestmark = pytest.mark.slow

TEST_PACKAGES = ["hypothesis", "playwright", "pytest"]


def create_environment(directory, version):
    """Create a virtual environment, and return its `bin` directory."""
    if not (python := shutil.which(f"python{version}")):
        pytest.skip(f"python{version} is not on the PATH")
    subprocess.run([python, "-m", "venv", directory / "venv"], cwd=directory, check=True)
    return directory / "venv" / "bin"


@pytest.mark.parametrize(("method", "version"), [("clone", "3.15"), ("wheel", "3.15"), ("git", "3.14")])
def test_installation_runs_pretrained_heads(tmp_path, method, version):
    clone, bin_directory, working_directory = (
        tmp_path / "clone",
        create_environment(tmp_path, version),
        tmp_path / "working-directory",
    )
    working_directory.mkdir()

    def run(*command):
        environment = os.environ | {"PYTHONPATH": ""}
        return subprocess.run(
            command, cwd=working_directory, env=environment, check=True, stdout=subprocess.PIPE, text=True
        ).stdout

    run("git", "clone", "-q", ROOT, clone)
    if method == "wheel":
        run(bin_directory / "pip", "wheel", "-q", "--no-deps", "-w", tmp_path, clone)
    source = {"clone": ["-e", clone], "wheel": list(tmp_path.glob("*.whl")), "git": [f"git+{clone.as_uri()}"]}[method]
    run(bin_directory / "pip", "install", "-q", "--no-compile", *source)
    if method != "clone":
        shutil.rmtree(clone)
    video, labels = demo_videos.get_action_examples()[0]
    assert "riding a bike" in run(bin_directory / "brdemo", "recognize", video, "--model", "fast")
    listing = "import brdemo.services.deploy as deploy; print(*sorted(deploy.collect_app_files()))"
    assert run(bin_directory / "python", "-c", listing).split() == sorted(collect_app_files())
    start = (clone, ["app.py"]) if method == "clone" else (working_directory, [bin_directory / "brdemo", "serve"])
    with run_app(tmp_path / "home", bin_directory / "python", *start, PYTHONPATH="", **FAST_MODEL_VARIABLES) as url:
        client = Client(url, verbose=False)
        assert client.predict(handle_file(video), labels, api_name="/recognize")["count"] == 4
        assert client.predict("a cartoon rabbit", api_name="/search")["results"][0]["video"] == "meadow.mp4"
    # Decoding depends on the Python version, and CI runs on one version only.
    run(bin_directory / "pip", "install", "-q", *TEST_PACKAGES)
    run(bin_directory / "pytest", "-q", "-p", "no:cacheprovider", "-m", "unit", ROOT / "tests" / "video")
    shutil.rmtree(bin_directory.parent)


def test_source_runs_on_zerogpu_python_and_torch(tmp_path):
    card = SpaceCard.load(ROOT / "README.md").data
    bin_directory = create_environment(tmp_path, card.python_version)
    (requirements := tmp_path / "requirements.txt").write_bytes(collect_app_files()["requirements.txt"])
    space_packages = [f"gradio[oauth,mcp]=={card.sdk_version}", "spaces", "-r", requirements]
    subprocess.run(
        [bin_directory / "pip", "install", "-q", "--no-compile", *space_packages, *TEST_PACKAGES], check=True
    )
    tests = ["tests/zerogpu", "tests/backbones", "tests/runtime"]
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    subprocess.run(
        [bin_directory / "pytest", "-q", "-p", "no:cacheprovider", "-m", "not slow", *tests],
        cwd=ROOT,
        env=environment,
        check=True,
    )
    shutil.rmtree(bin_directory.parent)
