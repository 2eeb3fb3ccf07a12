"""Where an array's elements are, whichever library it comes from."""

import ctypes
import math
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any

import numpy as np

# DLPack's type code, bits and lanes, for each dtype that cuTile takes in arrays.
DTYPES = {
    **{(0, bits, 1): f"int{bits}" for bits in (8, 16, 32, 64)},
    **{(1, bits, 1): f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{(2, bits, 1): f"float{bits}" for bits in (16, 32, 64)},
    (4, 16, 1): "bfloat16",
    (6, 8, 1): "bool_",
    (10, 8, 1): "float8_e4m3fn",
    (12, 8, 1): "float8_e5m2",
    (14, 8, 1): "float8_e8m0fnu",
}
# DLPack's device types: plain and pinned memory.
HOST_DEVICES = (1, 3)
READ_ONLY_FLAG = 1


@dataclass(frozen=True, eq=False)
class Array:
    name: str
    dtype: str
    itemsize: int
    address: int
    shape: tuple[int, ...]
    # In elements.
    strides: tuple[int, ...]
    is_writable: bool
    is_on_host: bool
    # Keeps the memory alive.
    owner: object

    @property
    def end(self) -> int:
        """The address after the last element."""
        last = sum((size - 1) * stride for size, stride in zip(self.shape, self.strides, strict=True))
        return self.address + (0 if 0 in self.shape else (last + 1) * self.itemsize)

    @property
    def held_bytes(self) -> int:
        return min(self.end - self.address, math.prod(self.shape) * self.itemsize)


def describe(name: str, value: Any) -> Array | None:
    """None if `value` is no array."""
    if isinstance(value, np.generic | type):
        return None
    if isinstance(value, np.ndarray):
        array = from_numpy(name, value)
    elif hasattr(value, "__dlpack__"):
        array = from_dlpack(name, value)
    elif hasattr(value, "__array_interface__"):
        array = from_numpy(name, np.asarray(value))
    elif hasattr(value, "__cuda_array_interface__"):
        layout = np.asarray(SimpleNamespace(__array_interface__=value.__cuda_array_interface__))
        array = replace(from_numpy(name, layout), is_on_host=False, owner=value)
    else:
        return None
    return checked(array)


def checked(array: Array) -> Array:
    if array.dtype not in DTYPES.values():
        raise TypeError(f"`{array.name}` has dtype {array.dtype}, which cuTile does not support")
    if array.address % array.itemsize:
        raise ValueError(f"`{array.name}` does not start on a multiple of its element's size: pass a copy")
    axes = zip(array.shape, array.strides, strict=True)
    if 0 not in array.shape and any(stride < 0 and size > 1 for size, stride in axes):
        raise ValueError(f"`{array.name}` has a negative stride, which cuTile does not support: pass a copy")
    return replace(array, strides=tuple(map(abs, array.strides)))


def from_numpy(name: str, value: np.ndarray) -> Array:
    size = value.itemsize or 1
    if not value.dtype.isnative:
        raise TypeError(f"`{name}` is big-endian: pass `{name}.astype({name}.dtype.newbyteorder())`")
    if any(stride % size for stride in value.strides):
        raise ValueError(f"`{name}` has a stride that is not a whole number of elements: pass a copy")
    dtype = "bool_" if value.dtype == bool else value.dtype.name
    strides = tuple(stride // size for stride in value.strides)
    address, is_read_only = value.__array_interface__["data"]
    return Array(name, dtype, size, address, value.shape, strides, not is_read_only, True, value)


class Tensor(ctypes.Structure):
    """DLTensor. NumPy's own reader of it refuses bfloat16 and the 8-bit floats."""

    _fields_ = [
        ("data", ctypes.c_size_t),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    ]


class VersionedTensor(ctypes.Structure):
    _fields_ = [
        ("version", ctypes.c_uint32 * 2),
        ("context", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", Tensor),
    ]


capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def from_dlpack(name: str, value: Any) -> Array:
    """The capsule is left unconsumed, so that it releases the tensor when the `Array` goes."""
    # PyTorch exports no tensor that records gradients, and a real launch takes them.
    value = value.detach() if getattr(value, "requires_grad", False) else value
    try:
        capsule = value.__dlpack__(max_version=(1, 0))
    except TypeError:
        capsule = value.__dlpack__()
    kind = capsule_name(capsule)
    if kind == b"dltensor":
        tensor, is_writable = Tensor.from_address(capsule_pointer(capsule, kind)), True
    else:
        managed = VersionedTensor.from_address(capsule_pointer(capsule, b"dltensor_versioned"))
        tensor, is_writable = managed.tensor, not managed.flags & READ_ONLY_FLAG
    shape = tuple(tensor.shape[: tensor.ndim])
    row_major = (math.prod(shape[axis + 1 :]) for axis in range(tensor.ndim))
    strides = tuple(tensor.strides[: tensor.ndim] if tensor.strides else row_major)
    dtype = DTYPES.get((tensor.code, tensor.bits, tensor.lanes)) or str(getattr(value, "dtype", "unknown"))
    address, size = tensor.data + tensor.byte_offset, -(-tensor.bits * tensor.lanes // 8)
    return Array(name, dtype, size, address, shape, strides, is_writable, tensor.device_type in HOST_DEVICES, capsule)
