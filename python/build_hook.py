# SPDX-License-Identifier: MIT
"""Builds the compiled module, libatomicq and, where nvcc is, its CUDA plug-in for the wheel."""

import contextlib
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

TOP = Path(__file__).parents[1]
MAKE = [
    "make",
    f"-j{os.cpu_count() or 1}",
    f"O={os.environ.get('ATOMICQ_BUILD', 'build/pip')}",
    f"PYTHON={sys.executable}",
    # A newer compiler's new warning must not stop an install.
    f"WERROR={os.environ.get('WERROR', '')}",
]
NO_GPU = (
    "atomicq: building WITHOUT GPU support, for want of nvcc 12.4 or later. "
    "For a GPU, put nvcc on PATH and install again, or install the wheel from `make wheel`."
)


def variable(name: str) -> str:
    if not shutil.which("make"):
        raise RuntimeError("building atomicq needs GNU make (on Debian: apt install make)")
    command = [*MAKE, "-s", f"print-{name}"]
    return subprocess.check_output(command, cwd=TOP, text=True).strip()


def labelled_version() -> str:
    """The version is all that pip prints of a build that works, so it tells of a missing GPU."""
    return variable("VERSION") + ("" if variable("NVCC") else "+cpu")


def warn(message: str) -> None:
    print(message, file=sys.stderr)
    # pip hides the above, unless it is given -v.
    with contextlib.suppress(OSError), open("/dev/tty", "w") as terminal:
        print(f"\n{message}", file=terminal)


class BuildLibraries(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if not variable("NVCC"):
            warn(NO_GPU)

        # An editable install imports the checkout's own folder.
        files = [] if version == "editable" else variable("PYTHON_FILES").split()
        if subprocess.call([*MAKE, *(files or ["python"])], cwd=TOP):
            raise RuntimeError(
                "cannot build atomicq, which needs a C compiler, pkg-config, and the headers of "
                "Python and libdrm (on Debian: apt install build-essential pkg-config "
                "python3-dev libdrm-dev)"
            )
        for file in map(TOP.joinpath, files):
            build_data["force_include"][str(file.resolve())] = f"atomicq/{file.name}"
        build_data["pure_python"] = False
        build_data["tag"] = "cp310-abi3-" + sysconfig.get_platform().replace("-", "_")
