import gc
import json
import os
import sys
from dataclasses import dataclass

for _library in ("OMP", "OPENBLAS", "MKL"):  # the tests themselves run side by side
    os.environ.setdefault(f"{_library}_NUM_THREADS", "1")
os.environ["LOKY_MAX_CPU_COUNT"] = "1"
os.environ["MPLBACKEND"] = "Agg"

import pytest  # noqa: E402
from hypothesis import settings  # noqa: E402

from rhm_cli.main import main  # noqa: E402
from rhm_validation.plots import style  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


def pytest_collection_finish():
    gc.freeze()  # or every full collection would walk through torch, pandas and matplotlib
    gc.set_threshold(20_000)


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def rhm_command(capsys, tmp_path, monkeypatch):
    """Run `rhm` in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(line, *more):
        with pytest.raises(SystemExit) as stop:
            main([*line.split(), *map(str, more)])
        return Outcome(stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture(autouse=True)
def no_figure_outlives_a_test():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


@pytest.fixture(autouse=True)
def quick_fonts(monkeypatch):
    """Embedding TrueType takes most of the time of writing a PDF."""
    monkeypatch.setitem(style._SETTINGS, "pdf.fonttype", 3)
