"""Putting imported runs in the store: what they replace there, and what is there already."""

import hashlib
import os
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from rhm_simulations.files.foreign import HISTORY, ForeignRun
from rhm_simulations.files.run_tables import RunTable
from rhm_simulations.files.settings import with_nominal_batches
from rhm_simulations.store.folder import Store
from rhm_simulations.store.jobs import Record, StoredRun
from rhm_simulations.store.spec import digest
from rhm_theory.support.outputs import file_digest


@dataclass(frozen=True)
class _Source:
    """Where a table's rows came from. Each of their records holds this under "table"."""

    id: str
    """A hash of the table's absolute path, with which each row's identity starts."""
    path: str | None = None
    """Relative to the result folder, so that the two can move together."""
    digest: str | None = None
    name: str | None = None


class Intake:
    """The store as an import finds it, and the records that the import has put there."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.records: dict[str, Record] = {}
        self._stored = list(store.stored_runs())
        self._marks = {run.record["key"]: _mark(run) for run in self._stored}
        self._results: defaultdict[str, list[str]] = defaultdict(list)
        self._tables: defaultdict[_Source, list[StoredRun]] = defaultdict(list)
        for run in self._stored:
            table, is_row, _ = (run.spec.identity or "").partition("#")
            if is_row:
                self._tables[_Source(**run.record.get("table", {"id": table}))].append(run)
            else:
                self._results[table].append(run.record["key"])
        self._by_id = {source.id: source for source in self._tables}
        self._by_path = {source.path: source for source in self._tables}
        self._by_content = {x.digest or _outline(runs): x for x, runs in self._tables.items()}
        self._names = {source.name for source in self._tables}

    def add_results(self, runs: dict[Path, ForeignRun]) -> None:
        """Store published codes' runs, each in place of an earlier import of the same run."""
        stored = (run.spec for run in self._stored)
        specs = with_nominal_batches([run.spec for run in runs.values()], stored)
        for (file, run), spec in zip(runs.items(), specs, strict=True):
            record = replace(run, spec=spec).record(file.name)
            self._replace(self._results[str(spec.identity)], [record])

    def add_table(self, file: Path, table: RunTable, merge: bool) -> None:
        """Store a table's rows in place of all its earlier ones."""
        source, earlier = self._source(file, table)
        old = [run.record["key"] for run in self._tables.pop(earlier, [])] if earlier else []
        runs = self._new_runs(table, set(old)) if table.exported else table.runs
        if known := len(table.runs) - len(runs):
            warnings.warn(f"{file}: {known} run(s) are in the folder already.", stacklevel=2)
        specs = [run.spec for run in runs]
        if not table.exported:
            own = {} if merge else {"table": source.name}
            specs = [replace(x, settings={**x.settings, **own}) for x in specs]
            specs = with_nominal_batches(specs, ())
        records, seen = [], Counter[str]()
        for run, spec in zip(runs, specs, strict=True):
            seen[text := repr(spec)] += 1
            row = replace(run, spec=replace(spec, identity=f"{source.id}#{seen[text]}"))
            records.append({**row.record(Path(str(source.path)).name), "table": vars(source)})
        self._replace(old, records)
        self._tables[source] = list(map(StoredRun.of, records))
        self._by_id[source.id] = self._by_content[str(source.digest)] = source
        self._names.add(source.name)

    def _new_runs(self, export: RunTable, old: set[str]) -> list[ForeignRun]:
        """The rows of an export that are not here yet, as runs or as another export's rows."""
        held, new = Counter(x for key, x in self._marks.items() if key not in old), []
        for run, key in zip(export.runs, export.keys, strict=True):
            mark = self._marks[key] if key in self._marks and key not in old else _mark(run)
            held[mark] -= 1
            if held[mark] < 0:
                new.append(run)
        return new

    def _source(self, file: Path, table: RunTable) -> tuple[_Source, _Source | None]:
        """What to record of a table, and the stored table that it is or corrects."""
        place, content = file.resolve(), file_digest(file)
        id = hashlib.sha256(str(place).encode(errors="replace")).hexdigest()[:16]
        path = os.path.relpath(place, self.store.folder.resolve())
        earlier = self._by_id.get(id) or self._by_path.get(path)
        copied = self._by_content.get(content) or self._by_content.get(_outline(table.runs))
        if earlier is None and copied in self._tables:
            earlier = copied
            if copied and copied.path and (self.store.folder / copied.path).exists():
                warnings.warn(f"{file} is a copy of {copied.name}, and adds nothing.", stacklevel=2)
                return copied, copied
        name = (earlier and earlier.name) or self._free_name(place)
        return _Source(id, path, content, name), earlier

    def _free_name(self, place: Path) -> str:
        """The end of the path that tells the table from the others."""
        ends = ("/".join(place.parts[-k:]) for k in range(1, len(place.parts) + 1))
        names = ["_".join(end.replace("=", " ").split()) for end in ends]
        return next((x for x in names if x not in self._names), f"{names[0]}_{len(self._names)}")

    def _replace(self, old: list[str], records: list[Record]) -> None:
        for record in records:
            if record["result"]["status"] == "failed":  # the store would keep a finished run
                self.store.remove(record["key"])
            self.store.put(record)
        new = {record["key"]: record for record in records}
        for key in set(old) - new.keys():
            self.store.remove(key)
            self.records.pop(key, None)
            self._marks.pop(key, None)
            (self.store.folder / HISTORY.format(key=key)).unlink(missing_ok=True)
        self.records |= new
        self._marks |= {key: _mark(StoredRun.of(record)) for key, record in new.items()}


def _mark(run: StoredRun | ForeignRun) -> str:
    """What a run is known by after an export and an import, which change its key."""
    spec, result = run.spec, run.result
    scores = (result.status, result.steps, result.last_test_error, result.last_test_loss)
    return digest([spec.model.to_dict(), spec.series(), spec.P, spec.seed, scores], 32)


def _outline(runs: Iterable[StoredRun | ForeignRun]) -> str:
    """What a table is known by if version 0.1.0 stored it, which kept no hash of its content."""
    rows = (
        repr((*(x.spec.model.columns()[k] for k in "vmL"), x.spec.P, x.spec.seed, round(e, 9)))
        for x in runs
        if (e := x.result.last_test_error) is not None
    )
    return "".join(sorted(rows))
