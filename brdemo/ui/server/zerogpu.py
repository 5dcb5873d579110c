"""Image encoding and transcription on Hugging Face ZeroGPU.

ZeroGPU attaches a GPU to one function call in a forked worker, and charges the time to the user's quota. That function
only encodes images or transcribes speech, with a model built beforehand. Everything else runs on the CPU.
The app process must never query the CUDA driver, as autograd does by default: later forks would inherit the cached
result that no GPU exists. Training therefore uses `training.loop.run_with_autograd`.
"""

import logging
import threading
from collections.abc import Callable, Sequence

import spaces  # isort: skip  # Must be imported before CUDA is initialised.

import gradio as gr
import numpy as np
import torch
from gradio.context import LocalContext
from spaces.zero.errors import ZeroGPUException, ZeroGPUTaskException

from brdemo.backbones.frame_encoder import FrameEncoder
from brdemo.backbones.image_encoder import ImageEncoder
from brdemo.errors import BrdemoError, ModelError
from brdemo.retrieval.retriever import get_shared_retriever
from brdemo.runtime.devices import CPU, Hardware, RemoteTranscribeFn, set_hardware
from brdemo.services.app_context import AppContext
from brdemo.services.recognizer_cache import get_recognizer
from brdemo.speech.transcript import Word
from brdemo.speech.whisper import Whisper
from brdemo.training.actions.train import get_supervised_encoder
from brdemo.ui.server.jobs import escape_message
from brdemo.ui.server.messages import convert_html_to_text
from brdemo.video.frames import ImageArray

# These determine the requested duration. A user needs that much quota, but is charged only for the time used.
STARTUP_SECONDS = 15
IMAGES_PER_SECOND = 200
SECONDS_PER_SPEECH_BATCH = 10

GpuFunction = Callable[[list[ImageArray]], np.ndarray]

logger = logging.getLogger("brdemo")


class ZeroGpu:
    """Routes all image encoding and transcription to ZeroGPU. Creating an instance sets the process-wide hardware."""

    def __init__(self) -> None:
        self._functions: dict[str, GpuFunction] = {}
        self._transcribe_function: RemoteTranscribeFn | None = None
        self._lock = threading.Lock()
        # Outside a GPU function, `spaces` only emulates CUDA.
        set_hardware(Hardware(CPU.device, "ZeroGPU", self.encode_images, self.transcribe_clips))

    def preload_models(self, context: AppContext) -> None:
        """Move the default image towers to "cuda". Call this on the main thread before launch, as the Hub recommends.

        `spaces` packs their weights at launch, and streams them to each GPU that it allocates.
        """
        encoder_getters: list[Callable[[], FrameEncoder]] = [
            lambda: get_recognizer(context.models.default_model).backbone,
            lambda: get_shared_retriever(context.galleries.gallery.model).backbone,
            lambda: get_supervised_encoder(context.models.default_model.model),
        ]
        for get_encoder in encoder_getters:
            try:
                self._get_gpu_function(get_encoder().image_encoder, torch.device("cuda"))
            except (BrdemoError, OSError) as error:  # The page reports the error again when the model is first used.
                logger.warning("%s", error)

    def encode_images(self, encoder: ImageEncoder, images: Sequence[ImageArray]) -> torch.Tensor:
        """Encode `images` in a GPU worker, and return embeddings of shape (len(images), embed_dim) on the CPU."""
        if LocalContext.request.get(None) is None:  # Warm-up has no request whose quota could be charged.
            return encoder.encode(images)
        try:
            return torch.from_numpy(self._get_gpu_function(encoder, CPU.device)(list(images)))
        except ZeroGPUTaskException as error:
            raise error.exception from None
        except ZeroGPUException as error:  # For example, an exhausted quota. The message is HTML.
            raise gr.Error(escape_message(convert_html_to_text(str(error))), print_exception=False) from None

    def transcribe_clips(self, clips: Sequence[np.ndarray]) -> list[list[Word]]:
        """Run `Whisper.transcribe_clips` in a GPU worker. An exhausted quota raises `ModelError`."""
        with self._lock:
            self._transcribe_function = self._transcribe_function or _create_transcribe_function()
        try:
            return self._transcribe_function(list(clips))
        except ZeroGPUTaskException as error:
            raise error.exception from None
        except ZeroGPUException as error:
            raise ModelError(convert_html_to_text(str(error))) from None

    def _get_gpu_function(self, encoder: ImageEncoder, device: torch.device) -> GpuFunction:
        """Return the GPU function of `encoder`. Each tower has its own, so its workers are forked after it is built."""
        with self._lock:
            if encoder.cache_key not in self._functions:
                gpu_encoder = ImageEncoder(encoder.loader, encoder.cache_key, device, "fp16")
                gpu_encoder.get_tower()
                self._functions[encoder.cache_key] = _create_gpu_function(gpu_encoder)
            return self._functions[encoder.cache_key]


def _create_gpu_function(encoder: ImageEncoder) -> GpuFunction:
    @spaces.GPU(duration=lambda images: STARTUP_SECONDS + len(images) // IMAGES_PER_SECOND)
    def encode_on_gpu(images: list[ImageArray]) -> np.ndarray:
        encoder.move_to(torch.device("cuda"))
        return encoder.encode(images).numpy()

    return encode_on_gpu


def _create_transcribe_function() -> RemoteTranscribeFn:
    """Load Whisper on first use, since many Spaces never transcribe. Its workers are forked afterwards."""
    whisper = Whisper(CPU.device, torch.float16)

    @spaces.GPU(duration=STARTUP_SECONDS + SECONDS_PER_SPEECH_BATCH)
    def transcribe_on_gpu(clips: Sequence[np.ndarray]) -> list[list[Word]]:
        whisper.move_to(torch.device("cuda"))
        return whisper.transcribe_clips(clips)

    return transcribe_on_gpu
