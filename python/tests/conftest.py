# SPDX-License-Identifier: MIT
import pytest

import atomicq
from atomicq._copying import Call


def pytest_collectreport(report):
    """Names a skipped file as -v names a skipped test, so that selftests/run counts it."""
    if report.skipped:
        reason = report.longrepr[2].removeprefix("Skipped: ")
        print(f"\n{report.nodeid}::* SKIPPED ({reason}) [  0%]")


@pytest.fixture
def scatters(monkeypatch):
    """Lists the scatters that ran, since a test that PyTorch's kernels pass proves nothing."""
    seen, run = [], Call.run
    monkeypatch.setattr(Call, "run", lambda *call: (seen.append(None), run(*call)))
    atomicq.torch.fallbacks.clear()
    return seen
