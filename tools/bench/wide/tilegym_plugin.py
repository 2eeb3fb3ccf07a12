"""A pytest plugin that runs NVIDIA/TileGym's own tests through either compiler (see compilers.py).

It serves Liger's and FlashInfer's cuTile tests too. They have no `perf` tests, so it times the last case of each.

    PYTHONPATH=path/to/tools/bench pytest -p wide.tilegym_plugin -n 15 --max-worker-restart 99 tests/ops tests/suites

By default it runs the correctness tests through the first compiler, and each tuner takes a random configuration.
With TIMES=FILE it takes SAMPLE (3) cases of each test, large ones where there are any, times every launch under both
compilers, and appends a line of JSON for each. A tuned kernel gets each compiler's best of the same six configurations.
With RECORD=FOLDER it takes the same cases, and saves their launches for replay.py. That needs `tilewright` installed.
In those modes kernels run many times over their own outputs, so the tests' verdicts mean nothing.
Tests are shuffled, and skipped after LIMIT_S (500) seconds.
"""

import collections
import fcntl
import json
import os
import random
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import cuda.tile as ct
import cuda.tile.tune
import pytest
import torch
from cuda.tile import _cext, _compile
from cuda.tile.tune._tune import Measurement, TuningResult

from wide import compilers

Grid = tuple[int, ...]

TIMES, RECORD = os.environ.get("TIMES", ""), os.environ.get("RECORD", "")
END = float(os.environ.setdefault("END", str(time.time() + float(os.environ.get("LIMIT_S", 500)))))
lock = open(os.path.join(tempfile.gettempdir(), "tilegym.lock"), "w")
state: dict[str, Any] = {"test": "", "since": None}
seen: set[tuple[str, object]] = set()
launch, compile_tile = ct.launch, _compile.compile_tile


def take_gpu() -> None:
    if TIMES:
        fcntl.flock(lock, fcntl.LOCK_EX)
        state["since"] = time.monotonic()


def leave_gpu() -> None:
    try:
        torch.cuda.synchronize()
    except RuntimeError:
        os._exit(1)  # The context is lost, and with it every later test of this worker.
    state["since"] = None
    fcntl.flock(lock, fcntl.LOCK_UN)


def watch() -> None:
    while (since := state["since"]) is None or time.monotonic() - since < 20:
        time.sleep(1)
    os._exit(1)


def compile_off_the_gpu(*args: Any, **kwargs: Any) -> Any:
    leave_gpu()
    try:
        return compile_tile(*args, **kwargs)
    finally:
        take_gpu()


def microseconds(
    compiler: str,
    stream: torch.cuda.Stream,
    grid: Grid,
    kernel: ct.kernel,
    args: Sequence[Any],
    hints: dict[str, int] | None = None,
) -> float | str:
    small = [(a, a.clone()) for a in args if torch.is_tensor(a) and a.is_contiguous() and a.nbytes < 1 << 24]
    kernel, times = compilers.copy_for(compiler, kernel, hints), []
    try:
        with compilers.using(compiler):
            for _ in range(6):
                times.append(_cext._benchmark(stream, grid, kernel, args, True))
                for array, saved in small:
                    array.data.copy_(saved)
    except ct.TileError as refusal:
        return " ".join(str(refusal).split())[:300]
    return statistics.median(times[1:])


def name_of(kernel: ct.kernel) -> str:
    return f"{kernel._pyfunc.__module__.removeprefix('tilegym.')}.{kernel._pyfunc.__name__}"


def write_times(kernel: ct.kernel, trials: list[dict[str, float | str]]) -> None:
    with open(TIMES, "a") as file:
        file.write(json.dumps({"test": state["test"], "kernel": name_of(kernel), "trials": trials}) + "\n")


def record(grid: Grid, kernel: ct.kernel, args: Sequence[Any], config: str = "") -> None:
    from wide import recording

    recording.record(Path(RECORD), name_of(kernel), state["test"], grid, kernel, args, config)


def observed_launch(
    stream: torch.cuda.Stream, grid: Grid, kernel: ct.kernel, args: Sequence[Any], /, **options: Any
) -> None:
    if (key := (state["test"], kernel._pyfunc)) not in seen:
        seen.add(key)
        if RECORD:
            record(grid, kernel, args)
        if TIMES:
            write_times(kernel, [{c: microseconds(c, stream, grid, kernel, args) for c in compilers.NAMES}])
    return launch(stream, grid, compilers.copy_for(compilers.current, kernel), args, **options)


def search(
    space: Iterable[Any],
    stream: torch.cuda.Stream,
    grid_fn: Callable[[Any], Grid],
    kernel: ct.kernel | Callable[[Any], ct.kernel],
    args_fn: Callable[[Any], Sequence[Any]],
    hints_fn: Callable[[Any], dict[str, int]] | None = None,
    **_: object,
) -> TuningResult:
    space, trials = list(space), []
    found: list[Measurement] = []
    for config in random.Random(state["test"]).sample(space, min(6, len(space))):
        base, hints = kernel if isinstance(kernel, ct.kernel) else kernel(config), hints_fn(config) if hints_fn else {}
        if RECORD:
            record(grid_fn(config), base.replace_hints(**hints), args_fn(config), str(config))
            if found and not TIMES:
                continue
        trial = {
            c: microseconds(c, stream, grid_fn(config), base, args_fn(config), hints)
            for c in (compilers.NAMES if TIMES else compilers.NAMES[:1])
        }
        trials.append(trial | {"config": str(config)})
        if isinstance(took := trial[compilers.current], float):
            found.append(Measurement(config=config, mean_us=took, num_samples=5, error_margin_us=0))
        if not (TIMES or RECORD):
            break
    seen.add((state["test"], base._pyfunc))
    if TIMES:
        write_times(base, trials)
    if not found:
        raise ValueError(f"no configuration compiled: {trials[0]}")
    return TuningResult(best=min(found, key=lambda m: m.mean_us), successes=found, failures=())


cuda.tile.tune.exhaustive_search = search
if TIMES or RECORD:
    ct.launch = observed_launch
if TIMES:
    _compile.compile_tile = compile_off_the_gpu
    threading.Thread(target=watch, daemon=True).start()


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    ours = [i for i in items if not any(word in i.name for word in ("pytorch", "tilecpp", "cutile_rs", "triton"))]
    groups = collections.defaultdict(list)
    for item in ours:
        groups[item.nodeid.split("[")[0]].append(item)
    if TIMES or RECORD:
        with_perf = {name.split("::")[0] for name in groups if "perf" in name}
        count = int(os.environ.get("SAMPLE", 3))
        ours = [
            item
            for name, group in groups.items()
            if "perf" in name or name.split("::")[0] not in with_perf
            for item in (random.Random(name).sample(group, min(count, len(group))) if "perf" in name else group[-1:])
        ]
    else:
        ours = [item for item in ours if "perf" not in item.name]
    random.Random(0).shuffle(ours)
    items[:] = ours


@pytest.fixture(autouse=True)
def alone_on_the_gpu(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> Iterator[None]:
    if time.time() > END:
        pytest.skip("out of time")

    def once(
        fn: Callable[[], object], *_: object, setup_fn: Callable[[], object] | None = None, **__: object
    ) -> dict[str, float]:
        if setup_fn:
            setup_fn()
        fn()
        return collections.defaultdict(float)

    if tilegym_helpers := sys.modules.get("tests.common"):
        for name in ("benchmark_fn", "benchmark_fn_cupti", "benchmark_fn_cudagraph"):
            monkeypatch.setattr(tilegym_helpers, name, once)
    state["test"] = request.node.nodeid
    take_gpu()
    yield
    # A test may have patched `torch.cuda` to hide the GPU.
    monkeypatch.undo()
    leave_gpu()
    torch.cuda.empty_cache()


@pytest.fixture
def record_property() -> Callable[..., None]:
    """The tests' own timings are not taken, so there is nothing to record."""
    return lambda *_: None
