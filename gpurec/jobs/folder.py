"""A job's folder, on a disk or in an object store.

`_job.json` says whose the folder is, parts appear whole, and `_manifest.json` comes last. A job
that overwrites another gathers its parts under `_next-<id>/` and moves them in at the end.
Every step can be repeated, by a rerun or by another shard at the same moment.
"""

import json
import re
from contextlib import suppress
from typing import Any

from gpurec.data import atomic, remote
from gpurec.data.readers.sources import JOB, JOB_MANIFEST, NEXT_JOB
from gpurec.data.remote import Place
from gpurec.errors import OutputError

FORMAT = "gpurec-job"
VERSION = 1

_PART = re.compile(r"part-(\d+)-([0-9a-f]{16})\.parquet")
_DRAFT = re.compile(r"\..+\.[0-9a-f]{8}\.tmp")


class JobFolder:
    def __init__(self, path: Place, job: str, overwrite: bool) -> None:
        self.path, self._job, self._waiting = path, job, remote.child(path, f"{NEXT_JOB}-{job}")
        with atomic.blaming(path):
            if remote.is_file(path):
                raise OutputError(f"{path}: is a file, not a folder")
            # Listed first: whoever adds a part has written `_job.json` before it.
            others = [name for name in remote.files_under(path) if not _DRAFT.fullmatch(name)]
            owner = self._read(JOB).get("job")
            if owner is None and others:
                raise OutputError(
                    f"{path}: holds files that are not a job's; choose another folder"
                )
            if owner not in (None, job) and not overwrite:
                raise OutputError(
                    f"{path}: holds another job, with a different model, queries, rules or "
                    "settings; --overwrite replaces it once this one is complete"
                )
            self._is_staged = owner not in (None, job)
            if owner is None:
                self._claim()

    def file_of(self, part: int) -> Place:
        """Where a new part goes."""
        return remote.child(self._waiting if self._is_staged else self.path, self.name_of(part))

    def name_of(self, part: int) -> str:
        return f"part-{part:05}-{self._job}.parquet"

    def written(self) -> set[int]:
        # In this order, a part that is being moved in is seen in one place at least.
        with atomic.blaming(self.path):
            names = [*remote.files_under(self._waiting), *remote.files_under(self.path)]
        matches = filter(None, map(_PART.fullmatch, names))
        return {int(match[1]) for match in matches if match[2] == self._job}

    def is_complete(self) -> bool:
        return self._read(JOB_MANIFEST).get("job") == self._job

    def reopen(self) -> None:
        """A complete job that has lost a part is complete no longer."""
        if self.is_complete():
            remote.remove(remote.child(self.path, JOB_MANIFEST))

    def move_in(self) -> None:
        """Once every part is written: leave the folder with this job's parts, and no others."""
        with atomic.blaming(self.path):
            if not self.is_complete():
                remote.remove(remote.child(self.path, JOB_MANIFEST))
            self._claim()
            for name in remote.files_under(self.path):
                if (match := _PART.fullmatch(name)) and match[2] != self._job:
                    remote.remove(remote.child(self.path, name))
            for name in filter(_PART.fullmatch, remote.files_under(self._waiting)):
                with suppress(FileNotFoundError):
                    remote.move(remote.child(self._waiting, name), remote.child(self.path, name))

    def complete(self, described: dict[str, Any]) -> None:
        """Write the manifest, unless it is there, and clear away what interrupted runs left."""
        try:
            if not self.is_complete():
                self._write(JOB_MANIFEST, described)
        except OutputError:
            if not self.is_complete():  # else another shard was first, and cleared our draft
                raise
        with atomic.blaming(self.path):
            for name in remote.files_under(self.path):
                if name.startswith(NEXT_JOB) or _DRAFT.fullmatch(name):
                    remote.remove(remote.child(self.path, name))

    def _claim(self) -> None:
        if self._read(JOB).get("job") != self._job:
            self._write(JOB, {})

    def _write(self, name: str, described: dict[str, Any]) -> None:
        own = {"format": FORMAT, "version": VERSION, "job": self._job}
        atomic.write_text(remote.child(self.path, name), json.dumps(own | described, indent=2))

    def _read(self, name: str) -> dict[str, Any]:
        with suppress(ValueError, AttributeError):
            stored: dict[str, Any] = json.loads(remote.read(remote.child(self.path, name)) or "{}")
            if stored.get("format") == FORMAT:
                return stored
        return {}
