"""Which edits to a user's code give its runs new keys, in files and in a notebook."""

import os
import shutil
import subprocess
import sys
import types
from pathlib import Path

import pytest
import torch

import rhm_simulations as sim
import rhm_theory as rhm
from rhm_simulations.runs.experiments import experiment

MODEL = rhm.Model(v=4, m=2, L=2)
GRAMMAR = rhm.Grammar.random(MODEL)
HEAD = """
import abc, collections, dataclasses, enum, fractions, functools, os, random, re, types
from pathlib import Path
import numpy as np, torch
from torch import nn
class Net(nn.Linear):
    def forward(self, x):
        return super().forward(x.flatten(1)) * gain()
def build(shape):
    return Net(16, 4)
def gain():
    return 1
"""
G = "\ndef gain(): return "
B = "\ndef build(shape): return "
EDITS = {  # @@ becomes 1 and then 2, and the text after --- is the file helper.py
    "constant": G + "@@",
    "default": "def gain(x=@@): return x",
    "keyword default": "def gain(*, x=@@): return x",
    "operator": G + "3 ** @@",
    "closure": "gain = (lambda x: lambda: x)(@@)",
    "partial": "gain = functools.partial(int, @@)",
    "function attribute": G + "gain.x\ngain.x = @@",
    "cached function": "@functools.cache" + G + "@@",
    "decorator's argument": "@torch.autocast('cpu', enabled=@@ > 1)" + G + "1",
    "own decorator": "def d(f): return functools.wraps(f)(lambda: f() + @@)\n@d" + G + "1",
    "dispatch": "f = functools.singledispatch(abs)\nf.register(int, lambda x: @@)" + G + "f(1)",
    "static method": "class C:\n @staticmethod\n def f(): return @@" + G + "C.f()",
    "class method": "class C:\n @classmethod\n def f(c): return @@" + G + "C.f()",
    "property": "class C(abc.ABC):\n x = property(lambda s: @@)" + G + "C().x",
    "cached property": "class C:\n x = functools.cached_property(lambda s: @@)" + G + "C().x",
    "base class": "class A: x = @@\nclass C(A): pass" + G + "C.x",
    "metaclass": "class M(type): x = @@\nclass C(metaclass=M): pass" + G + "C.x",
    "private attribute": "class C: pass\nc = C()\nc._x = @@" + G + "c._x",
    "slots": "@dataclasses.dataclass(slots=True)\nclass C: x: int\nc = C(@@)" + G + "c.x",
    "made class": "C = dataclasses.make_dataclass('C', [('x', int, @@)])" + G + "C().x",
    "named tuple": "c = collections.namedtuple('C', 'x', defaults=[@@])" + G + "c().x",
    "enum": "class E(enum.Enum): A = @@" + G + "E.A.value",
    "namespace": "c = types.SimpleNamespace(x=@@)" + G + "c.x",
    "fraction": "x = fractions.Fraction(@@, 3)" + G + "float(x)",
    "pattern": "x = re.compile('a{@@}')" + G + "bool(x.match('a'))",
    "deque": "x = collections.deque([@@])" + G + "x[0]",
    "default dict": "x = collections.defaultdict(lambda: @@)" + G + "x.default_factory()",
    "read-only dict": "x = types.MappingProxyType({0: @@})" + G + "x[0]",
    "written dict": "x = {0: @@}" + G + "x.setdefault(0, 5)",
    "order of a dict": "x = dict.fromkeys([@@, 1, 2])" + G + "next(iter(x))",
    "set": "x = {'a', 'b', 'c', fractions.Fraction(@@)}" + G + "1 in x",
    "array": "x = np.zeros(5000)\nx[2500] = @@" + G + "x.sum()",
    "array's dtype": "x = np.ones(1, 'f' + str(4 * @@))" + G + "x[0]",
    "tensor": "x = torch.tensor(@@, dtype=torch.bfloat16)" + G + "x",
    "numpy's generator": "x = np.random.default_rng(@@)" + G + "x.random()",
    "torch's generator": "x = torch.Generator().manual_seed(@@)" + G + "x.initial_seed()",
    "global draw": "from random import random as r\nfrom numpy.random import rand"
    + G
    + "@@+r()+rand()",
    "library function": "f = [0, torch.sin, torch.cos][@@]" + G + "f(torch.ones(1))",
    "looked up by name": "def f(): return @@" + G + "globals()['f']()",
    "frozen backbone": "torch.manual_seed(0)\nx = Net(16, 4).requires_grad_(@@ > 1)" + B + "x",
    "backbone's weights": "torch.manual_seed(@@)\nx = Net(16, 4)" + B + "x",
    "layer's setting": "x = nn.Dropout()\nx.p = 0.@@" + B + "nn.Sequential(x, Net(16, 4))",
    "patched method": "Net.forward = lambda s, x: x[:, @@]",
    "default dtype": "torch.set_default_dtype([0, torch.float32, torch.float64][@@])",
    "environment": "os.environ['EDITED'] = '@@'" + B + "Net(16, 4, os.getenv('EDITED') > '1')",
    "settings file": "Path('p').write_text('0.@@')"
    + B
    + "nn.Sequential(nn.Dropout(float(Path('p').read_text())), Net(16, 4))",
    "weights file": "torch.manual_seed(@@)\ntorch.save(nn.Linear(4, 4), 'w.pt')"
    + B
    + "nn.Sequential(Net(16, 4), torch.load('w.pt', weights_only=False))",
    "helper's function": "from helper import gain\n---" + G + "@@",
    "helper by getattr": "import helper" + G + "getattr(helper, 'a' + 'b')\n---ab = @@",
    "import in a body": "def gain():\n from helper import x\n return x\n---x = @@",
    "path in the folder": "x = Path('data@@').absolute()" + G + "len(x.name)",
}
HARMLESS = {
    "comment": "# @@\n" + G + "1",
    "unrelated code": "sizes = [@@]\ndef other(): return @@",
    "named version": "build.code_version = 'a'" + G + "@@",
    "version of a partial": "build.code_version = 1\nbuild = functools.partial(build)" + G + "@@",
    "clock": "import time" + B + "nn.Sequential(Net(16, 4)).apply(lambda x: "
    "setattr(x, 'made', time.perf_counter_ns()))",
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("EDITED", "")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield
    sys.modules.pop("helper", None)
    torch.set_default_dtype(torch.float32)


def key_of(network):
    return experiment(sim.Learner(network=network), MODEL).job(GRAMMAR, "random", 10, 0).key


def in_a_file(text, value):
    main, _, helper = (HEAD + text.replace("@@", str(value))).partition("---")
    Path("net.py").write_text(main + f"\n# {os.urandom(4)}")  # so that it runs again
    Path("helper.py").write_text(helper)
    return key_of("net:build")


def in_a_notebook(text, value):
    """Its code has no file, and each call is a new kernel."""
    main, _, helper = (HEAD + text.replace("@@", str(value))).partition("---")
    Path("helper.py").write_text(helper)
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "__main__", kernel := types.ModuleType("__main__"))
        patch.syspath_prepend(Path.cwd())
        sys.modules.pop("helper", None)
        exec(compile(main, f"<cell {os.urandom(4)}>", "exec"), vars(kernel))
        return key_of(kernel.build)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("run", [in_a_file, in_a_notebook])
@pytest.mark.parametrize("name", EDITS)
def test_an_edit_is_seen_and_undoing_it_finds_the_old_runs(run, name):
    before, edited, undone = (run(EDITS[name], value) for value in (1, 2, 1))
    assert before == undone != edited


@pytest.mark.parametrize("run", [in_a_file, in_a_notebook])
@pytest.mark.parametrize("name", HARMLESS)
def test_a_harmless_edit_keeps_the_runs(run, name):
    assert run(HARMLESS[name], 1) == run(HARMLESS[name], 2)


def test_an_edit_to_a_helper_alone_is_seen_by_a_learner_that_is_kept():
    Path("net.py").write_text(HEAD + "from helper import gain")
    Path("helper.py").write_text(G + "1")
    grid = {"models": MODEL, "sizes": 10, "learners": sim.Learner(network="net:build", max_steps=1)}
    made = []
    for value in "112":
        Path("helper.py").write_text(G + value)
        made.append(sim.sweep(grid, "out", workers=0).new)
    assert made == [1, 0, 1]


def test_keys_are_the_same_in_another_process_and_folder(tmp_path_factory):
    here = [in_a_file(text, 1) for text in EDITS.values()]
    other = tmp_path_factory.mktemp("elsewhere")
    shutil.copy(__file__, other / "edits.py")
    script = "from edits import *\nprint(*(in_a_file(x, 1) for x in EDITS.values()))"
    there = subprocess.check_output([sys.executable, "-c", script], cwd=other, text=True).split()
    assert dict(zip(EDITS, there, strict=True)) == dict(zip(EDITS, here, strict=True))


def test_what_cannot_be_read_counts_as_changed_until_a_version_is_named():
    text = "x = (k for k in [1])" + G + "bool(x)"
    with pytest.warns(UserWarning, match="uses a generator.*build.code_version"):
        assert in_a_file(text, 1) != in_a_file(text, 1)
    assert len({in_a_file(text + "\nbuild.code_version = @@", k) for k in (1, 1, 2)}) == 2


def test_naming_the_stored_fingerprint_keeps_runs_that_were_made_without_a_version():
    Path("net.py").write_text(HEAD)
    grid = {"models": MODEL, "sizes": 10, "learners": {"network": "net:build", "max_steps": 1}}
    stored = sim.sweep(grid, "out", workers=0).runs["network_code"][0]
    Path("net.py").write_text(HEAD + G + f"1.0\nbuild.code_version = {stored!r}")
    assert sim.sweep(grid, "out", workers=0).new == 0
