"""bf16 and int8 replacements for the linear layers of an image tower, which take nearly all of its CPU time.

They call oneDNN on x86 through private torch operators, so each passes a self-test before it is used.
"""

import functools
import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

# Without VNNI, pairs of products are summed in 16 bits. With this limit, the sum almost never overflows.
MAX_QUANTIZED_WEIGHT = 96
# Below 0.5 because weights have fewer quantisation levels than activations.
SMOOTHQUANT_ALPHA = 0.3
# A block of this many weight rows fits in the CPU cache, which makes quantising four times as fast.
ROWS_PER_BLOCK = 128
# The largest relative L2 error that passes the self-test.
SELF_TEST_TOLERANCE = 0.05

logger = logging.getLogger("brdemo")


class PackedLinear(nn.Module):
    """A bf16 linear layer whose weights are reordered into oneDNN's layout once instead of on every call."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.weight = torch.empty(0)  # Some towers read `weight.dtype`.
        self.packed_weight = torch.ops.mkldnn._reorder_linear_weight(linear.weight.bfloat16(), 2048)
        self.bias = None if linear.bias is None else linear.bias.bfloat16()

    def forward(self, inputs: Tensor) -> Tensor:
        """Map (..., in_features) to (..., out_features) in bfloat16."""
        return torch.ops.mkldnn._linear_pointwise(inputs.bfloat16(), self.packed_weight, self.bias, "none", [], "")


@dataclass(frozen=True)
class Int8Statistics:
    """The calibration data of one `Int8Linear`. The field names are stored keys in backbones/int8/*.safetensors."""

    centre: Tensor
    """(in_features,): the per-channel median of the activations."""
    smoothing: Tensor
    """(in_features,): the SmoothQuant factors, which divide the activations and multiply the weights."""
    scales: Tensor
    """(out_features,): the per-channel quantisation scales of the weights."""
    bias: Tensor
    """(out_features,): the layer's bias plus `weight @ centre`."""

    @classmethod
    def from_activations(cls, linear: nn.Linear, inputs: Tensor) -> "Int8Statistics":
        """Calibrate `linear` on `inputs` of shape (..., in_features)."""
        activations, weight = inputs.flatten(0, -2), linear.weight
        median = activations.median(0).values
        activation_rms = _compute_column_rms(activations - median, 1e-6)
        weight_rms = _compute_column_rms(weight, 1e-12)
        smoothing = activation_rms**SMOOTHQUANT_ALPHA / weight_rms ** (1 - SMOOTHQUANT_ALPHA)
        scales = (weight * smoothing).abs().amax(1).clamp_min(1e-12) / MAX_QUANTIZED_WEIGHT
        return cls(median, smoothing, scales, weight @ median + (0 if linear.bias is None else linear.bias))


def _compute_column_rms(matrix: Tensor, eps: float) -> Tensor:
    """Return the root mean square of each column, after dividing each row by its largest absolute value."""
    return (matrix / matrix.abs().amax(1, keepdim=True).clamp_min(eps)).square().mean(0).sqrt().clamp_min(1e-5)


class Int8Linear(nn.Module):
    """An int8 linear layer with SmoothQuant and dynamic per-token activation scales.

    Per-tensor quantisation ruins the embeddings, because a few outlier channels and tokens dominate the range.
    """

    def __init__(self, linear: nn.Linear, statistics: Int8Statistics) -> None:
        super().__init__()
        self.weight = torch.empty(0)  # Some towers read `weight.dtype`.
        self.input_scale, self.input_shift = 1 / statistics.smoothing, -statistics.centre / statistics.smoothing
        self.bias, self.weight_scales = statistics.bias, statistics.scales
        # The zero point of 128, plus 0.5 so that truncation rounds to nearest.
        self.rounding_offset = torch.full((linear.in_features,), 128.5)
        self.weight_zero_points = torch.zeros(len(self.weight_scales), dtype=torch.long)
        quantized = torch.empty(linear.weight.shape, dtype=torch.int8)
        for start in range(0, len(quantized), ROWS_PER_BLOCK):
            rows = slice(start, start + ROWS_PER_BLOCK)
            quantized[rows] = (linear.weight[rows] * statistics.smoothing).div_(self.weight_scales[rows, None]).round_()
        self.packed_weight = torch.ops.onednn.qlinear_prepack(quantized, None)

    def forward(self, inputs: Tensor) -> Tensor:
        """Map (..., in_features) to (..., out_features), both in float32."""
        smoothed = torch.addcmul(self.input_shift, inputs, self.input_scale)
        max_abs = torch.maximum(smoothed.amax(-1, keepdim=True), -smoothed.amin(-1, keepdim=True))
        token_scales = max_abs.clamp_min_(1e-6) / 127
        # uint8, because oneDNN has no fast kernel for signed inputs on some processors.
        # A vector offset, and casting through int16, keep torch on its vectorised paths.
        shifted = torch.addcdiv(self.rounding_offset, smoothed, token_scales, out=smoothed)
        quantized = shifted.to(torch.int16).to(torch.uint8).contiguous()
        weights = self.packed_weight, self.weight_scales, self.weight_zero_points
        outputs = torch.ops.onednn.qlinear_pointwise(
            quantized, 1.0, 128, *weights, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return torch.addcmul(self.bias, outputs, token_scales, out=outputs)


@functools.cache
def has_bf16() -> bool:
    """Return whether the CPU has native bf16 and `PackedLinear` passes its self-test."""
    return _has_cpu_feature("avx512_bf16") and _passes_self_test("bf16", lambda linear, _: PackedLinear(linear))


@functools.cache
def has_int8() -> bool:
    """Return whether the CPU has AVX2 and `Int8Linear` passes its self-test."""

    def build_layer(linear: nn.Linear, inputs: Tensor) -> nn.Module:
        return Int8Linear(linear, Int8Statistics.from_activations(linear, inputs))

    return _has_cpu_feature("avx2") and _passes_self_test("int8", build_layer)


def _has_cpu_feature(feature: str) -> bool:
    return torch.backends.mkldnn.is_available() and bool(torch.cpu.get_capabilities().get(feature))


class _UninitializedLinear(nn.Linear):
    """Skips initialisation, which advances the global RNG on the CPU and imports SymPy on the meta device."""

    def reset_parameters(self) -> None:
        pass


@torch.no_grad()
def _passes_self_test(precision: str, build_layer: Callable[[nn.Linear, Tensor], nn.Module]) -> bool:
    """Return whether `build_layer(linear, inputs)` matches a small `nn.Linear`, and log a warning if not."""
    generator = torch.Generator().manual_seed(0)
    inputs = torch.randn(2, 8, 64, generator=generator)
    linear = _UninitializedLinear(64, 32)
    linear.weight = nn.Parameter(torch.randn(32, 64, generator=generator))
    linear.bias = nn.Parameter(torch.randn(32, generator=generator))
    expected = linear(inputs)
    try:
        if (build_layer(linear, inputs)(inputs) - expected).norm() < SELF_TEST_TOLERANCE * expected.norm():
            return True
    except (AttributeError, RuntimeError, TypeError) as error:
        logger.debug("The %s layer failed its self-test: %s", precision, error)
    logger.warning("The %s layers do not work with torch %s, so slower ones are used.", precision, torch.__version__)
    return False


def prepack_linear_layers(tower: nn.Module, pixels: Tensor) -> nn.Module:
    """Replace in place each `nn.Linear` that `tower(pixels)` calls with a `PackedLinear`, and return `tower`."""
    for name, linear in _trace_linear_layers(tower, pixels, lambda linear, _: linear).items():
        tower.set_submodule(name, PackedLinear(linear))
    return tower


def quantize_linear_layers(tower: nn.Module, statistics: Mapping[str, Int8Statistics]) -> nn.Module:
    """Replace in place each layer whose path is a key of `statistics` with an `Int8Linear`, and return `tower`."""
    for name, layer_statistics in statistics.items():
        linear = tower.get_submodule(name)
        assert isinstance(linear, nn.Linear)
        tower.set_submodule(name, Int8Linear(linear, layer_statistics))
    return tower


def calibrate_int8(tower: nn.Module, pixels: Tensor) -> dict[str, Int8Statistics]:
    """Return the statistics of each layer to quantise, by path, from real images of shape (batch, 3, height, width)."""

    def calibrate_layer(linear: nn.Linear, inputs: Tensor) -> Int8Statistics | None:
        # Skip layers with one token per image: they are cheap, and their error would go directly into the embedding.
        return Int8Statistics.from_activations(linear, inputs) if inputs.shape[:-1].numel() > len(pixels) else None

    traced = _trace_linear_layers(tower, pixels, calibrate_layer)
    return {name: statistics for name, statistics in traced.items() if statistics}


def statistics_to_tensors(statistics: Mapping[str, Int8Statistics]) -> dict[str, Tensor]:
    """Return `statistics` as a flat dict with the keys "LAYER_PATH/FIELD"."""
    return {f"{name}/{field}": tensor for name, layer in statistics.items() for field, tensor in vars(layer).items()}


def read_statistics(path: Path) -> dict[str, Int8Statistics]:
    """Read a safetensors file that holds the output of `statistics_to_tensors`."""
    tensors = load_file(path)
    layer_names = {key.partition("/")[0] for key in tensors}
    return {
        name: Int8Statistics(**{field.name: tensors[f"{name}/{field.name}"] for field in fields(Int8Statistics)})
        for name in layer_names
    }


def _trace_linear_layers[T](
    tower: nn.Module, pixels: Tensor, callback: Callable[[nn.Linear, Tensor], T]
) -> dict[str, T]:
    """Run `tower(pixels)` and return `callback(layer, inputs)` for each `nn.Linear` that is called, by layer path.

    This leaves out layers whose weights are only read by their parent module, which cannot be replaced.
    """
    results: dict[str, T] = {}

    def record_call(name: str, linear: nn.Linear, inputs: tuple[Tensor]) -> None:
        results[name] = callback(linear, inputs[0])

    hooks = [
        layer.register_forward_pre_hook(functools.partial(record_call, name))
        for name, layer in tower.named_modules()
        if type(layer) is nn.Linear
    ]
    tower(pixels)
    for hook in hooks:
        hook.remove()
    return results
