import pytest

import a3c
from tests.support import ROOT


@pytest.mark.parametrize("env", ["BipedalWalker-v3", "BipedalWalkerHardcore-v3"])
def test_it_is_small_and_finishes_its_course(env):
    path = ROOT / "models" / f"{env}.safetensors"
    result = a3c.evaluate(path, 7)
    assert result.env == env and path.stat().st_size < 2e6
    assert sorted(result.returns)[3] >= 300
