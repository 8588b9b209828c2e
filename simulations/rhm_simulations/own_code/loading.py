"""Telling a user's modules from installed ones, and running a user's file afresh."""

import importlib
import runpy
import site
import sys
import sysconfig
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib import metadata
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from rhm_simulations.precision import default_dtype, dtype_now

_TOOLKIT = ("rhm_theory", "rhm_simulations", "rhm_validation", "rhm_cli")

helpers: set[str] = set()
"""The user's modules that named files have imported, and that the next load imports again."""

block: ContextVar[tuple[Path, dict[Any, Any]]] = ContextVar("loading")
"""In a `one_load` block: the folder to look in first, and what has been loaded."""


def is_own(names: Mapping[str, Any]) -> bool:
    """Whether a module with these global names is the user's, and not a library or this toolkit."""
    package = str(names.get("__name__")).partition(".")[0]
    if package == "__main__" or package in _TOOLKIT:
        return package == "__main__"
    for module in (names, names_in(package)):
        for place in (module.get("__file__"), *module.get("__path__", ())):
            if place and Path(place).is_absolute():
                return not _is_installed(place)
    return package not in sys.stdlib_module_names


def names_in(module: str) -> Mapping[str, Any]:
    """The global names of a module, or only its name if it is not imported."""
    return getattr(sys.modules.get(module), "__dict__", {"__name__": module})


def own_modules() -> set[str]:
    """The user's modules that have been imported, less the main program."""
    specs = {name: names_in(name).get("__spec__") for name in list(sys.modules)}
    return {name for name, spec in specs.items() if spec and _is_own_module(name, spec.origin)}


@cache
def _is_own_module(name: str, origin: str | None) -> bool:
    """Thousands of modules are asked about at each load. Another `origin` is another module."""
    return not name.startswith("__") and is_own(names_in(name))


@cache
def _is_installed(place: str | Path) -> bool:
    """Whether Python has it among its libraries, or an installer has recorded it."""
    path = Path(place)
    libraries = [sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()]
    if any(map(path.is_relative_to, libraries)):
        return True
    return any(
        f"\n{path.relative_to(folder).as_posix()}," in _installed_files(folder)
        for folder in path.parents
        if str(folder) in sys.path
    )


@cache
def _installed_files(folder: Path) -> str:
    """The records of what was installed there, as by pip's --target or a cluster's modules."""
    found = metadata.distributions(path=[str(folder)])
    return "".join(f"\n{package.read_text('RECORD')}" for package in found)


@contextmanager
def one_load(folder: Path = Path()) -> Iterator[None]:
    """In this block, and those inside it, each module runs once and each function is read once.

    A named module is looked for first in `folder`.
    """
    _, loaded = block.get((folder, {}))
    token = block.set((folder, loaded))
    try:
        yield
    finally:
        block.reset(token)


def load(module: str, places: Sequence[str]) -> tuple[Mapping[str, Any], str]:
    """Run a module afresh. Return its names and the default dtype that it set, which is undone."""
    with importing_from(places), default_dtype("float32"):
        for place in sys.path:
            file = Path(place, *module.split(".")).with_suffix(".py").absolute()
            if file.is_file() and not _is_installed(file):
                return runpy.run_path(str(file), run_name=module), dtype_now()
        return vars(importlib.import_module(module)), dtype_now()


@contextmanager
def importing_from(places: Sequence[str]) -> Iterator[None]:
    """Look for imports in `places` first, and note those that are the user's as `helpers`.

    No bytecode is written, since Python would miss a quick edit that keeps a file's length.
    """
    imported_before = set(sys.modules)
    wrote_no_bytecode = sys.dont_write_bytecode
    sys.dont_write_bytecode = True
    sys.path[:0] = places
    try:
        yield
    finally:
        sys.dont_write_bytecode = wrote_no_bytecode
        if places and sys.modules.keys() != imported_before:
            helpers.update(own_modules() - imported_before)
        for place in places:
            sys.path.remove(place)


def forget_helpers(places: Sequence[str]) -> None:
    """Unload the helpers, and any module of the user's that hides another file in `places`."""
    importlib.invalidate_caches()
    for name in own_modules():
        package = name.partition(".")[0]
        here = PathFinder.find_spec(package, places)
        file = names_in(package).get("__file__")
        if file and here and here.origin and Path(file).resolve() != Path(here.origin).resolve():
            helpers.add(name)
    while helpers:
        sys.modules.pop(helpers.pop(), None)
