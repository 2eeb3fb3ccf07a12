"""What `enable` was asked for, and how that reaches child processes."""

import json
import os
import re
from typing import NamedTuple

from . import _tools
from ._errors import Error

# Also named in tilewright.pth.
VARIABLE = "_TILEWRIGHT_ENABLED"
DEVICES = ("cuda", "sim", "interp")
CHECKS = ("warn", "strict", "off")
DEFAULT_ARCH = "sm_90"
# In seconds: long enough for a large simulation, while a kernel that never ends still fails an unattended run.
DEFAULT_TIMEOUT = 600.0


class Settings(NamedTuple):
    device: str = "cuda"
    arch: str = DEFAULT_ARCH
    seed: int = 0
    timeout: float = DEFAULT_TIMEOUT
    checks: str = "warn"
    emulate_cuda: bool = False

    def bequeath(self) -> None:
        os.environ[VARIABLE] = json.dumps(self)


# Replaced when settings take effect.
current = Settings()


def inherited() -> Settings:
    return Settings(*json.loads(os.environ.get(VARIABLE, "[]")))


def checked(
    device: str, arch: str | None, seed: int, timeout: float | None, checks: str | None, emulate_cuda: bool
) -> Settings:
    device = str(device).lower()
    if device not in DEVICES:
        raise ValueError(f"unknown device {device!r}: the devices are {', '.join(DEVICES)}")
    if device == "cuda" and arch is not None:
        raise ValueError("an architecture is for the devices sim and interp: on cuda, cuTile compiles for the GPU")
    if not isinstance(seed, int) or not 0 <= seed < 1 << 64:
        raise ValueError(f"the seed must be a whole number from 0 to 2**64 - 1, not {seed!r}")
    if seed and device != "sim":
        raise ValueError("a seed is for the device sim")
    if device == "cuda" and timeout is not None:
        raise ValueError("a timeout is for the devices sim and interp")
    if device == "cuda" and (checks is not None or emulate_cuda):
        raise ValueError("checks and emulating CUDA are for the devices sim and interp")
    checks = "warn" if checks is None else str(checks).lower()
    if checks not in CHECKS:
        raise ValueError(f"unknown checks {checks!r}: the choices are {', '.join(CHECKS)}")
    arch = DEFAULT_ARCH if arch is None else checked_arch(arch)
    timeout = DEFAULT_TIMEOUT if timeout is None else checked_timeout(timeout)
    return Settings(device, arch, int(seed), timeout, checks, bool(emulate_cuda))


def checked_timeout(timeout: float) -> float:
    if not isinstance(timeout, int | float) or not timeout > 0:
        raise ValueError(f"the timeout must be a positive number of seconds, not {timeout!r}")
    return float(timeout)


def checked_arch(arch: str) -> str:
    """The name as cuTile spells it: `sm_90` for `sm_90a`. cuTile's own messages would not say what is wrong."""
    if not isinstance(arch, str) or not re.fullmatch(r"sm_\d+[a-z]?", arch.lower()):
        raise ValueError(f"expected an architecture such as sm_90, not {arch!r}")
    _tools.executable()
    try:
        _tools.run("tile-as", "--arch", arch, "--list-versions")
    except Error as error:
        raise ValueError(str(error).splitlines()[0].rpartition("': ")[2]) from None
    return arch.lower().removesuffix("a")
