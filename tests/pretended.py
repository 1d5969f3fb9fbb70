"""A pretended GPU. Its tensors are CPU tensors whose storage carries a mark."""

from contextlib import contextmanager

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

CPU = torch.device("cpu")
#: By the list in `torch.use_deterministic_algorithms`, of torch 2.5 and later.
NOT_DETERMINISTIC = {
    *("_adaptive_avg_pool2d_backward", "_adaptive_avg_pool3d_backward", "avg_pool3d_backward"),
    *("adaptive_max_pool2d_backward", "grid_sampler_2d_backward", "histc", "kthvalue", "put_"),
    *("reflection_pad1d_backward", "reflection_pad2d_backward", "reflection_pad3d_backward"),
    *("upsample_linear1d_backward", "upsample_bicubic2d_backward"),
}
#: With no kernel for MPS in the native_functions.yaml of torch 2.5.
NOT_ON_MPS = {
    *("_adaptive_avg_pool3d", "avg_pool3d", "max_pool3d_with_indices", "isneginf", "kthvalue", "mode"),
    *("linalg_cholesky_ex", "linalg_qr", "_linalg_eigh", "_linalg_svd", "_pdist_forward", "unique_dim"),
    *("special_entr", "special_ndtri", "unfold_backward", "scatter_reduce", "index_copy", "take"),
}
#: These take indices from the CPU too.
INDEXING = {"index", "index_put", "index_put_", "_index_put_impl_"}


def is_on_device(tensor):
    return getattr(tensor.untyped_storage(), "pretended", False)


def _put_on_device(tensor, device):
    if device.type == "mps" and tensor.dtype == torch.float64:
        raise TypeError("MPS has no float64.")
    tensor.untyped_storage().pretended = True


def _check_cast(old, new, device):
    if device.type == "mps" and torch.float64 in (old, new):
        raise TypeError("A copy to or from MPS cannot cast to or from float64.")


def _tensors(values):
    for value in values:
        if isinstance(value, torch.Tensor):
            yield value
        elif isinstance(value, list | tuple):
            yield from _tensors(value)


def _is_refused(name, args, kwargs, device):
    """A pretended MPS also refuses what a deterministic CUDA does, so that one run stands for both."""
    if device.type == "mps":
        sizes = zip(args[0].shape[-2:], args[1], strict=True) if name == "_adaptive_avg_pool2d" else ()
        if name in NOT_ON_MPS or any(old % new for old, new in sizes):
            return True
    if name == "cumsum":  # which only torch 2.5 refuses, and which zuko needs for its nine knots
        return kwargs.get("dtype", args[0].dtype).is_floating_point and args[0].shape[args[1]] != 9
    if name == "nll_loss2d_forward":
        return args[3] != 0  # with a reduction
    is_weighted_or_along_an_axis = name in ("bincount", "median") and len(args) > 1 and args[1] is not None
    return is_weighted_or_along_an_axis or name in NOT_DETERMINISTIC


class _Kernels(TorchDispatchMode):
    """Sees every kernel, of the backward pass too."""

    def __init__(self, device):
        super().__init__()
        self.device, self.is_moving = device, False

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        name, kwargs = func.overloadpacket.__name__, kwargs or {}
        inputs = list(_tensors([*args, *kwargs.values()]))
        if self.is_moving or not any(map(is_on_device, inputs)):
            return func(*args, **kwargs)
        if _is_refused(name, args, kwargs, self.device):
            raise RuntimeError(f"{name} is refused on {self.device}.")
        if torch._C._current_graph_task_id() >= 0:  # autograd puts gradients where they belong by itself
            return func(*args, **kwargs)
        if name == "copy_":
            _check_cast(args[1].dtype, args[0].dtype, self.device)
            return func(*args, **kwargs)
        if name in INDEXING and is_on_device(args[0]):
            inputs = list(_tensors(args[2:]))
        if any(tensor.ndim and not is_on_device(tensor) for tensor in inputs):
            raise RuntimeError(f"{name} got tensors on two devices.")
        if name == "div" and self.device.type == "cuda" and isinstance(args[1], int | float) and not kwargs:
            result = args[0] * (1 / args[1])  # as CUDA divides by a number
        else:
            result = func(*args, **kwargs)
        for tensor in _tensors([result]):
            _put_on_device(tensor, self.device)
        return result


class _Placement(TorchFunctionMode):
    """Answers where a tensor is, and moves it."""

    def __init__(self, kernels):
        super().__init__()
        self.kernels, self.device = kernels, kernels.device

    def __torch_function__(self, func, types, args=(), kwargs=None):
        name, kwargs = func.__name__, kwargs or {}
        if name == "__get__" and func.__self__.__name__ in ("device", "is_cpu", "is_cuda"):
            device = self._device_of(args[0])
            answers = {"device": device, "is_cpu": device == CPU, "is_cuda": device.type == "cuda"}
            return answers[func.__self__.__name__]
        if name == "__get__" and func.__self__.__name__ == "grad" and is_on_device(args[0]):
            for gradient in _tensors([func(*args)]):
                _put_on_device(gradient, self.device)
        if name == "cpu":
            return self._moved(args[0], CPU, args[0].dtype)
        if name == "one_hot" and is_on_device(args[0]):  # it makes its zeros out of this mode's sight
            return self._moved(
                func(self._moved(args[0], CPU, torch.long), *args[1:]), self.device, torch.long
            )
        if name == "to" and "memory_format" not in kwargs:
            device, dtype, *_ = torch._C._nn._parse_to(*args[1:], **kwargs)
            device = self._device_of(args[1]) if args[1:] and torch.is_tensor(args[1]) else device
            return self._moved(args[0], device or self._device_of(args[0]), dtype or args[0].dtype)
        if name in ("numpy", "__array__") and is_on_device(args[0]):
            if not kwargs.get("force"):
                raise TypeError(f"A tensor on {self.device} cannot be converted to NumPy.")
            return self._moved(args[0], CPU, args[0].dtype).numpy(force=True)
        device = kwargs.get("device") or (self._device_of(args[0]) if name == "new_tensor" else None)
        if device is not None and torch.device(device).type == self.device.type:
            if "generator" in kwargs:
                raise RuntimeError(f"A generator of the CPU cannot draw on {self.device}.")
            made = func(*args, **kwargs | {"device": CPU})
            return self._moved(made, self.device, made.dtype)
        return func(*args, **kwargs)

    def _device_of(self, tensor):
        return self.device if is_on_device(tensor) else CPU

    def _moved(self, tensor, device, dtype):
        if device.type == self._device_of(tensor).type:
            return tensor.to(dtype)
        _check_cast(tensor.dtype, dtype, self.device)
        self.kernels.is_moving = True
        copy = tensor.to(dtype, copy=True)
        self.kernels.is_moving = False
        if device != CPU:
            _put_on_device(copy, self.device)
        return copy


@contextmanager
def pretending(device):
    with _Kernels(device) as kernels, _Placement(kernels):
        yield
