"""The training loop that all heads share, with seeding, resume checkpoints and parallel training."""

import math
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import FIRST_EXCEPTION, CancelledError, wait
from contextlib import contextmanager
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from brdemo.checkpoints.serialization import save_tensors
from brdemo.errors import ModelError
from brdemo.runtime.devices import CPU, device_guard, get_hardware, set_hardware
from brdemo.runtime.fork import POLL_SECONDS, run_in_fork
from brdemo.runtime.threads import create_thread_pool
from brdemo.utils.filesystem import atomic_write
from brdemo.utils.progress import ProgressCallback

WARMUP_FRACTION = 0.05
CHECKPOINT_SECONDS = 300
# The batch size is not reduced automatically, because a contrastive loss depends on it.
OUT_OF_MEMORY_MESSAGE = (
    "The GPU has too little memory for this training. Close other programs that use it, or set BRDEMO_DEVICE=cpu. "
    "With --tune-backbone, use a smaller --batch."
)


@contextmanager
def seed_context(seed: int) -> Iterator[None]:
    """Seed torch inside the block, and restore the state of the CPU generator afterwards."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        yield


def run_with_autograd[T](function: Callable[[ProgressCallback], T], progress: ProgressCallback) -> T:
    """Return `function(progress)`, where `function` calls `backward`. Its side effects may be lost.

    Autograd counts the GPUs once per process, even for a backward pass on the CPU. On ZeroGPU, which attaches a GPU
    only to forks of this process, every later fork would inherit a count of zero, so `function` runs in its own fork.
    """
    if get_hardware().remote_encode_fn is None:
        return function(progress)

    def run_on_cpu(child_progress: ProgressCallback) -> T:
        set_hardware(CPU)
        # ZeroGPU patches this to return True, which would make optimizers initialise CUDA.
        torch.cuda.is_available = lambda: False
        return function(child_progress)

    return run_in_fork(run_on_cpu, "Training", progress)


def run_training_loop(
    learning_rates: Mapping[nn.Module, float],
    compute_batch_loss: Callable[[], Tensor],
    steps: int,
    progress: ProgressCallback,
    checkpoint_path: Path | None = None,
    mixed_precision: bool = True,
) -> None:
    """Train the modules of `learning_rates` in place with AdamW, linear warm-up and cosine decay.

    `compute_batch_loss` samples a batch and returns its loss. With `checkpoint_path`, the state is saved every
    `CHECKPOINT_SECONDS` and an interrupted run resumes from it. `mixed_precision` enables gradient scaling on CUDA.
    The modules are left in eval mode.
    """
    modules = nn.ModuleList(learning_rates)

    def train_modules(step_progress: ProgressCallback) -> dict[str, Tensor]:
        _run_steps(learning_rates, compute_batch_loss, steps, step_progress, checkpoint_path, mixed_precision)
        return modules.state_dict()

    state_dict = run_with_autograd(train_modules, progress)
    if get_hardware().remote_encode_fn:  # Training ran in a fork, on copies of the modules.
        modules.load_state_dict(state_dict)
    modules.eval()


def _run_steps(
    learning_rates: Mapping[nn.Module, float],
    compute_batch_loss: Callable[[], Tensor],
    steps: int,
    progress: ProgressCallback,
    checkpoint_path: Path | None,
    mixed_precision: bool,
) -> None:
    modules = nn.ModuleList(learning_rates)
    device = next(modules.parameters()).device
    param_groups = [{"params": list(module.parameters())} for module in learning_rates]
    optimizer = torch.optim.AdamW(param_groups, weight_decay=0.01, fused=True)
    scaler = torch.GradScaler(enabled=mixed_precision and device.type == "cuda")
    start_step = 0
    if checkpoint_path and checkpoint_path.exists():
        start_step = _load_checkpoint(checkpoint_path, modules, optimizer)
    saved_at = time.monotonic()
    modules.train()
    for step in range(start_step, steps):
        progress("Training", step, steps)
        lr_scale = min(1, (step + 1) / (WARMUP_FRACTION * steps)) * (1 + math.cos(math.pi * step / steps)) / 2
        for group, learning_rate in zip(optimizer.param_groups, learning_rates.values(), strict=True):
            group["lr"] = learning_rate * lr_scale
        with device_guard(device, OUT_OF_MEMORY_MESSAGE):
            optimizer.zero_grad()
            loss = compute_batch_loss()
            scaler.scale(loss).backward()
            if not loss.isfinite():
                raise ModelError(f"Training diverged at step {step}: the loss is {loss.item()}. No model was saved.")
            scaler.unscale_(optimizer)
            nn.utils.clip_grad_norm_(modules.parameters(), 1.0)
            scaler.step(optimizer)
            scaler.update()
            if checkpoint_path and time.monotonic() - saved_at >= CHECKPOINT_SECONDS:
                _save_checkpoint(checkpoint_path, modules, optimizer, step + 1)
                saved_at = time.monotonic()
    progress("Training", steps, steps)


def train_in_parallel(
    train_model: Callable[[int, ProgressCallback], None],
    model_count: int,
    device: torch.device,
    progress: ProgressCallback,
) -> None:
    """Call `train_model(index, progress)` for each of `model_count` small models, in worker threads.

    A small model's operations are too short for intra-op parallelism, so on the CPU two models train at once on one
    core each. More workers would only contend for the GIL. `progress` is called only in the caller's thread.
    """
    stop_event, completed_fractions = threading.Event(), [0.0] * model_count

    def run_job(index: int) -> None:
        def record_progress(_: str, done: float, total: float) -> None:
            if stop_event.is_set():
                raise CancelledError
            completed_fractions[index] = done / total

        train_model(index, record_progress)

    num_workers = min(2, torch.get_num_threads()) if device.type == "cpu" else 1
    with create_thread_pool(num_workers, 1) as pool:
        try:
            pending = [pool.submit(run_job, index) for index in range(model_count)]
            while pending:
                progress("Training", sum(completed_fractions), model_count)
                finished, unfinished = wait(pending, POLL_SECONDS, FIRST_EXCEPTION)
                for future in finished:
                    future.result()
                pending = list(unfinished)
        finally:
            stop_event.set()


def _save_checkpoint(path: Path, modules: nn.Module, optimizer: torch.optim.Optimizer, step: int) -> None:
    tensors = {"step": torch.tensor(step), "random": torch.get_rng_state()}
    tensors |= {f"weights/{key}": tensor for key, tensor in modules.state_dict().items()}
    for index, parameter_state in optimizer.state_dict()["state"].items():
        tensors |= {f"moments/{index}/{key}": tensor for key, tensor in parameter_state.items()}
    with atomic_write(path) as temp_path:
        save_tensors(tensors, temp_path)


def _load_checkpoint(path: Path, modules: nn.Module, optimizer: torch.optim.Optimizer) -> int:
    """Restore the weights, optimizer state and CPU generator, and return the next step."""
    tensors = load_file(path)
    state_dict = {}
    optimizer_state: dict[int, dict[str, Tensor]] = defaultdict(dict)
    for key, tensor in tensors.items():
        match key.split("/"):
            case ["weights", name]:
                state_dict[name] = tensor
            case ["moments", index, name]:
                optimizer_state[int(index)][name] = tensor.clone()
    modules.load_state_dict(state_dict)
    optimizer.load_state_dict(optimizer.state_dict() | {"state": optimizer_state})
    torch.set_rng_state(tensors["random"])
    return int(tensors["step"])
