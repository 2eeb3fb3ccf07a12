"""Lets code that was written for PyTorch on a GPU launch its kernels on sim and interp.

Launchers ask for the current stream, so that always works. On request, the rest of `torch.cuda` is emulated too.
A `cuda` tensor is then a tensor on the host that says it is on the GPU.
"""

import contextlib
import functools
import os
import time
import uuid
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from ._settings import Settings

GPU = torch.device("cuda", 0)
# As many as the simulator has.
MULTIPROCESSORS = 132
MEMORY_BYTES = 80 << 30
# On the storage of a tensor that the program takes to be on the host. Gradients have none, so the GPU is the default.
HOST_MARK = "_tilewright_is_on_host"


def adapt(settings: Settings) -> None:
    if settings.emulate_cuda:
        emulate()
        describe_gpu(int(settings.arch.removeprefix("sm_")))
    elif not torch.cuda.is_available():
        provide_streams()


def nothing(*args: object, **kwargs: object) -> None:
    pass


class Event:
    def __init__(self, *args: object, **kwargs: object) -> None:
        self.seconds = 0.0

    def record(self, stream: object = None) -> None:
        self.seconds = time.perf_counter()

    def elapsed_time(self, end: "Event") -> float:
        return 1e3 * (end.seconds - self.seconds)

    def query(self) -> bool:
        return True

    synchronize = wait = nothing


class Stream(contextlib.nullcontext[None]):
    """Every launch has finished when it returns, so a stream has nothing to do."""

    cuda_stream, device, device_index = 0, GPU, 0

    def __init__(self, *args: object, **kwargs: object) -> None:
        super().__init__()

    def query(self) -> bool:
        return True

    def record_event(self, event: Event | None = None) -> Event:
        event = event or Event()
        event.record()
        return event

    synchronize = wait_event = wait_stream = nothing


def replace(**functions: Callable[..., object]) -> None:
    """Dynamo keeps a rule for each of these functions, so no two names may share one."""
    for name, function in functions.items():
        is_class = isinstance(function, type) and name.istitle()
        setattr(torch.cuda, name, function if is_class else distinct(function))


def distinct(function: Callable[..., object]) -> Callable[..., object]:
    return lambda *args, **kwargs: function(*args, **kwargs)


def provide_streams() -> None:
    def stream(device: object = None) -> Stream:
        return Stream()

    replace(current_stream=stream, default_stream=stream, synchronize=lambda device=None: None)


def describe_gpu(capability: int) -> None:
    properties = SimpleNamespace(
        name=f"Tilewright's simulated sm_{capability}",
        major=capability // 10,
        minor=capability % 10,
        multi_processor_count=MULTIPROCESSORS,
        max_threads_per_multi_processor=2048,
        warp_size=32,
        total_memory=MEMORY_BYTES,
        L2_cache_size=50 << 20,
        uuid=uuid.UUID(int=0),
    )
    replace(
        get_device_properties=lambda device=None: properties,
        get_device_name=lambda device=None: properties.name,
        get_device_capability=lambda device=None: (properties.major, properties.minor),
    )


@functools.cache
def emulate() -> None:
    # Inductor would compile for the GPU that is not there.
    os.environ.setdefault("TORCHDYNAMO_DISABLE", "1")
    provide_streams()
    replace(Stream=Stream, Event=Event, stream=Stream, device=Stream, device_of=Stream)
    replace(is_available=lambda: True, is_initialized=lambda: True, device_count=lambda: 1, current_device=lambda: 0)
    replace(is_bf16_supported=lambda *_, **__: True, is_current_stream_capturing=lambda: False)
    replace(memory_allocated=lambda device=None: 0, max_memory_allocated=lambda device=None: 0)
    replace(mem_get_info=lambda device=None: (MEMORY_BYTES, MEMORY_BYTES))
    replace(get_rng_state=lambda device=None: torch.get_rng_state(), set_rng_state=nothing)
    replace(manual_seed=torch.default_generator.manual_seed, manual_seed_all=torch.default_generator.manual_seed)
    replace(**dict.fromkeys(["init", "set_device", "set_stream", "empty_cache", "reset_peak_memory_stats"], nothing))

    for name in ("set_autocast_enabled", "set_autocast_dtype"):
        setattr(torch, name, also_for_the_host(getattr(torch, name)))

    mode = CudaOnHost()
    vars(torch).update(Generator=Generator, set_default_device=mode.set_default_device)
    mode.__enter__()
    # A mode is off while it handles `backward`, and the program's own backward functions run inside that.
    node = torch.autograd.function.BackwardCFunction
    node.apply = under(mode, node.apply)
    adopt_custom_ops(mode)


def also_for_the_host(set_autocast: Callable[..., None]) -> Callable[..., None]:
    def wrapped(*args: object) -> None:
        set_autocast(*args)
        if args[0] == "cuda":
            set_autocast("cpu", *args[1:])

    return wrapped


def adopt_custom_ops(mode: TorchFunctionMode) -> None:
    """The mode is off inside a custom op too. The dispatcher sees host tensors, so a CUDA kernel replaces the CPU's."""
    register, replaced = torch.library.Library.impl, set()

    def impl(library: Any, op_name: object, fn: Any, dispatch_key: str = "", **options: object) -> None:
        key, op = dispatch_key or library.dispatch_key, (library.ns, op_name)
        is_pytorchs_own = library.ns in ("aten", "prims") or library.ns.startswith("_")
        if is_pytorchs_own or key not in ("CPU", "CUDA", "CompositeExplicitAutograd"):
            register(library, op_name, fn, dispatch_key, **options)
        elif key == "CUDA":
            replaced.add(op)
            register(library, op_name, under(mode, fn), "CPU", **options | {"allow_override": True})
        elif key != "CPU" or op not in replaced:
            register(library, op_name, under(mode, fn), key, **options)

    torch.library.Library.impl = impl


def under(mode: TorchFunctionMode, function: Callable[..., object]) -> Callable[..., object]:
    @functools.wraps(function)
    def wrapped(*args: object, **kwargs: object) -> object:
        is_on = mode in torch.overrides._get_current_function_mode_stack()
        with contextlib.nullcontext() if is_on else mode:
            return function(*args, **kwargs)

    return wrapped


class AnyGenerator(type(torch.Generator)):  # type: ignore[misc]
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, torch._C.Generator)


class Generator(torch._C.Generator, metaclass=AnyGenerator):
    def __new__(cls, device: object = "cpu") -> Any:
        return torch._C.Generator()


def is_on_host(tensor: torch.Tensor) -> bool:
    return torch._C._has_storage(tensor) and getattr(tensor.untyped_storage(), HOST_MARK, False)


def device_type(device: object) -> str | None:
    if isinstance(device, bool) or not isinstance(device, str | int | torch.device):
        return None
    return "cuda" if isinstance(device, int) else torch.device(device).type


class CudaOnHost(TorchFunctionMode):
    """Runs every function on the host, and keeps track of where the program believes its results to be."""

    default_device: object = None

    def set_default_device(self, device: object) -> None:
        self.default_device = device

    def __torch_function__(self, function: Any, types: object, args: Any = (), kwargs: Any = None) -> object:
        kwargs = dict(kwargs or {})
        if function in (torch.device, torch._C._nn._parse_to):
            return function(*args, **kwargs)
        if function in ANSWERS and args[0].device.type == "cpu" and not is_on_host(args[0]):
            return ANSWERS[function]
        if function is torch.Tensor.pin_memory:
            return args[0]
        kwargs.pop("pin_memory", None)
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        source = "cpu" if all(map(is_on_host, tensors)) else "cuda"

        if function in (torch.Tensor.cuda, torch.Tensor.cpu):
            function, args, kwargs = torch.Tensor.to, (args[0], function.__name__), {}
        target = device_type(kwargs.get("device")) or (None if tensors else device_type(self.default_device))
        if function is torch.Tensor.to:
            source = "cpu" if is_on_host(args[0]) else "cuda"
            if args[1:] and isinstance(args[1], torch.Tensor):
                target = "cpu" if is_on_host(args[1]) else "cuda"
            elif args[1:] and (target := device_type(args[1]) or target) == "cuda" and device_type(args[1]):
                args = (args[0], "cpu", *args[2:])
            if target not in (None, source):
                kwargs["copy"] = True
        if device_type(kwargs.get("device")) == "cuda":
            kwargs["device"] = "cpu"

        result = function(*args, **kwargs)
        if (target or source) == "cpu":
            for made in tree_leaves(result):
                if isinstance(made, torch.Tensor) and torch._C._has_storage(made):
                    setattr(made.untyped_storage(), HOST_MARK, True)
        return result


# What a tensor on the GPU says of itself.
ANSWERS = {
    torch.Tensor.device.__get__: GPU,
    torch.Tensor.is_cuda.__get__: True,
    torch.Tensor.is_cpu.__get__: False,
    torch.Tensor.get_device: 0,
}
