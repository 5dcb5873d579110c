import json
import shutil

import open_clip
import pytest
import torch
import transformers
from safetensors.torch import save_file
from torch.nn.functional import normalize

from brdemo.backbones.clip import get_backbone_by_name
from brdemo.backbones.open_clip_loader import OPEN_CLIP_CONFIG, OPEN_CLIP_WEIGHTS
from brdemo.datasets.examples.packaged_media import load_calibration_images
from brdemo.errors import ModelError
from tests.conftest import TINY


def write_tiny_bert(directory):
    """Write a BERT config and tokenizer, and return the `text_cfg` that uses them."""
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "red", "wall"]
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    transformers.BertConfig(vocab_size=len(tokens), **sizes).save_pretrained(directory / "bert")
    transformers.BertTokenizer(vocab={token: index for index, token in enumerate(tokens)}).save_pretrained(directory)
    return {"hf_model_name": str(directory / "bert"), "hf_tokenizer_name": "bert", "hf_pooler_type": "mean_pooler"}


def write_random_model(directory, **config_overrides):
    (directory / OPEN_CLIP_CONFIG).write_text(json.dumps({"model_cfg": TINY | config_overrides}))
    torch.manual_seed(0)
    model = open_clip.create_model(f"local-dir:{directory}", pretrained_text=False).eval()
    save_file({key: tensor.contiguous() for key, tensor in model.state_dict().items()}, directory / OPEN_CLIP_WEIGHTS)
    return model


@pytest.mark.parametrize("family", ["resnet", "timm", "transformers"])
def test_other_architectures_match_open_clip(tmp_path, family):
    make_overrides = {
        "resnet": lambda: {"vision_cfg": {"image_size": 64, "layers": [1, 1, 1, 1], "width": 16}},
        "timm": lambda: {"vision_cfg": {"image_size": 64, "timm_model_name": "test_convnext", "timm_pool": ""}},
        "transformers": lambda: {"text_cfg": write_tiny_bert(tmp_path)},
    }[family]
    reference = write_random_model(tmp_path, **make_overrides())
    backbone = get_backbone_by_name(str(tmp_path))
    images, texts = load_calibration_images(backbone.transform)[:3], ["red", "a red wall"]
    with torch.no_grad():
        pairs = [
            (backbone.encode_images(images), reference.encode_image(backbone.image_encoder.preprocess(images))),
            (backbone.encode_texts(texts), reference.encode_text(backbone.tokenize(texts))),
        ]
    for actual, expected in pairs:
        assert (normalize(actual) - normalize(expected)).norm(dim=1).max() < 0.1


@pytest.mark.parametrize("component", ["tokenizer", "text model", "timm"])
def test_backbone_with_remote_code_is_rejected(tmp_path, tiny_backbone_directory, component):
    directory, config = shutil.copytree(tiny_backbone_directory, tmp_path / "backbone"), dict(TINY)
    remote_code_config = json.dumps({"auto_map": {"AutoConfig": "custom.Config"}})
    if component == "tokenizer":
        (directory / "tokenizer_config.json").write_text(remote_code_config)
    elif component == "text model":
        (tmp_path / "config.json").write_text(remote_code_config)
        config["text_cfg"] = {"hf_model_name": str(tmp_path)}
    else:
        config["vision_cfg"] = {"timm_model_name": f"local-dir:{tmp_path}"}
    (directory / OPEN_CLIP_CONFIG).write_text(json.dumps({"model_cfg": config}))
    with pytest.raises(ModelError, match="asks to run code"):
        get_backbone_by_name(str(directory))


def test_truncated_weights_raise_with_advice(tmp_path, tiny_backbone_directory):
    directory = shutil.copytree(tiny_backbone_directory, tmp_path / "backbone")
    (directory / OPEN_CLIP_WEIGHTS).write_bytes((directory / OPEN_CLIP_WEIGHTS).read_bytes()[:5000])
    with pytest.raises(ModelError, match=r"weights.*damaged.*hf cache rm"):
        get_backbone_by_name(str(directory)).warm_up()


def test_truncated_tokenizer_raises_with_advice(tmp_path):
    write_random_model(tmp_path, text_cfg=write_tiny_bert(tmp_path))
    (tmp_path / "tokenizer.json").write_bytes((tmp_path / "tokenizer.json").read_bytes()[:200])
    with pytest.raises(ModelError, match=r"tokenizer.*damaged.*hf cache rm"):
        get_backbone_by_name(str(tmp_path)).encode_texts(["red"])
