"""A part of a job's result: one Parquet file, which carries its own health in its footer."""

import base64
import json
import time
import zlib
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from gpurec.data import atomic, remote, writers
from gpurec.data.remote import Place
from gpurec.data.rows import Array
from gpurec.errors import OutputError, cause
from gpurec.model.fitted import Fitted
from gpurec.model.run import health
from gpurec.model.scorer import to_table
from gpurec.scoring.lists import Lists

_KEY = b"gpurec"


class Health(NamedTuple):
    rows: int
    filler_rows: int
    listed: Array
    """Marks the tracks that are in some list."""
    device: str
    written: float


def write(
    file: Place, model: Fitted, method: str, pids: pa.Array, lists: Lists, device: str
) -> None:
    listed = np.zeros(model.catalog.size, bool)
    listed[lists.tracks.items] = True
    packed = base64.b64encode(zlib.compress(np.packbits(listed).tobytes(), 1)).decode()
    footer = json.dumps([*health(method, lists), packed, device, time.time()])
    table = to_table(model, method, pids, lists)
    with atomic.replacing(file) as draft, pa.OSFile(str(draft), "wb") as stream:
        writers.parquet(iter([table]), stream, {_KEY: footer})


def read_health(file: Place, tracks: int) -> Health:
    system, path = remote.filesystem(file)
    try:
        footer: list[Any] = json.loads(pq.read_metadata(path, filesystem=system).metadata[_KEY])
    except (pa.ArrowInvalid, KeyError, TypeError) as error:
        problem = f"damaged ({cause(error)}); delete it, and run the same command again"
        raise OutputError(f"{file}: {problem}") from error
    rows, filler_rows, packed, device, written = footer
    bits = np.frombuffer(zlib.decompress(base64.b64decode(packed)), np.uint8)
    return Health(rows, filler_rows, np.unpackbits(bits, count=tracks).view(bool), device, written)
