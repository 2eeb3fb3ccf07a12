"""Puts settings into effect in a cuTile that has been imported."""

import functools
import sys

from . import _cutile, _settings, _startup
from ._errors import Error


def apply(settings: _settings.Settings) -> None:
    if (other := _cutile.other_compiler()) and settings.device == "cuda":
        raise Error(
            f"cuTile has already compiled with {other}, and its kernels keep that code in memory, where it cannot be "
            "replaced. Call tilewright.enable() before the first launch, or use `python -m tilewright`"
        )
    _cutile.take_over_compiler()
    if settings.device != "cuda":
        take_over_launch()
    _settings.current = settings
    settings.bequeath()
    _startup.arm_torch()


@functools.cache
def take_over_launch() -> None:
    """Also reaches the modules that have run `from cuda.tile import launch`."""
    from ._estimate import benchmark
    from ._launch import launch

    _cutile.take_over_tuner(benchmark)
    for name, module in list(sys.modules.items()):
        scope = getattr(module, "__dict__", {}) if name not in ("cuda.tile._cext", _cutile.__name__) else {}
        for key in [key for key, value in list(scope.items()) if value is _cutile.launch_on_gpu]:
            scope[key] = launch
