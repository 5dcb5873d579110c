"""Loading an open_clip model from a directory that may be untrusted.

open_clip takes seconds to import, so only the methods that build a model or a tokenizer import it.
"""

import json
import logging
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from brdemo.backbones.weights import TOKEN_EMBEDDING_KEY, cast_weights, get_backbone_directory, translate_weight_errors
from brdemo.checkpoints.serialization import REDOWNLOAD_HINT, BackboneId
from brdemo.errors import ModelError, format_exception
from brdemo.hub.errors import translate_hub_errors
from brdemo.video.transforms import SquareResize

OPEN_CLIP_CONFIG = "open_clip_config.json"
OPEN_CLIP_WEIGHTS = "open_clip_model.safetensors"
TOKENIZER_FILES = (
    *("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json"),
    *("vocab.txt", "vocab.json", "merges.txt", "spiece.model", "sentencepiece.bpe.model"),
)
# open_clip's defaults for a config that has no mean and std.
DEFAULT_PREPROCESSING = {"mean": [0.48145466, 0.4578275, 0.40821073], "std": [0.26862954, 0.26130258, 0.27577711]}

# This warning does not apply: the weights are loaded after open_clip has built the model.
logging.getLogger("open_clip.factory").addFilter(lambda record: "initialized randomly" not in record.getMessage())


class OpenClipLoader:
    """The `TowerLoader` of an open_clip model. The constructor downloads its files and validates its config."""

    def __init__(self, backbone_id: BackboneId) -> None:
        self.backbone_id = backbone_id
        self.directory = get_backbone_directory(backbone_id, [OPEN_CLIP_CONFIG, OPEN_CLIP_WEIGHTS], TOKENIZER_FILES)
        try:
            config = json.loads((self.directory / OPEN_CLIP_CONFIG).read_bytes())
            self.embed_dim = int(config["model_cfg"]["embed_dim"])
            self.vision_config = dict(config["model_cfg"]["vision_cfg"])
            self.text_config = dict(config["model_cfg"]["text_cfg"])
            image_size = int(torch.tensor(self.vision_config.get("image_size", 224)).max())
            self.preprocessing: dict[str, Any] = DEFAULT_PREPROCESSING | config.get("preprocess_cfg", {})
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise ModelError(
                f"{OPEN_CLIP_CONFIG} of {backbone_id.repo_id} is missing or damaged. Copy or download it again."
            ) from error
        resize_mode = backbone_id.resize_mode or self.preprocessing.get("resize_mode")
        self.transform = SquareResize(image_size, resize_mode == "squash", resize_mode == "letterbox")
        self._reject_remote_code()

    def _reject_remote_code(self) -> None:
        """transformers runs the code that an `auto_map` names, and timm resolves model names like "SOURCE:NAME"."""
        tokenizer_config_path = self.directory / "tokenizer_config.json"
        config_text = json.dumps([self.vision_config, self.text_config])
        if tokenizer_config_path.exists():
            config_text += tokenizer_config_path.read_text("utf-8")
        has_code = "auto_map" in config_text or ":" in str(self.vision_config.get("timm_model_name"))
        if text_model := self.text_config.get("hf_model_name"):
            from transformers import PretrainedConfig

            with translate_hub_errors(text_model, "model"):
                has_code = has_code or "auto_map" in PretrainedConfig.get_config_dict(text_model)[0]
        if has_code:
            raise ModelError(f"{self.backbone_id.repo_id} asks to run code from a repository, which brdemo never does.")

    def load_model(self) -> Any:
        """Return a new `open_clip.CustomTextCLIP` in float32 on the CPU.

        float32 weights are memory-mapped, so a tower that is never run takes no memory and no time to read.
        """
        import open_clip

        def create_model(device: str) -> Any:
            name = f"local-dir:{self.directory}"
            with torch.device(device):
                return open_clip.create_model(
                    name, load_weights=False, pretrained_text=False, device=device, force_custom_text=True
                )

        with translate_weight_errors(self.backbone_id.repo_id):
            weights = open_clip.model.convert_to_custom_text_state_dict(load_file(self.directory / OPEN_CLIP_WEIGHTS))
            # The meta device skips random initialisation, which would dominate the load time.
            model = create_model("meta")
            if getattr(model.text, "attn_mask", None) is not None:
                model.text.attn_mask = model.text.build_causal_mask()
            if any(buffer.is_meta for key, buffer in model.named_buffers() if key not in weights):
                model = create_model("cpu")  # Non-persistent buffers must be computed by the constructors.
            weights.pop("text.transformer.embeddings.position_ids", None)  # Older transformers releases saved it.
            model.load_state_dict(weights, strict=True, assign=True)
        return model.float().eval()

    def reload_locally(self) -> "OpenClipLoader":
        """Return a loader of the same weights on this machine."""
        return OpenClipLoader(self.backbone_id)

    def load_image_tower(self) -> nn.Module:
        """Return a new image tower in float32 on the CPU."""
        return self.load_model().visual

    def load_text_tower(self) -> nn.Module:
        """Return a new text tower in float32 on the CPU."""
        return self.load_model().text

    def prepare_for_inference(self, tower: nn.Module, dtype: torch.dtype, device: torch.device) -> nn.Module:
        """Cast the weight matrices of `tower` to `dtype`, move it to `device`, and return it."""
        cast_weights(tower, dtype)
        for name, parameter in tower.named_parameters():
            if name == TOKEN_EMBEDDING_KEY:  # With a new memory map, only the rows in use become resident.
                weights = load_file(self.directory / OPEN_CLIP_WEIGHTS)
                parameter.data = weights[name if name in weights else f"text.{name}"].float()
        return tower.to(device)

    def load_tokenizer(self) -> Any:
        """Return open_clip's tokenizer, which maps texts to token ids of shape (len(texts), context_length)."""
        import open_clip

        try:
            return open_clip.get_tokenizer(f"local-dir:{self.directory}")
        except Exception as error:  # The tokenizers library raises a plain Exception for a file that it cannot parse.
            raise ModelError(
                f"The tokenizer of {self.backbone_id.repo_id} is missing or damaged ({format_exception(error)}). "
                f"{REDOWNLOAD_HINT}"
            ) from error


def trim_padding(token_ids: Tensor, text_tower: Any) -> Tensor:
    """Drop the padding columns of `token_ids` if `text_tower` is causal, since they cannot affect its output."""
    is_causal = getattr(text_tower, "attn_mask", None) is not None and text_tower.pool_type == "argmax"
    return token_ids[:, : int(token_ids.argmax(1).max()) + 1] if is_causal else token_ids
