"""Conversion of a checkpoint with the official keys and random weights, against a reference forward pass."""

import math

import open_clip
import pytest
import torch
from torch.nn.functional import layer_norm, normalize

import brdemo
from brdemo.errors import ModelError
from tests.helpers import parse_json_lines, run_cli, write_colour_video
from tests.video.clips import decode_samples

LABELS = ["taking bread", "pouring water", "stirring"]
ORDINALS = ["first", "second", "third", "fourth", "fifth", "sixth"]
COUNTS = ["only one action", "two actions", "three actions", "four actions", "five actions", "six actions"]
SMALL_CLIP_CONFIG = {
    "embed_dim": 128,
    "vision_cfg": {"image_size": 32, "layers": 1, "width": 64, "patch_size": 16},
    "text_cfg": {"width": 128, "heads": 2, "layers": 1},
}


def write_official_checkpoint(path, clip_config):
    torch.manual_seed(0)
    clip, embed_dim = open_clip.CLIP(**clip_config, quick_gelu=True).eval(), clip_config["embed_dim"]
    clip.load_state_dict({key: value.half() for key, value in clip.state_dict().items()})
    encoder = torch.nn.TransformerEncoder(
        torch.nn.TransformerEncoderLayer(embed_dim, embed_dim // 64), 6, torch.nn.LayerNorm(embed_dim), False
    )
    shapes = {f"transformer.transformer_enc.{key}": value.shape for key, value in encoder.state_dict().items()} | {
        "transformer.cnt_token": (1, 1, embed_dim),
        "transformer.sep_token": (1, 1, embed_dim),
        "transformer.pos_embed": (1, 19, embed_dim),
        "frame_position_embeddings.weight": (77, embed_dim),
        "pos_emb.0.weight": (embed_dim,),
        "pos_emb.0.bias": (embed_dim,),
        "pos_emb.1.weight": (16, embed_dim),
        "pos_emb.1.bias": (16,),
    }
    fusion = {
        key: 0.5 * torch.randn(shape) / math.sqrt(shape[-1]) + ("norm" in key and key.endswith("weight"))
        for key, shape in shapes.items()
    }
    checkpoint = {
        "epoch": 49,
        "model_state_dict": {key: value.half() for key, value in clip.state_dict().items()},
        "fusion_model_state_dict": {f"module.{key}": value for key, value in fusion.items()},
        "optimizer_state_dict": torch.optim.AdamW(encoder.parameters()).state_dict(),
    }
    torch.save(checkpoint, path)
    return clip, fusion


def run_reference_fusion(weights, embeddings, ordinal):
    """Return the count token's output and the action embedding for one ordinal prompt (section 3.2 of the paper)."""
    embed_dim = embeddings.shape[1]

    def apply_linear(name, hidden, separator="."):
        return hidden @ weights[f"{name}{separator}weight"].T + weights[f"{name}{separator}bias"]

    def apply_norm(name, hidden):
        return layer_norm(hidden, [embed_dim], weights[f"{name}.weight"], weights[f"{name}.bias"])

    tokens = [weights["transformer.cnt_token"][0], ordinal[None], weights["transformer.sep_token"][0], embeddings]
    hidden = torch.cat(tokens) + weights["transformer.pos_embed"][0]
    for layer in (f"transformer.transformer_enc.layers.{index}" for index in range(6)):
        queries, keys, values = (
            projection.split(64, 1)
            for projection in apply_linear(f"{layer}.self_attn.in_proj", hidden, "_").chunk(3, 1)
        )
        heads = [(q @ k.T / 8).softmax(1) @ v for q, k, v in zip(queries, keys, values, strict=True)]
        hidden = apply_norm(f"{layer}.norm1", hidden + apply_linear(f"{layer}.self_attn.out_proj", torch.cat(heads, 1)))
        hidden = apply_norm(
            f"{layer}.norm2", hidden + apply_linear(f"{layer}.linear2", apply_linear(f"{layer}.linear1", hidden).relu())
        )
    hidden = apply_norm("transformer.transformer_enc.norm", hidden)
    return hidden[0], (hidden[3:] + embeddings).mean(0)


@pytest.mark.parametrize(
    "clip_config",
    [SMALL_CLIP_CONFIG, pytest.param(open_clip.get_model_config("ViT-B-16"), marks=pytest.mark.slow)],
    ids=["small", "official"],
)
@pytest.mark.model
@torch.no_grad()
def test_converted_checkpoint_matches_reference_forward_pass(tmp_path, capsys, monkeypatch, clip_config):
    monkeypatch.setenv("BRDEMO_PRECISION", "fp32")
    clip, weights = write_official_checkpoint(tmp_path / "gtea.pt", clip_config)
    (tmp_path / "labels.txt").write_text("\n".join(LABELS))
    arguments = [tmp_path / "gtea.pt", "--labels", tmp_path / "labels.txt", "--out", tmp_path / "model"]
    assert run_cli(capsys, "convert", *arguments)[0] == 0
    path = write_colour_video(tmp_path / "a.mp4", [("red", 3), ("green", 2), ("blue", 3)])
    recognizer = brdemo.Recognizer(tmp_path / "model")

    def encode_texts(texts):
        return clip.encode_text(open_clip.tokenize(texts))

    images = torch.stack(
        [torch.from_numpy(image) for image in decode_samples(path, transform=recognizer.backbone.transform)[0]]
    )
    mean, std = torch.tensor(open_clip.OPENAI_DATASET_MEAN), torch.tensor(open_clip.OPENAI_DATASET_STD)
    embeddings = clip.encode_image(((images / 255 - mean) / std).permute(0, 3, 1, 2))
    reference_outputs = [
        run_reference_fusion(weights, embeddings, ordinal)
        for ordinal in encode_texts([f"this is the {word} action." for word in ORDINALS])
    ]
    counts, actions = (torch.stack(tensors) for tensors in zip(*reference_outputs, strict=True))
    expected_count_logits = (
        100
        * normalize(encode_texts([f"This clip contains {phrase}." for phrase in COUNTS]))
        @ normalize(counts.mean(0), dim=0)
    )
    third_prompts = [*(f"Thirdly, the person is {label}." for label in LABELS), "The third action does not exist."]
    expected_third_logits = 100 * normalize(encode_texts(third_prompts)) @ normalize(actions)[2]

    # Capture the fusion module's output during recognition.
    head, fusion_outputs = recognizer.head, []
    head.fusion.register_forward_hook(lambda _, inputs, output: fusion_outputs.append(output))
    result = recognizer.recognize(path)
    assert torch.allclose(fusion_outputs[0].slot_embeddings[0], normalize(actions), atol=2e-4)
    assert torch.allclose(fusion_outputs[0].count_logits[0], expected_count_logits, atol=0.02)
    assert torch.allclose(
        100 * head.label_prompts[2, 0] @ fusion_outputs[0].slot_embeddings[0, 2], expected_third_logits, atol=0.02
    )
    (count,), (votes,) = head.predict_windows(fusion_outputs[0])
    prompts_by_template = [
        [*(f"Thirdly, {template.format(label)}" for label in LABELS), third_prompts[-1]]
        for template in head.config.templates
    ]
    expected_votes = torch.stack(
        [(100 * normalize(encode_texts(texts)) @ normalize(actions)[2]).softmax(0) for texts in prompts_by_template]
    )
    assert count == expected_count_logits.argmax() + 1
    assert torch.allclose(votes[2].exp(), expected_votes.mean(0), atol=0.01)
    assert parse_json_lines(run_cli(capsys, "recognize", path, "--model", tmp_path / "model", "--json")[1]) == [
        result.to_dict()
    ]


class TouchOnUnpickle:
    def __init__(self, marker):
        self.marker = marker

    def __reduce__(self):
        return self.marker.touch, ()


@pytest.mark.parametrize(
    ("make_payload", "message"),
    [
        (TouchOnUnpickle, "more than tensors"),
        (lambda _: {"state_dict": {}}, "lacks Bridge-Prompt's"),
        (lambda _: {"model_state_dict": {}, "fusion_model_state_dict": {}}, "not a ViT checkpoint"),
    ],
)
def test_invalid_checkpoint_is_rejected_without_executing_code(tmp_path, make_payload, message):
    torch.save(make_payload(tmp_path / "ran"), tmp_path / "other.pt")
    with pytest.raises(ModelError, match=message):
        brdemo.convert_checkpoint(tmp_path / "other.pt", LABELS, tmp_path / "model")
    assert [path.name for path in tmp_path.iterdir()] == ["other.pt"]
