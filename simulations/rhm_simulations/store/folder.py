"""The result store: a folder with one JSON file per finished job, named by the job's key."""

import errno
import json
import os
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rhm_simulations.store.jobs import FORMAT, RUN_KINDS, VERSION, Job, Record, StoredRun, failed
from rhm_simulations.store.spec import has_scores
from rhm_theory.support.inputs import InputError
from rhm_theory.support.storage import PathLike, atomic_write, writable_folder

_DAMAGE = (ValueError, KeyError, TypeError, AttributeError)


class Store:
    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder)
        self.runs = self.folder / "runs"
        self._runs = os.fspath(self.runs)
        self._checked_inputs: set[str] = set()

    def prepare(self) -> "Store":
        writable_folder(self.folder)
        writable_folder(self.runs)
        return self

    def get(self, key: str) -> Record | None:
        """The record, or None if its file is missing or damaged."""
        try:
            # Building a Path would take as long as reading the file.
            with open(f"{self._runs}/{key}.json", "rb", buffering=0) as stream:  # noqa: PTH123
                return self._parsed(stream.read(), key)
        except OSError:
            return None

    def finished(self, job: Job) -> Record | None:
        """The record that spares doing `job`, if there is one."""
        record = self.get(job.key)
        if record is None or failed(record) or record["spec"] != job.spec:
            return None
        # Release 0.1 kept no fingerprint of a function, and its runs are taken on trust.
        if job.code and record["result"].get("code", job.code) != job.code:
            return None
        for name in job.files.values():
            if not _whole_file(self.folder / name.format(key=job.key)):
                return None
        return record

    def restore_inputs(self, job: Job) -> None:
        """Write any input of a finished job that is missing or cut short. That needs no new run."""
        for name, content in job.inputs.items():
            if name not in self._checked_inputs and not _whole_file(self.folder / name):
                with self._saving():
                    self._put_file(name, content())
            self._checked_inputs.add(name)

    def put(self, record: Record) -> None:
        """Save a record and its files. A failure never replaces a finished run."""
        path = self.runs / f"{record['key']}.json"
        text = json.dumps({k: x for k, x in record.items() if k != "files"}).encode() + b"\n"
        with self._saving():
            if failed(record):
                self._put_failure(path, text)
                return
            for name, content in record.get("files", {}).items():
                self._put_file(name, content)
            with atomic_write(path) as stream:
                stream.write(text)

    def remove(self, key: str) -> None:
        (self.runs / f"{key}.json").unlink(missing_ok=True)

    @contextmanager
    def _saving(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
            fix = (
                "Make room there"
                if full
                else "Check that you may write there and that no other program has the file open"
            )
            raise InputError(
                f"Cannot save {error.filename or self.runs}: {error.strerror}. The runs saved so "
                f"far are safe. {fix}, and repeat the command to finish the rest."
            ) from None

    def _put_file(self, name: str, content: bytes) -> None:
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(self.folder / name) as stream:
            stream.write(content)

    def _put_failure(self, path: Path, text: bytes) -> None:
        # A finished run arrives by a rename, as another file. So reading and writing through one
        # open file cannot touch it, whenever another process saves it.
        with path.open("a+b") as stream:
            stream.seek(0)
            record = self._parsed(stream.read(), path.stem)
            if record is None or failed(record):
                stream.truncate(0)
                stream.write(text)

    def stored_runs(self) -> Iterator[StoredRun]:
        """Every training run, imported ones too."""
        if not self.runs.is_dir():
            raise InputError(
                f"{self.folder} holds no results (it has no runs/ folder). "
                "Give the --out folder of a sweep, a threshold search or an import."
            )
        names = (x for x in os.listdir(self.runs) if x.endswith(".json") and x[0] != ".")  # noqa: PTH208
        damaged = []
        for name in sorted(names):
            record = self.get(name.removesuffix(".json"))
            if run := stored_run(record):
                yield run
            elif record is None or record["kind"] in RUN_KINDS:
                damaged.append(name)
        if damaged:
            warnings.warn(
                f"Left out {len(damaged)} damaged file(s) in {self.runs}, such as "
                f"{damaged[0]}. Repeat the command that made them to restore them.",
                stacklevel=2,
            )

    def _parsed(self, text: bytes, key: str) -> Record | None:
        try:
            record: Record = json.loads(text.decode())
            newer = record["format"] == FORMAT and record["version"] > VERSION
            if not newer and _whole(record, key):
                return record
        except _DAMAGE:
            return None
        if newer:
            raise InputError(
                f"{self.runs / key}.json has format version {record['version']}, and this release "
                f"reads up to {VERSION}. Upgrade rhm-theory."
            )
        return None


def stored_run(record: Record | None) -> StoredRun | None:
    """The record with its types, or None unless it is a training run's, with a whole spec."""
    try:
        return StoredRun.of(record) if record and record["kind"] in RUN_KINDS else None
    except _DAMAGE:
        return None


def _whole_file(path: Path) -> bool:
    """Whether a history, a network or a grammar is there, and is not cut short."""
    if path.suffix == ".npz":
        return zipfile.is_zipfile(path)  # which reads only the record that ends an archive
    try:
        json.loads(path.read_bytes())
    except (OSError, ValueError):
        return False
    return True


def _whole(record: Record, key: str) -> bool:
    if record["kind"] in RUN_KINDS and not has_scores(
        record["result"], record["spec"]["learner"].get("task")
    ):
        return False
    named = record["key"] == key and record["kind"] and isinstance(record["revision"], int)
    filled = record["spec"].keys() and record["result"].keys()
    return bool(named and filled and record["result"].keys() >= set(record.get("fields", ())))
