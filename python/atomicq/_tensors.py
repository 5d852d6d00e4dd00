# SPDX-License-Identifier: MIT
"""What PyTorch's tensors need: its stream, its allocator, and autograd's bookkeeping."""

from typing import Any

from . import _native

# These wait for bind(), so that PyTorch is imported only by a program that uses it.
torch: Any = None
plain_type: Any = None
to_dlpack: Any = None


def bind() -> None:
    global torch, plain_type, to_dlpack
    import torch
    from torch.utils.dlpack import to_dlpack

    # An older PyTorch lacks this, and its tensors always take the general way.
    exchange = getattr(torch.Tensor, "__dlpack_c_exchange_api__", None)
    if exchange and plain_type is None:
        _native.bind_torch(
            torch.Tensor,
            exchange,
            allocate,
            torch._C._increment_version,
            torch._C._is_tracing,
            torch._C._len_torch_dispatch_stack,
            torch.autograd.forward_ad,
        )
    plain_type = torch.Tensor


def is_tensor(array: object) -> bool:
    return plain_type is not None and isinstance(array, plain_type)


def stream_of(tensor: Any) -> int:
    # The documented call builds a Stream object, which takes about as long as a launch.
    return torch._C._cuda_getCurrentRawStream(tensor.get_device()) if tensor.is_cuda else 0


def allocate(size: int, gpu: int) -> tuple[object, int]:
    """Unlike torch.empty(), this is not filled in deterministic mode."""
    storage = torch.UntypedStorage(size, device=gpu if gpu >= 0 else "cpu")
    return storage, storage.data_ptr()


def refuse_if_traced() -> None:
    if torch._C._is_tracing() or (
        torch._C._len_torch_dispatch_stack()
        and torch.fx.experimental.proxy_tensor.get_innermost_proxy_mode()
    ):
        raise ValueError("a trace cannot record atomicq.scatter(); use atomicq.torch.aggregate()")


def refuse_gradients(tensor: Any, name: str) -> None:
    if (tensor.requires_grad and torch.is_grad_enabled()) or (
        torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None
    ):
        raise ValueError(
            f"{name} needs a gradient, and atomicq.scatter() records no gradients; "
            "use detach(), no_grad() or atomicq.torch"
        )


def is_wrapper(tensor: Any) -> bool:
    """Such a subclass keeps its values elsewhere, and only it knows how to change them."""
    return type(tensor).__torch_dispatch__ is not plain_type.__torch_dispatch__


def mark_written(target: Any, old: Any, op: str) -> None:
    """Autograd can then tell that a value that it saved has changed."""
    if is_tensor(target) and op.lower() != "load":
        torch.autograd.graph.increment_version(target)
    if old is not None and is_tensor(old):
        torch.autograd.graph.increment_version(old)


def export(tensor: Any) -> object:
    # Such a view, as of a storage that was freed, is exported as its offset from address 0.
    offset = tensor.storage_offset()
    if offset and tensor.data_ptr() <= offset * tensor.element_size() and tensor.numel():
        raise BufferError("it has no memory")
    return to_dlpack(tensor)
