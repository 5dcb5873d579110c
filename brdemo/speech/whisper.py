"""Whisper (Radford et al., 2022): greedy decoding with language detection and word times from cross-attention.

`generate` is not used. For these outputs it runs the encoder twice, and keeps the encoder's attention maps, which take
430 MB for each window.
"""

import copy
import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool1d

from brdemo.hub.download import download_snapshot
from brdemo.runtime.devices import device_guard
from brdemo.speech.pretrained import load_pretrained
from brdemo.speech.transcript import Word, split_words
from brdemo.speech.voice_activity import SAMPLE_RATE

REPO_ID, REVISION = "openai/whisper-base", "e37978b90ca9030d5170a5c07aadb050351a65bb"
FILES = ["config.json", "generation_config.json", "model.safetensors", "preprocessor_config.json", "tokenizer.json"]
FRAME_SECONDS = 0.02
# Decoding stops at this rate, which only a repetition loop reaches. Non-Latin scripts need up to 14 tokens a second.
MIN_TOKENS, MAX_TOKENS_PER_SECOND = 16, 15
# A transcript beyond one of these limits is taken to be invented. The first two are those of the paper.
MIN_MEAN_LOG_PROBABILITY, MAX_COMPRESSION_RATIO, MAX_NO_SPEECH_PROBABILITY = -1.0, 2.4, 0.6


@dataclass(frozen=True)
class _Decoded:
    """The decoder's output for one clip, up to its end token."""

    tokens: list[int]
    mean_log_probability: float
    no_speech_probability: float
    attention: Tensor
    """(tokens, frames): the mean over the alignment heads at the step that predicted each token."""


class Whisper:
    """Whisper on `device`, in `dtype`. Creating one raises `ModelError` if it cannot be downloaded or loaded."""

    def __init__(self, device: torch.device, dtype: torch.dtype) -> None:
        directory = download_snapshot(REPO_ID, REVISION, FILES)
        from tokenizers import Tokenizer
        from transformers import WhisperFeatureExtractor, WhisperForConditionalGeneration

        model = load_pretrained(WhisperForConditionalGeneration, directory, REPO_ID, dtype)
        # Only eager attention returns its weights. The encoder keeps the faster kernel, and so its own config.
        decoder_config = copy.deepcopy(model.config)
        decoder_config._attn_implementation = "eager"
        for module in model.model.decoder.modules():
            if hasattr(module, "config"):
                module.config = decoder_config
        self.model, self.config = model, model.generation_config
        self.feature_extractor = WhisperFeatureExtractor.from_pretrained(directory)
        self.tokenizer = Tokenizer.from_file(str(directory / "tokenizer.json"))
        self.move_to(device)

    def move_to(self, device: torch.device) -> None:
        """Move the weights to `device`."""
        with device_guard(device):
            self.model.to(device)
        self.device = device

    @torch.inference_mode()
    def transcribe_clips(self, clips: Sequence[np.ndarray]) -> list[list[Word]]:
        """Return the words of each of `clips`, mono samples of at most 30 s, in the language spoken in that clip.

        A clip has no words if its transcript seems invented. A word's times are the attention peaks of its first
        and last token, from the start of the clip.
        """
        features = self.feature_extractor(list(clips), sampling_rate=SAMPLE_RATE, return_tensors="pt").input_features
        durations = [len(clip) / SAMPLE_RATE for clip in clips]
        with device_guard(self.device):
            encoded = self.model.model.encoder(features.to(self.device, self.model.dtype)).last_hidden_state
            decoded = self._decode_greedily(encoded, MIN_TOKENS + int(MAX_TOKENS_PER_SECOND * max(durations)))
        return [
            self._align_words(clip, duration) if self._is_reliable(clip) else []
            for clip, duration in zip(decoded, durations, strict=True)
        ]

    def _decode_greedily(self, encoded: Tensor, max_tokens: int) -> list[_Decoded]:
        config, cache = self.config, None
        end_token = config.eos_token_id

        def predict_next(token_ids: Tensor) -> tuple[Tensor, Tensor]:
            """Return logits (batch, vocabulary) and the alignment heads' attention (batch, frames)."""
            nonlocal cache
            outputs = self.model.model.decoder(
                token_ids, encoder_hidden_states=encoded, cache=cache, use_cache=True, output_attentions=True
            )
            cache = outputs.cache
            heads = [outputs.cross_attentions[layer][:, head, -1] for layer, head in config.alignment_heads]
            return self.model.proj_out(outputs.last_hidden_state[:, -1]).float(), torch.stack(heads).float().mean(0)

        logits, _ = predict_next(torch.full((len(encoded), 1), config.decoder_start_token_id, device=self.device))
        no_speech_probs = logits.softmax(1)[:, config.no_timestamps_token_id - 1]
        language_tokens = torch.tensor(list(config.lang_to_id.values()), device=self.device)
        languages = language_tokens[logits[:, language_tokens].argmax(1)].tolist()
        prompts = [[language, config.task_to_id["transcribe"], config.no_timestamps_token_id] for language in languages]
        token_ids = torch.tensor(prompts, device=self.device)
        suppression = torch.zeros_like(logits[0])
        suppression[config.suppress_tokens] = suppression[end_token + 1 :] = -torch.inf
        steps: list[tuple[Tensor, ...]] = []
        is_finished = torch.zeros(len(encoded), dtype=torch.bool, device=self.device)
        while len(steps) < min(max_tokens, config.max_length - 4) and not is_finished.all():
            logits, attention = predict_next(token_ids)
            log_probs, tokens = (logits + suppression).log_softmax(1).max(1)
            tokens = tokens.masked_fill(is_finished, end_token)
            steps.append((tokens, log_probs, attention))
            is_finished, token_ids = tokens == end_token, tokens[:, None]
        tokens, log_probs, attention = (torch.stack(values, 1).cpu() for values in zip(*steps, strict=True))
        return [
            _Decoded(
                tokens[index, :length].tolist(),
                float(log_probs[index, : length + 1].mean()),
                float(no_speech_probs[index]),
                attention[index, :length],
            )
            for index, length in enumerate((tokens != end_token).sum(1).tolist())
        ]

    def _is_reliable(self, decoded: _Decoded) -> bool:
        text = self.tokenizer.decode(decoded.tokens).encode()
        return (
            bool(text)
            and decoded.mean_log_probability >= MIN_MEAN_LOG_PROBABILITY
            and decoded.no_speech_probability <= MAX_NO_SPEECH_PROBABILITY
            and len(text) <= MAX_COMPRESSION_RATIO * len(zlib.compress(text))
        )

    def _align_words(self, decoded: _Decoded, duration: float) -> list[Word]:
        from tokenizers.decoders import DecodeStream

        attention = decoded.attention[:, : max(int(duration / FRAME_SECONDS), 1)]
        token_times = FRAME_SECONDS * align_monotonically(avg_pool1d(attention, 7, 1, 3).numpy())
        # A character can take several tokens, so each token's text is what it adds to the complete characters so far.
        stream = DecodeStream(skip_special_tokens=True)
        pieces = [stream.step(self.tokenizer, token) or "" for token in decoded.tokens]
        character_times = np.repeat(token_times, list(map(len, pieces)))
        text = "".join(pieces)
        word_texts = split_words(text + " ")
        offsets = accumulate(map(len, word_texts), initial=len(text) - len(text.lstrip()))
        words = []
        for word_text, (start, _) in zip(word_texts, pairwise(offsets), strict=True):
            # Punctuation is aligned to the pause after it.
            last = start + max(len(re.sub(r"\W+$", "", word_text)) - 1, 0)
            first_time, last_time = float(character_times[start]), float(character_times[last])
            words.append(Word(word_text, first_time, last_time))
        return words


def align_monotonically(scores: np.ndarray) -> np.ndarray:
    """Return one frame for each token, in non-decreasing order, with the largest sum of `scores` (tokens, frames)."""
    totals = scores.astype(np.float64)
    for token in range(1, len(totals)):
        totals[token] += np.maximum.accumulate(totals[token - 1])
    frames, frame = np.zeros(len(totals), int), totals.shape[1] - 1
    for token in reversed(range(len(totals))):
        frames[token] = frame = int(totals[token, : frame + 1].argmax())
    return frames
