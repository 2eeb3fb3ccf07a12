"""Puts settings into effect when a program imports cuTile or PyTorch, and no sooner: programs configure those first."""

import importlib.util
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import ModuleType

from . import _settings


def arm() -> None:
    """Applies the settings in the environment."""
    arm_torch()
    after_import("cuda.tile", switch_cutile)


def arm_torch() -> None:
    if _settings.inherited().device != "cuda":
        after_import("torch", adapt_torch)


def switch_cutile() -> None:
    from . import _switch

    _switch.apply(_settings.inherited())


def adapt_torch() -> None:
    from . import _torch

    _torch.adapt(_settings.inherited())


def after_import(name: str, action: Callable[[], None]) -> None:
    """Acts now if the module has been imported."""
    if name in sys.modules and name not in Loader.loading:
        action()
    elif not any(isinstance(finder, Finder) and finder.name == name for finder in sys.meta_path):
        sys.meta_path.insert(0, Finder(name, action))


class Finder:
    def __init__(self, name: str, action: Callable[[], None]) -> None:
        self.name, self.action, self.is_searching = name, action, False

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name != self.name or self.is_searching:
            return None
        self.is_searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self.is_searching = False
        if spec and spec.origin:
            spec.loader = Loader(name, spec.origin, self.action)
        return spec


class Loader(SourceFileLoader):
    # The modules that are in `sys.modules`, but not yet whole.
    loading: set[str] = set()

    def __init__(self, name: str, path: str, action: Callable[[], None]) -> None:
        super().__init__(name, path)
        self.action = action

    def exec_module(self, module: ModuleType) -> None:
        self.loading.add(self.name)
        try:
            super().exec_module(module)
        finally:
            self.loading.discard(self.name)
        self.action()
