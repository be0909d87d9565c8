import multiprocessing
import os
import time

import pytest

from a3c.errors import RunFailed
from a3c.runtime.errands import side_by_side


@pytest.mark.parametrize(
    ("errand", "message"), [(lambda: 1 / 0, "ZeroDivisionError"), (lambda: os._exit(3), "died")]
)
def test_a_failed_errand_is_named_and_the_others_are_ended(errand, message):
    with pytest.raises(RunFailed, match=message):
        side_by_side([errand, lambda: time.sleep(1000), lambda: 0])
    assert not multiprocessing.active_children()
