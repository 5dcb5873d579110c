import json
import shutil

import pytest
from huggingface_hub import ModelCard
from safetensors.torch import load_file, save_file

import brdemo
from brdemo.backbones.clip import BACKBONES
from brdemo.checkpoints.serialization import FORMAT_VERSIONS, PRETRAINED_NAMES, get_pretrained_directory
from brdemo.datasets.labels import load_vocabulary
from brdemo.errors import InputError, ModelError
from brdemo.retrieval.retriever import Retriever


@pytest.mark.parametrize("name", PRETRAINED_NAMES)
@pytest.mark.parametrize(("task", "model_class"), [("actions", brdemo.Recognizer), ("retrieval", Retriever)])
def test_pretrained_head_is_a_small_loadable_hub_directory(tmp_path, task, model_class, name):
    directory = shutil.copytree(get_pretrained_directory(task, name), tmp_path / "copy")
    assert sorted(path.name for path in directory.iterdir()) == ["README.md", "config.json", "model.safetensors"]
    assert sum(path.stat().st_size for path in directory.iterdir()) < 20e6
    backbone_id = model_class(str(directory)).head.config.backbone
    assert (backbone_id.repo_id, backbone_id.revision) == (BACKBONES[name].repo_id, BACKBONES[name].revision)
    card = ModelCard.load(directory / "README.md")
    assert (card.data.library_name, card.data.base_model) == ("brdemo", BACKBONES[name].repo_id)
    assert card.data.pipeline_tag and card.data.eval_results
    assert all(phrase in card.text for phrase in ("for research", "python -m recipes.", "Known weaknesses"))


@pytest.mark.parametrize("name", PRETRAINED_NAMES)
def test_pretrained_head_has_current_vocabulary(name):
    assert list(brdemo.Recognizer(name).head.config.labels) == load_vocabulary()


def make_config_edit(**changes):
    def edit_config(directory):
        path = directory / "config.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | changes))

    return edit_config


def make_weights_edit(edit_tensors):
    def edit_weights(directory):
        path = directory / "model.safetensors"
        tensors = {key: tensor.clone() for key, tensor in load_file(path).items()}
        edit_tensors(tensors)
        save_file(tensors, path)

    return edit_weights


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (make_weights_edit(lambda tensors: tensors.pop("fusion.separator")), "do not match"),
        (make_weights_edit(lambda tensors: tensors["fusion.separator"][0].fill_(float("nan"))), "contain NaN"),
        (lambda path: (path / "model.safetensors").rename(path / "pytorch_model.bin"), "missing or damaged"),
        (lambda path: (path / "model.safetensors").write_bytes(b"oops"), "missing or damaged"),
        (lambda path: (path / "config.json").write_text("[1]"), "not a brdemo model"),
        (make_config_edit(format_version=FORMAT_VERSIONS["actions"] + 1), "newer brdemo"),
        (make_config_edit(task="retrieval", format_version=1), "model for retrieval"),
        (make_config_edit(blank_score="high"), "invalid at blank_score"),
        (make_config_edit(kind="other"), "config.json of .* kind.* one of"),
        (shutil.rmtree, "There is no model"),
    ],
)
def test_corrupt_head_is_rejected(tmp_path, tiny_actions, corrupt, message):
    corrupt(directory := shutil.copytree(tiny_actions, tmp_path / "head"))
    with pytest.raises(ModelError, match=message):
        brdemo.Recognizer(directory)


def test_training_does_not_overwrite_output_directory(colour_actions, tiny_actions):
    with pytest.raises(InputError, match="already exists"):
        brdemo.train_actions(colour_actions, tiny_actions, tiny_actions)
