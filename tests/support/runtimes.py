"""Puts this process on a Ray cluster of its own, for a while."""

import os
from contextlib import contextmanager
from unittest.mock import patch

from longhold.actors.launcher import start_local


@contextmanager
def quiet_ray():
    """Afterwards the environment is as it was, and the default runtime is `local` again."""
    with patch.dict(os.environ):
        start_local()
        import ray

        try:
            yield
        finally:
            ray.shutdown()
