"""Builds the tools' executable and the C library with cargo, and adds them to the wheel."""

import json
import os
import shutil
import subprocess
import sysconfig
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

LIBRARY = "libtilewright_c.so"


class Hook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            self.app.abort("error: there is no editable install. `source ci/env` uses the package where it is")
        # For this machine. ci/manylinux makes a wheel for others from it.
        build_data["tag"] = "py3-none-" + sysconfig.get_platform().replace("-", "_")
        build_data["pure_python"] = False
        executable, library = self.build()
        build_data["force_include"][executable] = "tilewright/bin/tile-as"
        build_data["force_include"][library] = f"tilewright/lib/{LIBRARY}"

    def build(self) -> tuple[str, str]:
        if not shutil.which("cargo"):
            self.app.abort("error: building Tilewright needs Rust, and there is no cargo on PATH")
        profile = os.environ.get("TILEWRIGHT_CARGO_PROFILE") or "release"
        # With --workspace, this shares what `cargo build` has compiled.
        command = ["cargo", "build", "--locked", "--workspace", "--lib", "--bin", "tile-as", "--profile", profile]
        done = subprocess.run(
            [*command, "--message-format=json-render-diagnostics"], cwd=self.root, stdout=subprocess.PIPE
        )
        if done.returncode:
            self.app.abort("error: cargo could not build Tilewright's tools: its messages are above")
        messages = [json.loads(line) for line in done.stdout.splitlines()]
        [executable] = filter(None, (message.get("executable") for message in messages))
        [library] = (path for message in messages for path in message.get("filenames", ()) if path.endswith(LIBRARY))
        return executable, library
