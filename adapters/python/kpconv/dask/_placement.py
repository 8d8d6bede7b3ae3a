"""Shares out a machine's GPUs and cores among its workers."""

import os
from collections.abc import Callable, Iterable
from typing import NamedTuple

from distributed.comm import get_address_host

from .._context import DeviceInfo


class Place(NamedTuple):
    rank: int
    workers: int  # On this machine.


def place_of(address: str, workers: Iterable[str]) -> Place:
    host = get_address_host(address)
    here = sorted({address, *(it for it in workers if get_address_host(it) == host)})
    return Place(here.index(address), len(here))


def choose_threads(place: Place) -> int:
    """A batch system may already have given each worker cores of its own."""
    return max(1, min(len(os.sched_getaffinity(0)), (os.cpu_count() or 1) // place.workers))


def _gpus(found: list[DeviceInfo]) -> list[str]:
    """Of one back end, since OpenCL lists CUDA's cards again."""
    usable = [it.id for it in found if it.gpu and it.usable]
    cuda = [it for it in usable if it.startswith("cuda:")]
    # Dask-CUDA shows each worker all the cards, starting from another. This order is the same for them all.
    cards = dict(enumerate(os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")))
    return sorted(cuda, key=lambda it: cards.get(int(it.removeprefix("cuda:"))) or it) or usable


def choose_device(place: Place, asked: list[str], list_devices: Callable[[], list[DeviceInfo]]) -> str:
    if asked == ["auto"] and place.workers > 1 and len(gpus := _gpus(list_devices())) > 1:
        asked = gpus
    return asked[place.rank % len(asked)]
