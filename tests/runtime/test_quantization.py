import pytest
import torch

from brdemo.runtime import devices, quantization


@pytest.mark.skipif(not quantization.has_int8(), reason="int8 needs an x86 processor")
@pytest.mark.parametrize("fault", ["changed signature", "wrong output"])
def test_int8_is_disabled_when_self_test_fails(monkeypatch, request, caplog, fault):
    def faulty_operator(inputs, *_):
        if fault == "changed signature":
            raise RuntimeError("onednn::qlinear_pointwise() expected at most 12 argument(s)")
        return torch.zeros(*inputs.shape[:-1], 32)

    monkeypatch.setattr(torch.ops.onednn, "qlinear_pointwise", faulty_operator)
    quantization.has_int8.cache_clear()
    request.addfinalizer(quantization.has_int8.cache_clear)
    assert "int8" not in devices.get_supported_precisions(torch.device("cpu"))
    assert "int8 layers do not work" in caplog.text
