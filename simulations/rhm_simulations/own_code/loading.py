"""Running a user's files, so that each project gets its own helpers, as they are now."""

import dis
import importlib
import runpy
import sys
import sysconfig
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from importlib.machinery import PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import ModuleType
from typing import Any

from rhm_simulations.precision import default_dtype, dtype_now

_OURS = ("rhm_theory", "rhm_simulations", "rhm_validation", "rhm_cli")
_INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


def is_own(namespace: Mapping[str, Any]) -> bool:
    """Whether a module's names are the user's, and not a library's or this toolkit's."""
    top = str(namespace.get("__name__")).partition(".")[0]
    if top == "__main__" or top in _OURS:
        return top == "__main__"
    for names in (namespace, getattr(sys.modules.get(top), "__dict__", {})):
        for place in (names.get("__file__"), *names.get("__path__", ())):
            if place and Path(place).is_absolute():
                return not ("-packages" in place or place.startswith(_INSTALLED))
    return top not in sys.stdlib_module_names


def imported_by(
    steps: Sequence[dis.Instruction], namespace: Mapping[str, Any]
) -> dict[str, ModuleType]:
    """Import now those of the user's modules that a function imports when it is called."""
    found: dict[str, ModuleType] = {}
    for level, members, step in zip(steps, steps[1:], steps[2:], strict=False):
        if step.opname == "IMPORT_NAME":
            with suppress(Exception):  # if the function does come to this line, it fails there
                name = resolve_name("." * level.argval + step.argval, namespace.get("__package__"))
                top: Any = find_spec(name.partition(".")[0])
                places = top.submodule_search_locations or ()
                if is_own({"__name__": top.name, "__file__": top.origin, "__path__": places}):
                    __import__(name, fromlist=members.argval)
                    chain = [name.rsplit(".", k)[0] for k in range(name.count(".") + 1)]
                    chain += [f"{name}.{member}" for member in members.argval or ()]
                    found |= {each: sys.modules[each] for each in chain if each in sys.modules}
    return found


@dataclass
class Project:
    """What has run from one folder. An edit to any of its files discards all of it."""

    places: tuple[str, ...]
    ran: dict[str, tuple[Mapping[str, Any], str]] = field(default_factory=dict)
    helpers: dict[str, ModuleType] = field(default_factory=dict)
    sources: dict[Path, bytes] = field(default_factory=dict)

    def is_current(self) -> bool:
        return all(file.is_file() and file.read_bytes() == x for file, x in self.sources.items())

    def run(self, module: str) -> tuple[Mapping[str, Any], str]:
        """A module's names, and the default dtype that it leaves, which is then taken back."""
        if module not in self.ran:
            files = (Path(place, f"{module}.py") for place in self.places)
            with default_dtype("float32"):
                if file := next((x for x in files if x.is_file()), None):
                    self.sources[file] = file.read_bytes()
                    names = runpy.run_path(str(file), run_name=module)
                else:
                    names = vars(importlib.import_module(module))
                self.ran[module] = names, dtype_now()
        return self.ran[module]


_PROJECTS: dict[tuple[str, ...], Project] = {}


@contextmanager
def looking_in(places: Sequence[str]) -> Iterator[None]:
    """Write no bytecode there, since Python misses a quick edit that keeps a file's length."""
    before, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    sys.path[:0] = places
    try:
        yield
    finally:
        sys.dont_write_bytecode = before
        for place in places:
            sys.path.remove(place)


@contextmanager
def project_in(places: tuple[str, ...]) -> Iterator[Project]:
    """The user's modules that the block imports become this project's helpers."""
    _forget_helpers(places)
    importlib.invalidate_caches()
    project = _PROJECTS.get(places)
    if project is None or not project.is_current():
        project = _PROJECTS[places] = Project(places)
    sys.modules.update(project.helpers)
    before = set(sys.modules)
    try:
        with looking_in(places):
            yield project
    finally:
        for name in sys.modules.keys() - before:
            if _is_helper(module := sys.modules[name]):
                project.helpers[name] = module
                if file := getattr(module, "__file__", None):
                    project.sources[Path(file)] = Path(file).read_bytes()


def _is_helper(module: Any) -> bool:
    """Whether it is the user's, and came from a file or a folder."""
    names = getattr(module, "__dict__", {})
    spec = names.get("__spec__")
    on_disk = spec and (spec.has_location or spec.submodule_search_locations)
    return bool(on_disk) and names.get("__name__") != "__main__" and is_own(names)


def _forget_helpers(places: Sequence[str]) -> None:
    """Unload those of every project, and any module of the user's that hides a file in `places`."""
    for earlier in _PROJECTS.values():
        for name, helper in earlier.helpers.items():
            if sys.modules.get(name) is helper:
                del sys.modules[name]
    for name, module in list(sys.modules.items()):
        if "." not in name and _is_helper(module):
            here, file = PathFinder.find_spec(name, places), getattr(module, "__file__", None)
            if (
                here
                and here.origin
                and file
                and Path(here.origin).resolve() != Path(file).resolve()
            ):
                for inner in [x for x in sys.modules if x.partition(".")[0] == name]:
                    del sys.modules[inner]
