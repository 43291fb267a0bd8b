"""Joining a Ray cluster."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from memindex.errors import Error, import_extra


@contextmanager
def joined_ray(address: str) -> Iterator[Any]:
    """The `ray` module, connected. A connection that the caller made earlier is used and kept."""
    ray = import_extra("ray", "ray")
    if ray.is_initialized():
        yield ray
        return
    try:
        ray.init(address=address, log_to_driver=False, logging_level=logging.ERROR)
    except (ConnectionError, ValueError) as error:
        raise Error(f"cannot join the Ray cluster at {address}: {error}") from error
    try:
        yield ray
    finally:
        ray.shutdown()
