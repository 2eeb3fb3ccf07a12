"""cuTile Python, once its version is known to be supported. Every use of its private parts is here."""

import functools
import io
import os
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from types import FunctionType
from typing import Any

import cuda.tile as ct

from . import _tools
from ._errors import Error

# The minor releases that have been tested. pyproject.toml has the same range.
SUPPORTED = ("1.6", "1.7", "1.8", "1.9")

if ".".join(ct.__version__.split(".")[:2]) not in SUPPORTED:
    raise Error(
        f"cuda-tile {ct.__version__} is not supported: this Tilewright works with {SUPPORTED[0]} to {SUPPORTED[-1]}. "
        "Run `pip install 'cuda-tile>=1.6,<1.10'`"
    )

from cuda.tile import _cext, _compile, compilation  # noqa: E402

# Version 3 adds dataclasses, and constants that are not numbers.
CONVENTION = getattr(_cext.CallingConvention, "cutile_python_v3", _cext.CallingConvention.cutile_python_v2)()
launch_on_gpu = _cext.launch
gpu_arch = _compile.get_sm_arch


def function(kernel: object) -> FunctionType:
    if not isinstance(kernel, ct.kernel):
        raise TypeError(f"expected a function under @ct.kernel, not {type(kernel).__name__}")
    return kernel._annotated_function.pyfunc


def parameters(kernel: Any) -> list[tuple[str, Any]]:
    """Each parameter's name, and the tree of its annotations."""
    annotated = kernel._annotated_function
    return list(zip(annotated.pysig.parameters, annotated.parameter_annotations, strict=True))


def native_dtype(value: object) -> object | None:
    """cuTile's counterpart of a dtype of NumPy's or PyTorch's."""
    return _cext.foreign_dtype_object_to_native(value)


def bytecode(kernel: object, constraints: Sequence[object], arch: str) -> tuple[str, bytes]:
    """The entry's name, and the program in the newest version that this cuTile writes, as for a real launch."""
    signature = compilation.KernelSignature(constraints, CONVENTION).with_mangled_symbol(function(kernel).__name__)
    return signature.symbol, bytecode_for(kernel, signature, arch)


def bytecode_for(kernel: object, signature: Any, arch: str | None) -> bytes:
    """Without an architecture, it has the hints for all of them."""
    version, file = _compile._SUPPORTED_VERSIONS[-1].as_string(), io.BytesIO()
    compilation.export_kernel(
        kernel, [signature], file, gpu_code=arch, output_format="tileir_bytecode", bytecode_version=version
    )
    return file.getvalue()


@functools.cache
def other_compiler() -> str | None:
    """The compiler that cuTile got machine code from before `take_over_compiler`, if any. Ask first before that."""
    if not _compile._get_compiler_version_string.cache_info().currsize:
        return None
    is_ours = "(Tilewright)" in (_compile._get_compiler_version_string() or "")
    return None if is_ours else _compile._find_compiler_bin().path


@functools.cache
def take_over_compiler() -> None:
    """Makes ours cuTile's `tileiras`. Its disk cache has the compiler's `--version` in every key."""
    folder = Path(tempfile.mkdtemp(prefix="tilewright", dir=_cext.default_tile_context.config.temp_dir)).absolute()
    _tools.link_as_nvidia(folder)
    os.environ.update(_tools.toolkit_variables())
    # Libraries such as FlashInfer look for the compiler themselves, to decide whether they can use cuTile.
    os.environ["PATH"] = os.pathsep.join([str(folder), os.environ.get("PATH", os.defpath)])
    paths = os.environ.get("PATH", ""), os.environ.get("LD_LIBRARY_PATH", "")
    compiler = _compile._CompilerBinary(str(folder / "tileiras"), *paths, pass_cuda_home_var=True)
    _compile._find_compiler_bin = lambda: compiler
    for name in ("_get_compiler_version_string", "_get_max_supported_bytecode_version", "_find_tileirdisasm_bin"):
        if remembered := getattr(_compile, name, None):
            remembered.cache_clear()


def compiler_in_use() -> str:
    """Raises `FileNotFoundError` if cuTile has none."""
    return _compile._find_compiler_bin().path


def take_over_tuner(benchmark: Callable[..., float | None]) -> None:
    """Lets `benchmark` give the microseconds of a launch to `ct.tune`. Where it gives None, the GPU is timed."""
    from cuda.tile.tune import _tune

    def replacement(timer: Callable[..., object]) -> Callable[..., object]:
        return lambda *args: benchmark(*args[1:4]) or timer(*args)

    for name in ("_benchmark", "benchmark_with_timeout"):
        if timer := getattr(_tune, name, None):
            setattr(_tune, name, replacement(timer))
