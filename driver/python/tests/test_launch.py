"""`ct.launch` on arrays on the host."""

import ctypes
import dataclasses
import linecache
import traceback
from types import SimpleNamespace
from typing import Any

import cuda.tile as ct
import ml_dtypes
import numpy as np
import pytest
from cuda.tile import launch as imported_early
from numpy.testing import assert_array_equal

import tilewright
from tilewright import _arrays, _cutile

pytestmark = pytest.mark.usefixtures("device")


@ct.kernel
def double(x: ct.Array, out: ct.Array) -> None:
    index = (ct.bid(0), 0)
    ct.store(out, index, (ct.load(x, index, (4, 16)).astype(ct.float32) * 2).astype(out.dtype))


@ct.kernel
def poke(out: ct.Array, where: int) -> None:
    ct.scatter(out, where, 7, check_bounds=False)


def numbers(*shape: int, dtype: Any = np.float32) -> np.ndarray:
    return (np.arange(np.prod(shape)) % 5).reshape(shape).astype(dtype)


def check_fault(kernel: ct.kernel, args: tuple[object, ...], message: str, line: str) -> None:
    with pytest.raises(tilewright.KernelFault, match=message) as caught:
        ct.launch(0, (1,), kernel, args)
    assert line in linecache.getline(caught.value.filename or "", caught.value.lineno or 0)
    assert line in (traceback.extract_tb(caught.tb)[-1].line or "")


VIEWS = {
    "whole": lambda a: a[:, :16],
    "unaligned": lambda a: a[1:, 3:14],
    "stepped": lambda a: a[::2, 1::3],
    "transposed": lambda a: a[:, :7].T,
    "one reversed row": lambda a: a[3:2:-1, :16],
    "empty": lambda a: a[:0],
}


@pytest.mark.parametrize("view", VIEWS)
def test_a_view_changes_and_nothing_around_it(view: str) -> None:
    x, out, wanted = numbers(8, 32), np.full((8, 32), -1, np.float32), np.full((8, 32), -1, np.float32)
    imported_early(None, (2,), double, (VIEWS[view](x), VIEWS[view](out)))
    VIEWS[view](wanted)[...] = 2 * VIEWS[view](x)
    assert_array_equal(out, wanted)


def test_aliases_share_memory() -> None:
    x = numbers(4, 32)
    ct.launch(0, (1,), double, (x[:, :16], x[:, 16:]))
    assert_array_equal(x, np.hstack([numbers(4, 32)[:, :16], 2 * numbers(4, 32)[:, :16]]))

    @ct.kernel
    def count(one: ct.Array, other: ct.Array) -> None:
        ct.atomic_add(one, 1, 1)
        ct.atomic_add(other, 0, 10)

    counters = np.zeros(3, np.int32)
    ct.launch(0, (3,), count, (counters[:2], counters[1:]))
    assert_array_equal(counters, [0, 33, 0])


def test_read_only_arrays_can_be_read_and_not_written() -> None:
    x, out = np.broadcast_to(numbers(16), (4, 16)), np.zeros((4, 16), np.float32)
    ct.launch(0, (1,), double, (x, out))
    assert_array_equal(out, 2 * x)
    out.flags.writeable = False
    check_fault(double, (x + 1, out), "wrote to `out`, which is read-only", "@ct.kernel")
    assert_array_equal(out, 2 * x)


class Exported:
    """An array that offers DLPack alone. NumPy exports no narrow floats, so their type code is put in afterwards."""

    def __init__(self, array: np.ndarray, code: int) -> None:
        self.array, self.code = array.view(f"u{array.itemsize}"), code

    def __dlpack__(self) -> object:
        capsule = self.array.__dlpack__()
        ctypes.c_uint8.from_address(_arrays.capsule_pointer(capsule, b"dltensor") + 20).value = self.code
        return capsule


@pytest.mark.parametrize(
    "dtype, code",
    [(np.float16, 2), (ml_dtypes.bfloat16, 4), (ml_dtypes.float8_e4m3fn, 10), (ml_dtypes.float8_e5m2, 12)],
)
def test_narrow_floats_from_numpy_and_dlpack(dtype: Any, code: int) -> None:
    for wrap in (lambda array: array, lambda array: Exported(array, code)):
        x, out = numbers(4, 20, dtype=dtype)[:, 2:18], np.zeros((4, 16), dtype)
        ct.launch(0, (1,), double, (wrap(x), wrap(out)))
        assert_array_equal(out.astype(np.float32), 2 * x.astype(np.float32))


def test_other_protocols_keep_their_read_only_flag() -> None:
    x, out = numbers(4, 16), np.zeros((4, 16), np.float32)
    for protocol in ("__dlpack__", "__array_interface__"):
        out.flags.writeable = True
        out[:] = 0
        ct.launch(0, (1,), double, (x, SimpleNamespace(**{protocol: getattr(out, protocol)})))
        assert_array_equal(out, 2 * x)
        out.flags.writeable = False
        check_fault(double, (x + 1, SimpleNamespace(**{protocol: getattr(out, protocol)})), "read-only", "@ct.kernel")


def test_scalars_constants_and_tuples() -> None:
    @ct.kernel
    def record(out: ct.Array, flag: bool, pair: tuple[int, float], wide: ct.ScalarInt64, K: ct.Constant[float]) -> None:
        for index, value in ct.static_iter(enumerate((flag, pair[0], pair[1], wide, K))):
            ct.scatter(out, index, ct.astype(value, ct.float64))

    out = np.zeros(5)
    ct.launch(0, (), record, (out, True, (-(2**31), 0.1), -(2**40), 1.5))
    assert_array_equal(out, [1, -(2**31), np.float32(0.1), -(2**40), 1.5])
    ct.launch(0, (), record, (out, False, (5, 1e300), 1, 2.5))
    assert_array_equal(out, [0, 5, np.inf, 1, 2.5])


@pytest.mark.skipif(_cutile.CONVENTION.version < 3, reason="this cuTile takes no dataclasses")
def test_dataclasses_and_dtype_constants() -> None:
    @dataclasses.dataclass(frozen=True)
    class Job:
        out: np.ndarray
        value: float

    @ct.kernel
    def fill(job: Any, DTYPE: ct.Constant) -> None:
        ct.store(job.out, (), ct.astype(ct.astype(job.value, DTYPE), ct.float32))

    out = np.zeros((), np.float32)
    ct.launch(0, (1,), fill, (Job(out, 0.1), np.float16))
    assert out == np.float16(0.1).astype(np.float32)


def test_lists_of_arrays() -> None:
    @ct.kernel
    def double_each(inputs: list[ct.Array], outputs: list[ct.Array]) -> None:
        for n in range(len(inputs)):
            ct.store(outputs[n], (0,), 2 * ct.load(inputs[n], (0,), (16,)))

    inputs, out = [numbers(16), numbers(30)[1::2], numbers(0), numbers(3)], np.zeros(40, np.float32)
    ct.launch(0, (1,), double_each, (inputs, [out[:16], out[16:31], out[:0], out[31:34]]))
    assert_array_equal(out, 2 * np.concatenate([*inputs, np.zeros(6)]))


def test_printing_and_assertions(capsys: pytest.CaptureFixture[str]) -> None:
    @ct.kernel
    def limited(n: int) -> None:
        ct.printf("n is %d\n", n)
        ct.assert_(n < 3, "n is too large")

    ct.launch(0, (2,), limited, (2,))
    assert capsys.readouterr().out == "n is 2\nn is 2\n"
    check_fault(limited, (3,), "n is too large", "ct.assert_(n < 3")
    assert capsys.readouterr().out.startswith("n is 3\n")


def test_a_stray_store_is_located_and_changes_nothing() -> None:
    whole = np.zeros(8, np.int32)
    check_fault(poke, (whole[:4], 4), "16 of `out`", "ct.scatter(out, where")
    check_fault(poke, (whole[1:], -1), "before the start of `out`", "@ct.kernel")
    assert_array_equal(whole, 0)


@pytest.mark.parametrize("step", [0, -8])
def test_a_step_that_is_not_positive_at_run_time_is_a_fault(step: int) -> None:
    @ct.kernel
    def strided_sum(x: ct.Array, out: ct.Array, step: int) -> None:
        total = ct.zeros((1,), ct.int32)
        for i in range(88, -1, step):
            total += ct.load(x, (i,), (1,))
        ct.store(out, (0,), total)

    check_fault(strided_sum, (np.arange(96, dtype=np.int32), np.zeros(1, np.int32), step), "step", "for i in range")


def test_the_simulator_finds_a_race_between_aliases() -> None:
    """cuTile compiles on the promise that two parameters never share memory, so nothing orders these accesses."""

    @ct.kernel
    def fill_then_copy(filled: ct.Array, x: ct.Array, out: ct.Array) -> None:
        ct.store(filled, (0,), ct.ones(1024, ct.int32))
        ct.store(out, (0,), ct.load(x, (0,), (1024,)))

    tilewright.enable("sim")
    x, out = np.zeros(1024 + 128, np.int32), np.zeros(1024, np.int32)
    with pytest.raises(tilewright.KernelFault, match="(?s)data race.*of `filled` and `x`"):
        ct.launch(0, (1,), fill_then_copy, (x[:1024], x[128:], out))


def test_a_compiler_error_is_located() -> None:
    @ct.kernel
    def größe() -> None:
        pass

    with pytest.raises(tilewright.Error, match="is not a PTX name") as caught:
        ct.launch(0, (1,), größe, ())
    assert caught.value.filename == __file__


X = np.zeros(8, np.int32)
ON_GPU = SimpleNamespace(__cuda_array_interface__=X.__array_interface__)


@pytest.mark.parametrize(
    "grid, args, error, message",
    [
        ((1,), (X[::-1], 0), ValueError, "`out` has a negative stride"),
        ((1,), (X.astype(">i4"), 0), TypeError, "big-endian"),
        ((1,), (X.view(np.uint8)[1:5].view(np.int32), 0), ValueError, "does not start on a multiple"),
        ((1,), (np.zeros(4, "i4,i1")["f0"], 0), ValueError, "not a whole number of elements"),
        ((1,), (X.astype(complex), 0), TypeError, "dtype complex128"),
        ((1,), (np.lib.stride_tricks.as_strided(X, (32,), (1 << 31,)), 0), ValueError, "up to 32 GiB"),
        ((1,), (ON_GPU, 0), ValueError, "`out` is on a GPU"),
        ((1,), (X, np.int32(0)), TypeError, r"`where` must be .* pass `.item\(\)`"),
        ((1,), (X, 2**31), OverflowError, "ct.ScalarInt64"),
        ((1,), ([], 0), TypeError, "at least one"),
        ((1,), (X,), TypeError, "takes 2 arguments, but 1"),
        ((1,), [X, 0], TypeError, "must be a tuple"),
        (1, (X, 0), TypeError, "grid must be a tuple"),
        ((0,), (X, 0), ValueError, "from 1 to"),
        ((1, 65536), (X, 0), ValueError, "from 1 to 65535"),
        ((1, 1, 1, 1), (X, 0), ValueError, "at most 3"),
    ],
)
def test_refusals(grid: object, args: object, error: type[Exception], message: str) -> None:
    with pytest.raises(error, match=message):
        ct.launch(0, grid, poke, args)
