"""Stands in for CuPy, and is as strict: its arrays neither mix with NumPy's nor turn into them.

Under the simulator both kinds are NumPy arrays, so a missing `put` or `get` goes unseen there.
"""

from contextlib import nullcontext

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from gpurec.kernels.cuda.device import Card, CudaDevice


class OnCard(NDArrayOperatorsMixin):
    def __init__(self, host):
        self.host = host

    def __array__(self, *_, **__):
        raise TypeError("an array on the card was used as one on the host")

    def __array_ufunc__(self, ufunc, method, *arguments, **options):
        return on_card(getattr(ufunc, method))(*arguments, **options)

    def __len__(self):
        return len(self.host)

    def __getitem__(self, place):
        return on_card(self.host.__getitem__)(place)

    def __setitem__(self, place, value):
        on_card(self.host.__setitem__)(place, value)

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        found = getattr(self.host, name)
        return on_card(found) if callable(found) else wrapped(found)


def wrapped(value):
    if isinstance(value, tuple):
        return tuple(map(wrapped, value))
    return OnCard(value) if isinstance(value, np.ndarray) else value


def unwrapped(value):
    if isinstance(value, np.ndarray):
        raise TypeError("an array on the host was used as one on the card")
    if isinstance(value, tuple | list):
        return getattr(value, "_make", type(value))(map(unwrapped, value))
    return value.host if isinstance(value, OnCard) else value


def on_card(function):
    def call(*arguments, **options):
        return wrapped(
            function(*unwrapped(arguments), **{k: unwrapped(v) for k, v in options.items()})
        )

    return call


class Library:
    def __getattr__(self, name):
        return on_card(getattr(np, name))

    def asarray(self, value, order):
        return value if isinstance(value, OnCard) else OnCard(np.array(value, order=order))


def use(monkeypatch, run):
    """Make `device="cuda"` a strict card, which calls `run(kernel, blocks, *host_arrays)`."""

    def launch(kernel, blocks, *arguments):
        assert isinstance(blocks, int)
        run(kernel, blocks, *unwrapped(arguments))

    card = Card("strict", Library(), None, 1, lambda: 2**30, lambda a: a.host.copy(), nullcontext)
    monkeypatch.setattr("gpurec.kernels.cuda.device.launch", launch)
    monkeypatch.setattr("gpurec.kernels.cuda.detect.open_card", lambda _: CudaDevice(card))
    monkeypatch.setattr("gpurec.kernels.cuda.detect.count_cards", lambda: 1)
