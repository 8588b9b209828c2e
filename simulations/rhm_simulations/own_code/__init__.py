"""A user's function: finding it by name, and sending it to workers."""

import io
import marshal
import re
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import cloudpickle

from rhm_simulations.own_code.fingerprint import Fingerprint, named_version
from rhm_simulations.own_code.loading import is_own, looking_in, project_in
from rhm_simulations.precision import dtype_now
from rhm_theory.support.inputs import InputError

NOTE = "This was raised while your own code ran."
"""The note on an exception that stops all the work, and keeps its traceback."""
_CACHED = type(lru_cache(len))


@contextmanager
def running_own_code() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not raised_in_own_code(error):
            error.add_note(NOTE)
        raise


def raised_in_own_code(error: BaseException) -> bool:
    return NOTE in getattr(error, "__notes__", ())


@dataclass(frozen=True, repr=False)
class OwnCode:
    """A function, with the name and the fingerprint that stand for it in a stored run."""

    function: Callable[..., Any] = field(compare=False)
    name: str
    fingerprint: str
    dtype: str = "float32"
    """Torch's default dtype where the function was defined."""
    folder: str = field(default="", compare=False)
    """Where it was defined."""
    modules: frozenset[str] = field(default=frozenset(), compare=False)
    """The user's modules that it needs, which a worker may not be able to import."""
    imported: Mapping[str, ModuleType] = field(default_factory=dict, compare=False)
    """Those of them that it imports while it runs."""
    text: str | None = field(default=None, compare=False)
    places: tuple[str, ...] = field(default=(), compare=False)
    files: tuple[Path, ...] = field(default=(), compare=False)
    """If it was given as "module:function": that text, where to look, and the files that ran."""

    @classmethod
    def of(cls, option: str, given: Any, folder: Path = Path()) -> "OwnCode":
        """From a function, or from "module:function", looked for first in `folder`."""
        if isinstance(given, OwnCode):  # its files, or what it names, may have changed since
            if given.text:
                return cls._found(option, given.text, given.places)
            given = given.function
        if callable(given):
            return cls._of_function(given, dtype_now())
        places = dict.fromkeys(str(x.resolve()) for x in (folder, Path()))
        return cls._found(option, str(given).strip(), tuple(places))

    @classmethod
    def _of_function(cls, function: Callable[..., Any], dtype: str, home: str = "") -> "OwnCode":
        named, bound = function, []
        while isinstance(named, partial):
            bound.append((named.args, named.keywords))
            named = named.func
        name = getattr(named, "__name__", type(named).__name__)
        module = getattr(named, "__module__", None) or "__main__"
        home = home or getattr(sys.modules.get(module), "__file__", None) or "notebook"
        walk = Fingerprint(folder := str(Path(home).absolute().parent))
        fingerprint = walk.of((function, dtype))
        if version := named_version(function):
            fingerprint = version
        elif version := named_version(named):
            fingerprint = walk.of((version, bound))
        elif walk.unreadable:
            warnings.warn(
                f"{name} uses a {walk.unreadable[0]}, in which a change cannot be seen, so its "
                f"stored runs are never reused. To reuse them, set {name}.code_version = '1'.",
                stacklevel=1,
            )
        modules = frozenset(walk.modules - {"__main__"})
        return cls(function, f"{module}:{name}", fingerprint, dtype, folder, modules, walk.imported)

    @classmethod
    def _found(cls, option: str, text: str, places: tuple[str, ...]) -> "OwnCode":
        parts = re.fullmatch(r"([\w.]+?)(?:\.py)?:(\w+)", text)
        if not parts:
            raise InputError(
                f'The {option} {text!r} names no function. Write "module:function", such as '
                '"mynet:build" for the function build in the file mynet.py.'
            )
        module, name = parts.groups()
        with project_in(places) as project:
            try:
                with running_own_code():
                    names, dtype = project.run(module)
            except ModuleNotFoundError as error:
                if not f"{module}.".startswith(f"{error.name}."):
                    raise
                raise InputError(
                    f"There is no file {module}.py in {' or '.join(places)}, and no "
                    f"installed module {module}. Run the command in the folder that holds it."
                ) from None
            if not callable(function := names.get(name)):
                raise InputError(f"The module {module} has no function {name}. Check its name.")
            code = cls._of_function(function, dtype, names.get("__file__", ""))
        return replace(code, text=text, places=places, files=tuple(project.sources))

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        sys.modules.update(self.imported)
        with looking_in(self.places), running_own_code():
            return self.function(*arguments, **keywords)

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        """Send the code itself, so that a worker runs just what was fingerprinted."""
        names = self.modules - cloudpickle.list_registry_pickle_by_value()
        sent = {sys.modules[name] for name in names if name in sys.modules}
        sent = {module for module in sent if is_own(vars(module))}
        try:
            for module in sent:
                cloudpickle.register_pickle_by_value(module)
            with running_own_code():
                _Pickler(stream := io.BytesIO()).dump(vars(self) | {"text": None})
            return _received, (stream.getvalue(),)
        finally:
            for module in sent:
                cloudpickle.unregister_pickle_by_value(module)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """cloudpickle drops the file name that tracebacks need, and sends a cached function by name."""

    def reducer_override(self, thing: Any) -> Any:
        if isinstance(thing, CodeType):
            return marshal.loads, (marshal.dumps(thing),)
        if isinstance(thing, _CACHED) and is_own(getattr(thing.__wrapped__, "__globals__", {})):
            return _cached, (thing.__wrapped__, thing.cache_parameters())
        return super().reducer_override(thing)


def _cached(function: Callable[..., Any], options: Mapping[str, Any]) -> Any:
    return lru_cache(**options)(function)


def _received(pickled: bytes) -> OwnCode:
    return OwnCode(**cloudpickle.loads(pickled))
