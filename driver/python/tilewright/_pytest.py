"""The pytest plugin. It does nothing without `--tilewright`."""

import pytest

from . import _settings, _startup
from ._errors import Error


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("tilewright", "running cuTile kernels through Tilewright")
    group.addoption(
        "--tilewright",
        type=str.lower,
        choices=_settings.DEVICES,
        metavar="DEVICE",
        help="cuda, or with no GPU sim or interp, on which PyTorch's cuda tensors stay on the host",
    )
    group.addoption("--tilewright-arch", metavar="ARCH", help="the GPU that sim and interp stand for; sm_90 by default")
    group.addoption(
        "--tilewright-checks",
        type=str.lower,
        choices=_settings.CHECKS,
        metavar="MODE",
        help="a kernel's mistakes are warnings (warn, the default), fail the test (strict), or are not sought (off)",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """A `conftest.py` may ask about the GPU as soon as it is imported."""
    options = early_config.known_args_namespace
    if not options.tilewright:
        if options.tilewright_arch or options.tilewright_checks:
            raise pytest.UsageError("--tilewright-arch and --tilewright-checks need --tilewright")
        return
    try:
        device, arch, checks = options.tilewright, options.tilewright_arch, options.tilewright_checks
        _settings.checked(device, arch, 0, None, checks, emulate_cuda=device != "cuda").bequeath()
    except (ValueError, Error) as error:
        raise pytest.UsageError(str(error)) from None
    _startup.arm()


def pytest_report_header(config: pytest.Config) -> str | None:
    settings = _settings.inherited()
    details = "" if settings.device == "cuda" else f" for {settings.arch}, checks {settings.checks}"
    return f"tilewright: {settings.device}{details}" if config.getoption("tilewright") else None
