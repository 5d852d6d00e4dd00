# SPDX-License-Identifier: MIT
"""PyTorch's own samples for its ops, under enable() and without."""

import functools

import pytest
from devices import on_each_device, torch

import atomicq.torch

pytest.importorskip("expecttest")
from torch.testing._internal.common_methods_invocations import op_db

REDUCTIONS = [f"scatter_reduce.{each}" for each in ("sum", "prod", "mean", "amax", "amin")]
FORWARD = ["index_add", "scatter_add", *REDUCTIONS, "index_put"]
# These scatter only in their gradients.
BACKWARD = ["nn.functional.embedding", "index_select", "gather", "__getitem__"]
OPS = {op.full_name: op for op in op_db if op.full_name in FORWARD + BACKWARD}

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")


def call(op, sample, first):
    return op(first, *sample.args, **sample.kwargs)


def widened(sample):
    def widen(each):
        is_narrow = isinstance(each, torch.Tensor) and each.is_floating_point()
        return each.double() if is_narrow else each

    return sample.transform(widen)


@on_each_device
@pytest.mark.parametrize("name", FORWARD)
def test_results(device, name, scatters):
    op = OPS[name]
    for dtype in op.supported_dtypes(device) - {torch.complex32}:
        for plain in op.reference_inputs(device, dtype):
            # PyTorch rounds a 16-bit sum at each step, so it is given wider floats.
            reference = widened(plain)
            expected = call(op.op, reference, reference.input).to(dtype)
            if name == "index_put" and not plain.kwargs.get("accumulate"):
                expected = call(op.op, plain, plain.input)
            slack = (
                {"rtol": 0.04, "atol": 0.1}
                if dtype.is_floating_point and dtype.itemsize == 2
                else {}
            )
            for sample in (plain, plain.noncontiguous()):
                with atomicq.torch.enable():
                    results = [call(op.op, sample, sample.input)]
                    results.append(call(op.inplace_variant, sample, sample.input.clone()))
                    if op.supports_out:
                        results.append(sample.input.new_empty(0))
                        op.op(sample.input, *sample.args, **sample.kwargs, out=results[-1])
                for result in results:
                    torch.testing.assert_close(result, expected, equal_nan=True, **slack)
    reasons = {reason for _, reason in atomicq.torch.fallbacks}
    assert all("empty" in each or "complex" in each for each in reasons), reasons
    assert len(scatters) > atomicq.torch.fallbacks.total()


@on_each_device
@pytest.mark.parametrize("name", FORWARD + BACKWARD)
def test_gradients(device, name, scatters):
    op = OPS[name]
    for sample in op.sample_inputs(device, torch.float64, requires_grad=True):
        inputs = [sample.input, *sample.args]
        function = functools.partial(op.op, **sample.kwargs)
        with atomicq.torch.enable():
            ours = function(*inputs)
        leaves = [each for each in inputs if getattr(each, "requires_grad", False)]
        grad = torch.randn_like(ours)
        expected = torch.autograd.grad(function(*inputs), leaves, grad)
        with atomicq.torch.enable():
            torch.testing.assert_close(torch.autograd.grad(ours, leaves, grad), expected)
            # These options of an embedding make its gradient differ from the true one.
            if not {"padding_idx", "scale_grad_by_freq", "sparse", "max_norm"} & {*sample.kwargs}:
                assert torch.autograd.gradcheck(function, inputs, fast_mode=True)
                if op.supports_gradgrad:
                    assert torch.autograd.gradgradcheck(function, inputs, fast_mode=True)
    assert scatters


@on_each_device
@pytest.mark.parametrize("name", [name for name in FORWARD if OPS[name].error_inputs_func])
def test_errors(device, name):
    cases = list(OPS[name].error_inputs(device))
    assert cases
    for case in cases:
        with pytest.raises(case.error_type), atomicq.torch.enable():
            call(OPS[name].op, case.sample_input, case.sample_input.input)


@on_each_device
@pytest.mark.parametrize("name", FORWARD)
def test_opcheck(device, name, scatters):
    overload = getattr(getattr(torch.ops.aten, OPS[name].name), "two" if "." in name else "default")
    for sample in list(OPS[name].sample_inputs(device, torch.float32, requires_grad=True))[:4]:
        with atomicq.torch.enable():
            torch.library.opcheck(overload, (sample.input, *sample.args), sample.kwargs)
    assert scatters
