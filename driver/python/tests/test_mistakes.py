"""An author's mistakes are named at their lines, and right kernels raise no alarm."""

import inspect
import linecache
import warnings

import cuda.tile as ct
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tilewright

pytestmark = [pytest.mark.usefixtures("device"), pytest.mark.filterwarnings("error::tilewright.KernelWarning")]
RELAXED = ct.MemoryOrder.RELAXED


def found(kernel, grid, *args):
    """Each warning's message, after the text of its line."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        ct.launch(0, (grid,), kernel, args)
    return [f"{linecache.getline(each.filename, each.lineno).strip()}\n{each.message}" for each in caught]


def line_of(function, text):
    lines, first = inspect.getsourcelines(getattr(function, "_pyfunc", function))
    return first + next(number for number, line in enumerate(lines) if text in line)


def floats(count, value=1):
    return np.full(count, value, np.float32)


def integers(count):
    return np.zeros(count, np.int32)


@ct.kernel
def undefined_in_memory(x, out):
    tile = ct.load(x, 0, 16)  # here
    ct.store(out, 0, ct.sum(tile, keepdims=True))


@ct.kernel
def undefined_in_an_address(x, out):
    indices = ct.load(x, 0, 16).astype(ct.int32)  # here
    ct.scatter(out, indices, 1.0)


@ct.kernel
def undefined_in_a_branch(x, out):
    if ct.max(ct.load(x, 0, 16)) > 0:  # here
        ct.scatter(out, 0, 1.0)


@ct.kernel
def undefined_times_zero(x, out):
    tile = ct.load(x, 0, 16)  # here
    ct.store(out, 0, tile * (ct.arange(16, dtype=ct.int32) < 10).astype(ct.float32))


@ct.kernel
def undefined_across_iterations(x, out):
    total = ct.zeros(4, ct.float32)
    for i in range(3):
        total += ct.load(x, i, 4)  # here
    ct.store(out, 0, total)


@pytest.mark.parametrize(
    "kernel",
    [
        undefined_in_memory,
        undefined_in_an_address,
        undefined_in_a_branch,
        undefined_times_zero,
        undefined_across_iterations,
    ],
)
def test_an_undefined_element_is_named_at_its_load(kernel):
    [message] = found(kernel, 1, floats(10), floats(16))
    assert "# here" in message and "undefined" in message
    assert found(kernel, 1, floats(16), floats(16)) == []


@ct.kernel
def masked(x, out):
    tile = ct.where(ct.arange(16, dtype=ct.int32) < x.shape[0], ct.load(x, 0, 16), 0)
    ct.store(out, 0, ct.sum(tile, keepdims=True))


@ct.kernel
def clipped_by_the_store(x, out):
    ct.store(out, 0, ct.exp(ct.load(x, 0, 16)))


@ct.kernel
def rows_stay_apart(x, out):
    rows = ct.load(x, 0, 16).reshape((8, 2))
    ct.store(out.slice(0, 0, 5), 0, ct.sum(rows, 1))


@pytest.mark.parametrize("kernel", [masked, clipped_by_the_store, rows_stay_apart])
def test_an_undefined_element_that_goes_nowhere_is_fine(kernel):
    assert found(kernel, 1, floats(10), floats(10)) == []


@ct.kernel
def lost_update(out):
    ct.store(out, 0, ct.load(out, 0, 1) + 1)  # here


@ct.kernel
def different_values(out):
    ct.scatter(out, 0, ct.bid(0))  # here


@ct.kernel
def reads_its_neighbour(out):
    before = ct.gather(out, ct.bid(0) - 1)
    ct.scatter(out, ct.bid(0), before + 1)  # here


@pytest.mark.parametrize("kernel", [lost_update, different_values, reads_its_neighbour])
def test_a_race_between_blocks_is_named(kernel):
    messages = found(kernel, 4, integers(16))
    assert messages and all("race" in message for message in messages)
    assert any("# here" in message or f":{line_of(kernel, '# here')}" in message for message in messages)
    assert found(kernel, 1, integers(16)) == []


@ct.kernel
def same_value(out):
    ct.scatter(out, 0, 4)


@ct.kernel
def atomic_sum(out):
    ct.atomic_add(out, 0, 1, memory_order=RELAXED)


@pytest.mark.parametrize("kernel", [same_value, atomic_sum])
def test_blocks_may_agree_or_use_atomics(kernel):
    out = integers(1)
    assert found(kernel, 4, out) == [] and out[0] == 4


@ct.kernel
def locked(lock, out, synchronises: ct.Constant[bool]):
    while ct.atomic_cas(lock, 0, 0, 1, memory_order=ct.MemoryOrder.ACQUIRE if synchronises else RELAXED) == 1:
        pass
    ct.store(out, 0, ct.load(out, 0, 4) + 1)
    ct.atomic_xchg(lock, 0, 0, memory_order=ct.MemoryOrder.RELEASE if synchronises else RELAXED)


@ct.kernel
def last_block_sums(counter, parts, synchronises: ct.Constant[bool]):
    ct.scatter(parts, ct.bid(0), 1)
    if ct.atomic_add(counter, 0, 1, memory_order=ct.MemoryOrder.ACQ_REL if synchronises else RELAXED) == 3:
        ct.store(parts, 0, ct.full(4, ct.sum(ct.load(parts, 0, 4)), ct.int32))


@pytest.mark.parametrize("kernel", [locked, last_block_sums])
def test_a_lock_or_flag_needs_acquire_and_release(kernel):
    out = integers(4)
    assert found(kernel, 4, integers(1), out, True) == []
    assert_array_equal(out, 4)
    try:
        messages = found(kernel, 4, integers(1), integers(4), False)
    except tilewright.KernelFault as fault:
        messages = [str(fault)]
    assert "race" in messages[0]


def test_accesses_that_no_token_orders_are_named():
    # cuTile takes parameters for separate arrays, so no token orders these two stores.
    @ct.kernel
    def overwrite(first, second):
        ct.store(first, 0, ct.full(8, 1, ct.int32))
        ct.store(second, 0, ct.full(8, 2, ct.int32))

    x = integers(12)
    try:
        [message] = found(overwrite, 1, x[:8], x[4:])
    except tilewright.KernelFault as fault:
        message = "\n".join([str(fault), *fault.__notes__])
    assert "token" in message
    assert found(overwrite, 1, x[:8], integers(8)) == []


def row_sum(x):
    return ct.sum(ct.load(x, 0, 16), keepdims=True)


@ct.kernel
def calls_a_helper(x, out):
    total = row_sum(x)
    ct.store(out, 0, total)


def test_a_warning_names_the_call_sites():
    [message] = found(calls_a_helper, 1, floats(10), floats(1))
    assert "ct.load(x, 0, 16)" in message and f":{line_of(calls_a_helper, 'row_sum(x)')}" in message


def test_strict_makes_a_fault_and_off_makes_nothing(device):
    out = floats(1, -1)
    tilewright.enable(device, checks="strict")
    with pytest.raises(tilewright.KernelFault, match="undefined") as caught:
        ct.launch(0, (1,), calls_a_helper, (floats(10), out))
    assert [entry.name for entry in caught.traceback[-2:]] == ["calls_a_helper", "row_sum"]
    tilewright.enable(device, checks="off")
    assert found(calls_a_helper, 1, floats(10), out) == [] and out[0] != -1


@ct.kernel
def logarithms(x, out):
    tile = ct.load(x, ct.bid(0), 4)
    shifted = tile - 1
    logarithm = ct.log(shifted)
    ct.store(out, ct.bid(0), logarithm * 2)


def test_a_grid_that_is_too_small_is_found_on_request():
    assert found(logarithms, 3, floats(16, 2), floats(16)) == []
    with tilewright.watch(find=["unwritten"]):
        assert found(logarithms, 4, floats(16, 2), floats(16)) == []
        [message] = found(logarithms, 3, floats(16, 2), floats(16))
    assert "`out`" in message and "12" in message


@pytest.mark.parametrize("value, word", [(0, "NaN"), (1, "infinity")])
def test_the_first_nan_or_infinity_is_found_on_request(value, word):
    assert found(logarithms, 1, floats(4, value), floats(4)) == []
    with tilewright.watch(find=["nan"]):
        [message] = found(logarithms, 1, floats(4, value), floats(4))
    assert "ct.log(shifted)" in message and word in message


def test_capture_gives_a_lines_tiles_in_one_block():
    x = np.arange(2, 18, dtype=np.float32)
    with tilewright.capture(line_of(logarithms, "shifted = "), block=2) as tiles:
        ct.launch(0, (4,), logarithms, (x, floats(16)))
    assert_array_equal(tiles[-1], x[8:12] - 1)


def test_chosen_blocks_run_alone_and_are_counted(device):
    out = floats(16, -1)
    with tilewright.watch(blocks=[1, (3,)]) as launches:
        ct.launch(0, (4,), logarithms, (floats(16, 2), out))
    assert_array_equal(out, np.repeat([-1, 0, -1, 0], 4))
    [launch] = launches
    assert launch.kernel == "logarithms" and (launch.counters is None) == (device == "interp")
    with tilewright.watch(blocks=[4]), pytest.raises(ValueError, match="outside the grid"):
        ct.launch(0, (4,), logarithms, (floats(16, 2), out))


def test_a_large_array_is_not_copied():
    # Only the pages that are touched take memory.
    x, out = np.zeros(1 << 29, np.float32), np.zeros(1 << 29, np.float32)
    x[-4:] = 1 + np.e
    with tilewright.watch(blocks=[0]):
        ct.launch(0, (1,), last_logarithms, (x, out))
    np.testing.assert_allclose(out[-5:], [0, 1, 1, 1, 1], rtol=1e-6)


@ct.kernel
def last_logarithms(x, out):
    last = x.shape[0] // 4 - 1
    ct.store(out, last, ct.log(ct.load(x, last, 4) - 1))
