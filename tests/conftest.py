import functools
import os
from multiprocessing import forkserver

import pytest
import torch
from hypothesis import HealthCheck, settings

from tests.commands import SPARE_SECONDS

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")
torch.set_num_threads(1)

# The package names what its fork server imports, and the tests add to that.
_set_preload = forkserver.set_forkserver_preload
forkserver.set_forkserver_preload = lambda names: _set_preload([*names, "tests.preload"])


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch, request):
    """So that nothing a test creates lands in the checkout, and its commands find `tests`."""
    monkeypatch.chdir(tmp_path)
    path = os.pathsep.join(filter(None, [str(request.config.rootpath), os.getenv("PYTHONPATH")]))
    monkeypatch.setenv("PYTHONPATH", path)
    torch.manual_seed(0)


@pytest.fixture
def brief_final_pick(monkeypatch):
    monkeypatch.setattr("a3c.runtime.final_pick.SPARE_SECONDS", SPARE_SECONDS)


@pytest.fixture
def pretend_gpus(monkeypatch):
    """For planning: three GPUs with 10 GiB free."""
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    monkeypatch.setattr("a3c.runtime.gpus.free_bytes", functools.cache(lambda device: 10 * 2**30))
