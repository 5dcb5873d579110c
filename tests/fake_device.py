"""A fake accelerator: it computes on the CPU but, like a GPU, rejects operations that mix its tensors with CPU ones."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

FAKE_DEVICE = torch.device("meta")
aten = torch.ops.aten
# A GPU, too, takes these operations' indices, lengths or source from the CPU.
MIXED_DEVICE_OPS = {
    aten.index,
    aten.index_put,
    aten.index_put_,
    aten._index_put_impl_,
    aten.copy_,
    aten._pack_padded_sequence,
}


class FakeDeviceTensor(torch.Tensor):
    """A tensor that reports the meta device and keeps its values in `cpu_tensor`."""

    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, cpu_tensor):
        wrapped = cls._make_wrapper_subclass(
            cls,
            cpu_tensor.shape,
            cpu_tensor.stride(),
            cpu_tensor.storage_offset(),
            dtype=cpu_tensor.dtype,
            device=FAKE_DEVICE,
        )
        wrapped.cpu_tensor = cpu_tensor
        return wrapped

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        raise AssertionError("Use it within FakeDeviceMode().")


class FakeDeviceMode(TorchDispatchMode):
    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        assert all(isinstance(tensor, FakeDeviceTensor) or not tensor.is_meta for tensor in tensors), (
            f"{func} has lost values"
        )
        wrapped = {id(tensor.cpu_tensor): tensor for tensor in tensors if isinstance(tensor, FakeDeviceTensor)}
        if wrapped and func.overloadpacket not in MIXED_DEVICE_OPS:
            assert all(isinstance(tensor, FakeDeviceTensor) or tensor.ndim == 0 for tensor in tensors), (
                f"{func} mixes devices"
            )
        is_output_on_device = kwargs["device"] == FAKE_DEVICE if kwargs.get("device") else bool(wrapped)
        if not (wrapped or is_output_on_device):
            return func(*args, **kwargs)
        if "device" in kwargs:
            kwargs["device"] = torch.device("cpu")
        args, kwargs = tree_map_only(FakeDeviceTensor, lambda tensor: tensor.cpu_tensor, (args, kwargs))
        result = func(*args, **kwargs)
        if func.overloadpacket is aten._pack_padded_sequence:  # The batch sizes stay on the CPU.
            return FakeDeviceTensor(result[0]), result[1]
        if not is_output_on_device:
            return result
        return tree_map_only(
            torch.Tensor,
            lambda cpu_tensor: wrapped[id(cpu_tensor)] if id(cpu_tensor) in wrapped else FakeDeviceTensor(cpu_tensor),
            result,
        )
