"""Running jobs through the store, so that none is done twice and no finished one is lost."""

import random
from collections.abc import Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any, Self, TypeVar

from rhm_simulations.own_code import raised_in_own_code
from rhm_simulations.store.folder import Store
from rhm_simulations.store.jobs import Job, Record, failed
from rhm_simulations.workers.cluster import Cluster
from rhm_simulations.workers.pools import ATTEMPTS, Pool, local_pool, worker_count
from rhm_simulations.workers.progress import progress_bar
from rhm_theory.support.storage import PathLike

T = TypeVar("T")
Plan = Generator[Job, Record, T]
"""A computation that yields each job that it needs, and is sent that job's record."""


class Runner:
    """Workers and a result store, shared by any number of sweeps, searches and checks.

    Use it in a ``with`` block, which stops the workers at its end.

    Parameters
    ----------
    out
        The result folder. Runs found there are reused. None keeps nothing.
    workers
        Local processes, each with one BLAS thread: by default one per core. 0 runs jobs in this
        process.
    scheduler
        The address of a dask.distributed scheduler, to use in place of local workers.
    progress
        Show progress on standard error.
    """

    def __init__(
        self,
        out: PathLike | None = None,
        *,
        workers: int | None = None,
        scheduler: str | None = None,
        progress: bool = False,
    ) -> None:
        self._workers, self._scheduler, self._progress = worker_count(workers), scheduler, progress
        self._store = None if out is None else Store(out).prepare()
        self._pool: Pool | None = None
        self.made = 0
        """How many jobs this runner has computed, not counting those found in the store."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._pool:
            self._pool.close()
            self._pool = None

    def run(self, jobs: Sequence[Job], title: str) -> list[Record]:
        return self.drive([_single(job) for job in jobs], title)

    def drive(self, plans: Sequence[Plan[T]], title: str) -> list[T]:
        """Advance all the plans side by side, and return what each returns."""
        results: dict[int, Any] = {}
        # In an order of this process's own, so that two on one folder seldom pick the same job.
        ready: list[tuple[int, Any]] = [(index, None) for index in range(len(plans))]
        random.SystemRandom().shuffle(ready)
        flying: dict[Future[Record], tuple[int, Job, int]] = {}
        made_before, capacity = self.made, 1

        with progress_bar(title, len(plans), self._progress) as report:
            while ready or flying:
                while ready and len(flying) < capacity:
                    index, record = ready.pop()
                    try:
                        job = plans[index].send(record)
                    except StopIteration as stop:
                        results[index] = stop.value
                        continue
                    if self._store and (found := self._store.finished(job)):
                        self._store.restore_inputs(job)
                        ready.append((index, found))
                        continue
                    future = self._opened().submit(job)
                    flying[future], capacity = (index, job, 1), self._opened().capacity()
                    if future.done():  # made in this process: save it before the next begins
                        break
                report(len(results), self.made - made_before)  # now that both are up to date
                done = wait(flying, timeout=1, return_when=FIRST_COMPLETED).done
                for future in sorted(done, key=_broken):  # what has finished is saved first
                    index, job, attempt = flying.pop(future)
                    if _broken(future) and self._may_retry(future, attempt):
                        flying[self._opened().submit(job)] = (index, job, attempt + 1)
                        continue
                    error = future.exception()
                    record = self._saved(
                        job, job.failure(_lost(error)) if error else future.result()
                    )
                    self.made += 1
                    ready.append((index, record))
                if flying and not done:
                    self._opened().check()
        return [results[index] for index in range(len(plans))]

    def _may_retry(self, future: Future[Record], attempt: int) -> bool:
        """Stops at an exception in the user's code, and if the pool itself is gone."""
        if (error := future.exception()) and raised_in_own_code(error):
            raise error
        self._opened().check(future)
        return attempt < ATTEMPTS

    def _saved(self, job: Job, record: Record) -> Record:
        """The record, less its files; or, after a failure, what another process finished."""
        if self._store:
            self._store.put(record)
        record.pop("files", None)
        return (failed(record) and self._store and self._store.finished(job)) or record

    def _opened(self) -> Pool:
        if self._pool is None:
            local = self._scheduler is None
            self._pool = local_pool(self._workers) if local else Cluster(str(self._scheduler))
        return self._pool


def _single(job: Job) -> Plan[Record]:
    return (yield job)


def _broken(future: Future[Record]) -> bool:
    return future.exception() is not None


def _lost(error: BaseException) -> str:
    summary = " ".join(str(error).split())[:300]
    return f"No result came from a worker in {ATTEMPTS} tries. {type(error).__name__}: {summary}"
