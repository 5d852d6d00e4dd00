# SPDX-License-Identifier: MIT
import pytest

import atomicq
from atomicq._copying import Call


@pytest.fixture
def scatters(monkeypatch):
    """Lists the scatters that ran, since a test that PyTorch's kernels pass proves nothing."""
    seen, run = [], Call.run
    monkeypatch.setattr(Call, "run", lambda *call: (seen.append(None), run(*call)))
    atomicq.torch.fallbacks.clear()
    return seen
