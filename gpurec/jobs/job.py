"""A run that is written in parts, so that it can be resumed, sharded and spread over machines."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import starmap

import numpy as np

from gpurec import progress
from gpurec.data import atomic, remote
from gpurec.data.remote import Place
from gpurec.data.rows import Array
from gpurec.errors import InputError
from gpurec.jobs import identity, parts
from gpurec.jobs.folder import JobFolder
from gpurec.model.run import Run
from gpurec.resources import ordered_map
from gpurec.scoring.lists import Lists

# Parts depend on the job alone, so that every machine cuts it alike. A part takes seconds.
_ROWS_PER_PART = 1_000_000
_FEWEST_QUERIES, _MOST_QUERIES = 250, 2_000
_PARTS_TO_SHARE_OUT = 16


def parse_shard(shard: str | tuple[int, int] | None) -> tuple[int, int]:
    text = shard if isinstance(shard, str) else "/".join(map(str, shard or (0, 1)))
    numbers = re.fullmatch(r"\s*(\d+)\s*/\s*(\d+)\s*", text)
    if not numbers or int(numbers[1]) >= int(numbers[2]):
        raise InputError(f"a shard is I/N with I from 0 to N - 1, such as 0/4, not {text!r}")
    return int(numbers[1]), int(numbers[2])


class Job:
    def __init__(self, run: Run, output: Place, overwrite: bool) -> None:
        self._run, count = run, len(run.queries)
        size = int(np.clip(-(-count // _PARTS_TO_SHARE_OUT), _FEWEST_QUERIES, _MOST_QUERIES))
        self._size = max(min(size, _ROWS_PER_PART // run.list_length), 1)
        self._parts = -(-count // self._size)
        self._digests, self._settings = identity.digests_of(run), identity.settings_of(run)
        self._id = identity.digest((self._digests, self._settings, self._size))
        self._folder = JobFolder(output, self._id, overwrite)

    def work(self, shard: tuple[int, int], scheduler: str | None) -> None:
        """Write this shard's missing parts. Whoever finds them all there completes the job."""
        written = self._folder.written()
        missing = [part for part in range(shard[0], self._parts, shard[1]) if part not in written]
        if missing:
            self._folder.reopen()
            with progress.task("Recommending", len(missing)) as advance:
                for _ in self._on_cluster(missing, scheduler) if scheduler else self._here(missing):
                    advance(1)
        self._run.summary.waiting_parts = self._parts - len(self._folder.written())
        self._run.tally(0, 0, np.empty(0, np.int64))
        if not self._run.summary.waiting_parts:
            self._complete()

    def _queries(self, part: int) -> Array:
        return np.arange(part * self._size, min((part + 1) * self._size, len(self._run.queries)))

    def _here(self, missing: list[int]) -> Iterator[None]:
        run = self._run

        def write(queries: Array, lists: Lists) -> None:
            file = self._folder.file_of(queries[0] // self._size)
            pids = run.queries.pids.take(queries)
            parts.write(file, run.model, run.request.method, pids, lists, run.summary.device)

        scored = run.each(map(self._queries, missing))
        if run.request.threads == 1:
            return starmap(write, scored)
        return ordered_map(lambda done: write(*done), scored, run.writers())

    def _on_cluster(self, missing: list[int], scheduler: str) -> Iterator[None]:
        from gpurec.jobs import cluster

        work = ((self._folder.file_of(part), self._queries(part)) for part in missing)
        return cluster.write_parts(self._run, self._id, self._digests["model"], work, scheduler)

    def _complete(self) -> None:
        run, folder = self._run, self._folder
        folder.move_in()
        names = [folder.name_of(part) for part in range(self._parts)]
        devices, times = set(), []
        with atomic.blaming(folder.path):
            for name in names:
                found = parts.read_health(remote.child(folder.path, name), run.model.catalog.size)
                run.tally(found.rows, found.filler_rows, found.listed)
                devices.add(found.device)
                times.append(found.written)
        run.summary.device = ", ".join(sorted(devices))
        summary, shown = run.summary, ("queries", "rows", "seeds", "unknown_seeds", "filler_rows")
        health = {name: getattr(summary, name) for name in (*shown, "filler_share", "coverage")}
        files = {
            "model": run.model.store.places()[:1],
            "queries": run.queries.files,
            "rules": run.rules.files,
        }
        moments = {"started": run.started_at, "first_part": min(times), "last_part": max(times)}
        folder.complete(
            {
                "inputs": {
                    name: {"digest": self._digests[name], "files": list(map(str, files[name]))}
                    for name in files
                },
                "settings": self._settings,
                "device": summary.device,
                "times": {
                    **{n: datetime.fromtimestamp(t, UTC).isoformat() for n, t in moments.items()},
                    "seconds_of_last_run": round(summary.seconds, 3),
                },
                "health": health | {"rules": [match._asdict() for match in summary.rules]},
                "parts": names,
            }
        )
