"""Telling when a user's function has changed.

The rule is to hash all that the function reaches: the user's own code by its bytecode, a library's
code by its name, and any other object by what pickle would keep of it.
"""

import dis
import hashlib
import re
import sys
import uuid
from collections.abc import Iterator
from pathlib import PurePath
from types import BuiltinMethodType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import cloudpickle

from rhm_simulations.own_code.loading import imported_by, is_own
from rhm_theory.support.inputs import InputError

_PLAIN = (bool, int, float, complex, type(None))
_STATELESS = ("lock", "RLock", "_abc_data")
_BOOKKEEPING = {"__module__", "__doc__", "__annotations__", "__slotnames__", "__firstlineno__"}
_MADE_AT_RUN_TIME = 1 << 9  # a flag of every class that Python code defines


def named_version(thing: Any) -> str | None:
    """The user's word that a function or a class is unchanged. A subclass does not inherit it."""
    version = getattr(thing, "__dict__", {}).get("code_version")
    if version is not None and not re.fullmatch(r"[\w.-]+", str(version)):
        raise InputError(f"The code_version {version!r} is not one word. Give one such as '2'.")
    return None if version is None else str(version)


def by_an_earlier_rule(fingerprint: str) -> bool:
    """Whether a stored fingerprint is one that no function can be checked against any more."""
    return re.fullmatch(r"[0-9a-f]{12}", fingerprint) is not None


class Fingerprint:
    """A walk from one object. Paths inside `folder` count from there, so that it may be moved."""

    def __init__(self, folder: str = "") -> None:
        self.folder = folder
        self.modules: set[str] = set()
        """The names of the user's modules that the walk has met."""
        self.imported: dict[str, ModuleType] = {}
        """Those that are imported inside a function."""
        self.unreadable: list[str] = []
        """The types of objects that pickle refuses. They count as changed every time."""

    def of(self, thing: Any, seen: dict[int, Any] | None = None) -> str:
        hashed, seen, waiting = hashlib.sha256(), dict(seen or {}), [thing]
        while waiting:
            if type(x := waiting.pop()) is bytes:
                hashed.update(b"%d:%b" % (len(x), x))
            elif type(x) is str or isinstance(x, PurePath):
                text = str(x).replace(self.folder, "\0") if len(self.folder) > 3 else str(x)
                hashed.update(ascii(text).encode())
            elif type(x) in _PLAIN:
                hashed.update(f"{x!r},".encode())
            elif type(x) is tuple:
                waiting += [*x, len(x), b"tuple"]
            elif type(x) in (set, frozenset):  # whose order differs between processes
                waiting += [tuple(sorted(self.of(each, seen) for each in x)), b"set"]
            elif id(x) in seen:
                waiting += [seen[id(x)][0], b"again"]
            else:
                seen[id(x)] = len(seen), x
                waiting.append(tuple(self._parts(x)))
        return hashed.hexdigest()[:16]

    def _parts(self, x: Any) -> Iterator[Any]:
        yield type(x).__name__
        if type(x) in (list, dict):
            yield from x.items() if type(x) is dict else x
        elif isinstance(x, CodeType):  # with no file and no line numbers
            yield x.co_code, x.co_consts, x.co_names, x.co_varnames, x.co_exceptiontable
        elif isinstance(x, ModuleType):
            yield x.__name__
            if self._own(vars(x)):
                yield from (item for item in sorted(vars(x).items()) if item[0][:2] != "__")
        elif isinstance(x, FunctionType):
            yield from self._function(x)
        elif isinstance(x, type):
            yield from self._class(x)
        elif (torch := sys.modules.get("torch")) and isinstance(x, torch.TypedStorage):
            yield x.dtype, x._untyped_storage  # a storage is pickled with its address
        elif torch and isinstance(x, torch.UntypedStorage):
            yield torch.empty(0, dtype=torch.uint8).set_(x.cpu()).numpy().tobytes()
        elif _is_global_method(x):
            yield type(x.__self__), x.__name__
        elif type(x).__name__ not in _STATELESS:
            yield from self._pickled(x)

    def _function(self, x: FunctionType) -> Iterator[Any]:
        if not self._own(x.__globals__):
            made_for_the_user = "<locals>" in x.__code__.co_qualname  # as by a decorator
            yield x.__module__, x.__qualname__, x.__closure__ if made_for_the_user else None
            return
        steps = list(_instructions(x.__code__))
        names = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
        if names & {"globals", "eval", "exec"}:
            names |= {k for k, each in x.__globals__.items() if type(each) in (type, FunctionType)}
        named = [(name, x.__globals__[name]) for name in sorted(names & x.__globals__.keys())]
        self.imported |= (imported := imported_by(steps, x.__globals__))
        yield x.__code__, x.__defaults__, x.__kwdefaults__, x.__closure__, vars(x), named, imported

    def _class(self, x: type) -> Iterator[Any]:
        yield x.__name__
        home = getattr(sys.modules.get(x.__module__), "__dict__", {"__name__": x.__module__})
        if self._own(home) or (x.__flags__ & _MADE_AT_RUN_TIME and home.get(x.__name__) is not x):
            members = (item for item in vars(x).items() if item[0] not in _BOOKKEEPING)
            yield type(x), x.__bases__, *members
        else:
            yield x.__module__

    def _pickled(self, x: Any) -> Iterator[Any]:
        try:
            reducer = cloudpickle.Pickler.dispatch_table.get(type(x))
            reduced = reducer(x) if reducer else x.__reduce_ex__(4)
        except Exception:  # each type refuses in its own way
            self.unreadable.append(type(x).__name__)
            reduced = uuid.uuid4().hex
        if isinstance(reduced, str):
            yield reduced, getattr(x, "__wrapped__", None)
        else:
            yield *reduced[:3], *(tuple(items or ()) for items in reduced[3:5])

    def _own(self, namespace: Any) -> bool:
        if own := is_own(namespace):
            self.modules.add(namespace.get("__name__"))
        return own


def _is_global_method(x: Any) -> bool:
    """Such as `random.random`, whose generator each run seeds."""
    if not isinstance(x, MethodType | BuiltinMethodType):
        return False
    return getattr(sys.modules.get(type(x.__self__).__module__), x.__name__, None) is x


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from (step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)
