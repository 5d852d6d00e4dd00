# SPDX-License-Identifier: MIT
import importlib
import json
import os
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest


@pytest.mark.parametrize(("seed", "count"), [(1, 1 << 13), (7, 1 << 16)])
def test_the_command_draws_the_same_shapes(seed: int, count: int) -> None:
    command = Path(os.environ.get("ATOMICQ_LIBRARY", "build/libatomicq.so")).with_name("atomicq")
    if not command.exists():
        pytest.skip("it needs the atomicq command beside the library")
    options = "bench --backend cpu --suite random --work add.*/unordered --shapes 40 --repeat 1"
    output = subprocess.check_output(
        [command, *options.split(), "--json", "--seed", str(seed), "--count", str(count)]
    )
    # Drawing a shape needs neither.
    with mock.patch.dict(sys.modules, torch=mock.Mock(), atomicq=mock.Mock()):
        from benchmark.shapes import draw_shape

    shapes = [draw_shape(seed, number, count) for number in range(40)]
    assert [(r["work"], r["case"], r["shape"]) for r in json.loads(output)["results"]] == [
        (f"add.{shape.type}/unordered", f"{shape.spread}#{number}", str(shape))
        for number, shape in enumerate(shapes)
    ]


def test_the_plain_peer_is_found_beside_a_linked_library(tmp_path: Path) -> None:
    link = tmp_path / "package" / "libatomicq.so"
    link.parent.mkdir()
    link.symlink_to(tmp_path / "libatomicq.so.1.1.0")
    package = mock.Mock(_library=lambda: link)
    with mock.patch.dict(sys.modules, torch=mock.MagicMock(), atomicq=package):
        sys.modules.pop("benchmark.peer", None)
        peer = importlib.import_module("benchmark.peer")
    with mock.patch("ctypes.CDLL") as load:
        peer._load("libatomicq-bench.so")
    load.assert_called_once_with(str(tmp_path.resolve() / "libatomicq-bench.so"))
