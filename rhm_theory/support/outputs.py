"""Writing results without ever replacing a file that is the user's."""

import hashlib
import json
import os
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from rhm_theory.support.inputs import InputError
from rhm_theory.support.storage import PathLike, atomic_write, writable_folder

LEDGER = ".rhm-written.json"
_FORMAT, _VERSION = "rhm-written", 1
_KEPT = ".rhm-replaced"
_COPYING_SECONDS = 5

# Version 0.1.0 kept no ledger. These are the files by which a command's output of then is known,
# with text that each holds near its start. The last is the one that was written last.
_UNRECORDED = {
    "plot": {
        "runs.csv": b",grammar_signal,grammar_p_star,source,key,seconds\n",
        "thresholds.csv": b"series,p_star,p_star_asymptotic,threshold,at_least,at_most,",
        "thresholds.pdf": b"%PDF",
    },
    "estimate": {"synonyms.csv": b"group,patch\n", "signal_against_noise.pdf": b"%PDF"},
    "validate": {"index.html": b"<title>Random Hierarchy Model: theory against experiment"},
}


def require_distinct(files: Mapping[str, PathLike | None]) -> None:
    """Refuse one file in two roles, such as input and output. The keys name the roles."""
    seen: dict[object, str] = {}
    for role, path in files.items():
        if path is None:
            continue
        file = Path(path).resolve()
        identity = (file.stat().st_dev, file.stat().st_ino) if file.exists() else file
        if (other := seen.setdefault(identity, role)) != role:
            raise InputError(
                f"{path} is both {other} and {role}, so one would replace the other. "
                "Give two different files."
            )


def file_digest(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:32]


@dataclass(frozen=True)
class OutputFolder:
    """A folder in which `command` chooses the file names.

    A ledger there holds a hash of each file written. A file is replaced only while it still has
    that hash, so neither the user's own files nor their edits to ours are lost.

    Beside `format` and `version`, the ledger has `files`: {name: {hash: command}}. A hash is the
    first 32 digits of the content's SHA-256. A name may also have the hash of its previous
    content, in case a write was interrupted.
    """

    path: Path
    command: str

    def check(self, names: Iterable[str]) -> None:
        """Refuse if one of `names` is taken. Call it before long work; `writing` calls it too."""
        writable_folder(self.path)
        ledger = self._ledger()
        taken = [
            name
            for name in names
            if os.path.lexists(self.path / name) and self._owner(name, ledger) is None
        ]
        if taken:
            raise InputError(
                f"rhm {self.command} would replace {', '.join(str(self.path / x) for x in taken)}, "
                "which it did not write, or which changed since. Nothing was replaced. "
                "Give another folder with --out, or move what is in the way."
            )

    def holds_own(self, name: str) -> bool:
        """Whether the file `name` is just as one of the commands wrote it."""
        hashes = self._ledger().get(name)
        return hashes is not None and self._digest(name) in hashes

    @contextmanager
    def writing(self, outdated: Iterable[str] = ()) -> Iterator[Path]:
        """Yield an empty folder to write in, whose files move here once all are whole.

        Files that the command wrote before, and does not write now, are removed if unchanged.
        `outdated` adds the names that version 0.1.0 may have left.
        """
        writable_folder(self.path)
        try:
            with tempfile.TemporaryDirectory(".partial", ".", self.path) as staging:
                yield Path(staging)
                self._move_in(sorted(Path(staging).iterdir()), outdated)
        except OSError as error:
            raise InputError(
                f"Cannot write {self.path / Path(error.filename or '').name}: {error.strerror}. "
                "Make room there, or choose another folder."
            ) from None

    def _move_in(self, files: list[Path], outdated: Iterable[str]) -> None:
        new, ledger = {file.name: file_digest(file) for file in files}, self._ledger()
        present = {file.name for file in self.path.iterdir()}
        self.check(name for name in new if self._digest(name) != new[name])
        owners = {name: self._owner(name, ledger) for name in {*new, *ledger, *outdated} & present}
        self._keep([name for name, owner in owners.items() if owner == _KEPT])
        for name, owner in owners.items():
            if owner == self.command and name not in new:
                (self.path / name).unlink()
        for name, digest in new.items():  # the old hash stays, in case the move is interrupted
            old = self._digest(name)
            ledger[name] = {**({old: self.command} if old else {}), digest: self.command}
        content = {"format": _FORMAT, "version": _VERSION, "files": ledger}
        with atomic_write(self.path / LEDGER) as stream:
            stream.write(json.dumps(content, indent=1).encode())
        for file in files:
            file.replace(self.path / file.name)

    def _keep(self, names: list[str]) -> None:
        """Without a hash, an edit cannot be ruled out, so these files are only moved aside."""
        if names:
            (self.path / _KEPT).mkdir(exist_ok=True)
            kept = Path(tempfile.mkdtemp(prefix=f"{self.command}-", dir=self.path / _KEPT))
            for name in names:
                (self.path / name).rename(kept / name)
            warnings.warn(f"Moved an earlier version's output to {kept}.", stacklevel=2)

    def _owner(self, name: str, ledger: dict[str, dict[str, str]]) -> str | None:
        """The command that wrote the file as it is now, _KEPT if it is unrecorded, or None."""
        if (digest := self._digest(name)) is None:
            return None
        if name in ledger:
            return ledger[name].get(digest)
        return _KEPT if self._is_unrecorded_output(self.path / name, ledger) else None

    def _is_unrecorded_output(self, file: Path, ledger: Mapping[str, object]) -> bool:
        if file.suffix in (".png", ".pdf") and b"Matplotlib" not in file.read_bytes():
            return False
        marks = _UNRECORDED.get(self.command, {})
        for name, text in marks.items():
            if name in ledger or not (self.path / name).is_file():
                return False
            with (self.path / name).open("rb") as stream:
                if text not in stream.read(1000):
                    return False
        finished = [(self.path / name).stat().st_mtime for name in marks]
        return bool(marks) and file.stat().st_mtime <= finished[-1] + _COPYING_SECONDS

    def _digest(self, name: str) -> str | None:
        file = self.path / name
        return file_digest(file) if file.is_file() and not file.is_symlink() else None

    def _ledger(self) -> dict[str, dict[str, str]]:
        """{file name: {hash: command}}. A damaged ledger vouches for nothing."""
        file = self.path / LEDGER
        try:
            content = json.loads(file.read_bytes())
            if content["version"] <= _VERSION:
                return {name: dict(hashes) for name, hashes in content["files"].items()}
        except (OSError, ValueError, TypeError, AttributeError, KeyError):
            return {}
        raise InputError(f"{file} has format version {content['version']}. Upgrade rhm-theory.")
