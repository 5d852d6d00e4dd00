# SPDX-License-Identifier: MIT
"""Builds libatomicq, and its CUDA plug-in where nvcc is, and puts them in the wheel."""

import os
import subprocess
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class BuildLibraries(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        build = Path("build/wheel")
        # A newer compiler's new warning must not stop an install.
        make = ["make", f"-j{os.cpu_count() or 1}", f"O={build}", "WERROR="]
        libraries = ["libatomicq.so"]
        if subprocess.check_output([*make, "-s", "print-NVCC"], cwd=self.root).strip():
            libraries.append("libatomicq-cuda.so")
        if subprocess.call([*make, *(str(build / name) for name in libraries)], cwd=self.root):
            raise RuntimeError(
                "cannot build libatomicq, which needs a C compiler, pkg-config and libdrm's "
                "headers (on Debian: apt install build-essential pkg-config libdrm-dev)"
            )

        # An editable install imports the checkout's own folder.
        for name in libraries:
            built = (self.root / build / name).resolve()
            if version == "editable":
                link = Path(self.root, "python/atomicq", name)
                link.unlink(missing_ok=True)
                link.symlink_to(built)
            else:
                build_data["force_include"][str(built)] = f"atomicq/{name}"
        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-" + sysconfig.get_platform().replace("-", "_")
