"""An exported playlist has no pid, so its name is its pid, qualified where names clash."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from gpurec.data.parts import Part
from gpurec.data.readers import tables
from gpurec.data.readers.sources import Source

_MARK = "\x1e"


def provisional_pid(name: str, source: Source, ordinal: int = 0) -> str:
    """Unique until `settle` has seen all the names."""
    return _MARK.join(["", str(source.location.absolute()), f"{ordinal:09}", name])


def named(tracks: pa.Table, name: str, source: Source) -> pa.Table:
    """A file's tracks as one playlist, which exists even if it is empty."""
    blank = pa.table({field.name: pa.nulls(1, field.type) for field in tracks.schema})
    table = pa.concat_tables([tracks, blank])
    table = tables.put(table, "name", pa.repeat(name, len(table)))
    return tables.put(table, "pid", pa.repeat(provisional_pid(name, source), len(table)))


def settle(parts: Iterable[Part]) -> None:
    """Replace provisional pids: `Mix`, or on a clash `Mix (2023/Mix.csv)` or `Mix (2)`."""
    parts = list(parts)
    exported = [part for part in parts if _is_exported(part)]
    if not exported:
        return
    by_name = defaultdict(list)
    for pid in sorted({pid for part in exported for pid in part.details["pid"].to_pylist()}):
        by_name[pid.split(_MARK, 3)[3]].append(pid)
    names = pa.array(list(by_name), pa.string())
    taken = {
        pid
        for part in parts
        for pid in part.details.filter(pc.is_in(part.details["pid"], names))["pid"].to_pylist()
    }

    final = {}
    for name, pids in by_name.items():
        files = [Path(pid.split(_MARK)[1]) for pid in pids]
        for pid, qualifier in zip(pids, _qualifiers(files), strict=True):
            clear = len(pids) == 1 and name and name not in taken
            final[pid] = name if clear else f"{name} ({qualifier})".strip()
    for part in exported:
        pids = [final[pid] for pid in part.details["pid"].to_pylist()]
        part.details = part.details.set_column(0, "pid", pa.array(pids, pa.string()))


def _is_exported(part: Part) -> bool:
    return len(part.details) > 0 and part.details["pid"][0].as_py().startswith(_MARK)


def _qualifiers(files: list[Path]) -> list[str]:
    """The shortest endings that tell the files apart, and a count within one file."""
    distinct = set(files)
    depth = 1
    while len({file.parts[-depth:] for file in distinct}) < len(distinct):
        depth += 1
    qualifiers = []
    for place, file in enumerate(files):
        words = ["/".join(file.parts[-depth:])] if len(distinct) > 1 or len(files) == 1 else []
        words += [str(files[: place + 1].count(file))] if files.count(file) > 1 else []
        qualifiers.append(", ".join(words))
    return qualifiers
