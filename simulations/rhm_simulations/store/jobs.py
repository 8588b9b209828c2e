"""A job is one piece of work, together with everything that determines its result."""

import json
import platform
import time
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from importlib import metadata
from typing import Any, NamedTuple

from rhm_simulations.own_code import running_own_code
from rhm_simulations.store.spec import RunResult, RunSpec, digest
from rhm_theory.grammars.base import AnyGrammar
from rhm_theory.sizes import Sizes

Record = dict[str, Any]
"""A finished job as the store holds it. The page on file formats lists its fields."""

FORMAT = "rhm-run"
VERSION = 1
REVISION = 1
"""Part of every key. Raise it when a change to the code changes what a job would measure."""

HISTORY_FORMAT, NETWORK_FORMAT, FILE_VERSION = "rhm-history", "rhm-network", 1
RUN_KINDS = ("train", "imported")


class WithFiles(NamedTuple):
    """A result, and the content of each of its job's `files`."""

    result: dict[str, Any]
    files: Mapping[str, bytes]


@dataclass(frozen=True)
class Job:
    """A call, and what the store needs to know of it.

    Attributes
    ----------
    kind, spec
        What the key is made from.
    files
        {name: path in the result folder} of what is kept beside the record. A path may hold
        "{key}". A stored record is reused only if all of them are there, and whole.
    inputs
        {path in the result folder: its content} of what is needed to repeat the job.
    code
        A fingerprint outside the key. A stored record with another one is not reused.
    own_code
        Whether the job runs a user's code, whose exceptions stop all the work.
    shares_gpu
        Whether the job replays graphs on a GPU. Such jobs run one at a time, in this process.
    """

    kind: str
    spec: dict[str, Any]
    call: Callable[[], dict[str, Any] | WithFiles]
    files: Mapping[str, str] = field(default_factory=dict)
    inputs: Mapping[str, Callable[[], bytes]] = field(default_factory=dict)
    code: str | None = None
    own_code: bool = False
    shares_gpu: bool = False

    @cached_property
    def key(self) -> str:
        return digest([REVISION, self.kind, self.spec], 32)

    def execute(self) -> Record:
        """Do the work. An exception of our own becomes a record of the failure, with its cause."""
        start = time.perf_counter()
        try:
            with running_own_code() if self.own_code else nullcontext():
                made = self.call()
        except Exception as error:
            if self.own_code:
                raise
            return self.failure(f"{type(error).__name__}: {error}")
        result, contents = made if isinstance(made, WithFiles) else (made, {})
        files = {path.format(key=self.key): contents[name] for name, path in self.files.items()}
        files |= {path: content() for path, content in self.inputs.items()}
        return {**self.record(result, time.perf_counter() - start), "files": files}

    def failure(self, cause: str) -> Record:
        code = {"code": self.code} if self.code else {}
        return self.record({"status": "failed", "cause": cause, **code})

    def record(self, result: dict[str, Any], seconds: float | None = None) -> Record:
        header = {"format": FORMAT, "version": VERSION, "key": self.key, "kind": self.kind}
        body = {"spec": self.spec, "result": result, "fields": sorted(result), "seconds": seconds}
        return {**header, "revision": REVISION, **body, "libraries": _libraries()}


def failed(record: Record) -> bool:
    return bool(record["result"].get("status") == "failed")


class StoredRun(NamedTuple):
    """The record of a training run, with its types."""

    spec: RunSpec
    result: RunResult
    record: Record

    @classmethod
    def of(cls, record: Record) -> "StoredRun":
        return cls(RunSpec.from_json(record["spec"]), RunResult.from_json(record["result"]), record)


@dataclass(frozen=True)
class Measurement:
    """A module-level function whose results are stored under `name` and their arguments.

    The name is part of each stored key, so it stays the same when the function moves.
    """

    name: str
    function: Callable[..., dict[str, Any]]

    def job(self, **arguments: Any) -> Job:
        plain = json.loads(json.dumps(arguments, default=_plain))
        spec = {"function": self.name, "arguments": plain}
        return Job("measurement", spec, partial(self.function, **arguments))


def _plain(value: object) -> object:
    if isinstance(value, Sizes):
        return value.to_dict()
    if isinstance(value, AnyGrammar):
        return value.digest
    raise TypeError(f"A {type(value).__name__} cannot be part of a job's key.")


@cache
def _libraries() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for name in ("rhm-theory", "numpy", "scipy", "numba", "torch"):
        try:
            versions[name] = metadata.version(name)
        except metadata.PackageNotFoundError:
            versions[name] = "not installed"
    return versions
