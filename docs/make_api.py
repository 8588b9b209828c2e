"""Write docs/api.md from the signatures and docstrings of the public names.

python docs/make_api.py
"""

import importlib
import itertools
import textwrap
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import griffe

from rhm_simulations.learners.settings import OPTIONS

PAGE = Path(__file__).with_name("api.md")
PACKAGES = {"rhm_theory": "rhm", "rhm_simulations": "sim", "rhm_validation": "validation"}
_INTRODUCTION = """# API reference

The names on this page are the public interface, and keep working in later releases. Submodules
are private. Bad input raises `rhm_theory.InputError`, a `ValueError`. For the command line, see
`rhm --help` and `rhm COMMAND --help`.

In the signatures, `Array` is a NumPy array, `ArrayLike` is anything that NumPy can make one of,
and `PathLike` is a path or its text. The type after `->` is that of the returned value.

`python docs/make_api.py` writes this page from the source."""
_KEPT_ALIASES = ("Array", "PathLike")
_WIDTH = 96


def page() -> str:
    root = PAGE.parents[1]
    paths = [root, root / "simulations", root / "validation"]
    loader = griffe.GriffeLoader(
        search_paths=paths, docstring_parser="numpy", docstring_options={"warnings": False}
    )
    packages = {name: loader.load(name, try_relative_path=False) for name in PACKAGES}
    parts = [_INTRODUCTION]
    for (name, package), alias in zip(packages.items(), PACKAGES.values(), strict=True):
        # The packages export lazily. griffe takes their members from __init__.pyi, as they do.
        names = sorted(importlib.import_module(name).__all__, key=lambda x: (x.lower(), x))
        # Where a class and a function differ only in case, the second heading's anchor ends in -1.
        twins = {b for a, b in itertools.pairwise(names) if a.lower() == b.lower()}
        links = ", ".join(f"[`{x}`](#{alias}{x.lower()}{'-1' * (x in twins)})" for x in names)
        parts += [f"## {name}", " ".join([f"`import {name} as {alias}`.", *_text(package)]), links]
        for each in names:
            parts += [f"### {alias}.{each}", *_entry(f"{alias}.{each}", package[each].final_target)]
    return "\n\n".join(parts) + "\n"


def _entry(name: str, thing: Any) -> Iterator[str]:
    if thing.is_attribute:
        values = getattr(importlib.import_module(thing.parent.path), thing.name)
        yield ", ".join(f"`{value}`" for value in values)
    elif thing.is_function:
        yield _signature(name, thing)
        yield from _text(thing)
        yield from _returned(thing)
    else:
        yield from _class(name, thing)


def _returned(function: Any) -> Iterator[str]:
    """The attributes of a result whose class has no entry of its own."""
    public = {x for package in PACKAGES for x in importlib.import_module(package).__all__}
    pieces = (
        function.returns.iterate(flat=True) if isinstance(function.returns, griffe.Expr) else ()
    )
    for target in (_target(x) for x in pieces if not isinstance(x, str)):
        if target is not None and target.is_class and target.name not in public:
            yield f"`{target.name}`:"
            yield from _class(target.name, target)


def _class(name: str, thing: Any) -> Iterator[str]:
    members = {key: x for key, x in thing.all_members.items() if not key.startswith("_")}
    # A result is made by a function, and its generated constructor, with no line, is left out.
    # So is one whose parameters are private.
    constructor = thing.members.get("__init__")
    if constructor and constructor.lineno and all(x.name[0] != "_" for x in constructor.parameters):
        yield _signature(name, constructor, returns=False)
    yield from _text(thing)
    items = _items(thing, "attributes")
    described = {key: item.description for item in items for key in item.name.split(", ")}
    if thing.name == "Learner":
        described = {key: option.help for key, option in OPTIONS.items()}
        yield f'Make one with `{name}("cnn", width=64)`: the name, then any of these options.'
    attributes = [
        (f"`{key}: {_type(x.annotation)}`", described.get(key) or " ".join(_text(x)))
        for key, x in members.items()
        if x.is_attribute and x.annotation and (x.docstring or "property" not in x.labels)
    ]
    if attributes:
        yield from ("Attributes:", _list(attributes))
    for key, member in members.items():
        if member.is_function:
            yield from (f"#### {name}.{key}", _signature(f".{key}", member), *_text(member))


def _signature(name: str, function: Any, *, returns: bool = True) -> str:
    kinds, parts = griffe.ParameterKind, list[str]()
    for each in (x for x in function.parameters if x.name not in ("self", "cls")):
        if each.kind is kinds.keyword_only and not any(x.startswith("*") for x in parts):
            parts.append("*")
        stars = {kinds.var_positional: "*", kinds.var_keyword: "**"}.get(each.kind, "")
        default = "" if stars or each.default is None else f" = {_default(each.default)}"
        parts.append(f"{stars}{each.name}: {_type(each.annotation)}{default}")
    end = f") -> {_type(function.returns)}" if returns else ")"
    if len(call := f"{name}({', '.join(parts)}{end}") > _WIDTH:
        call = "\n".join([f"{name}(", *(f"    {part}," for part in parts), end])
    return f"```text\n{call}\n```"


def _type(annotation: Any) -> str:
    """The annotation, with this project's private aliases written out."""
    if not isinstance(annotation, griffe.Expr):
        return str(annotation).strip("'")
    pieces: Iterator[Any] = annotation.iterate(flat=True)
    return "".join(x if isinstance(x, str) else _type(_value(x) or x.name) for x in pieces)


def _default(value: Any) -> str:
    return str((isinstance(value, griffe.ExprName) and _value(value)) or value)


def _value(name: Any) -> Any:
    """What a module of this project assigns to `name`, if anything."""
    target = None if name.name in _KEPT_ALIASES else _target(name)
    return target.value if target is not None and target.is_attribute else None


def _target(name: Any) -> Any:
    package, dot, _ = name.canonical_path.partition(".")
    return (
        name.parent.modules_collection[name.canonical_path] if dot and package in PACKAGES else None
    )


def _sections(thing: Any) -> list[Any]:
    return list(thing.docstring.parsed) if thing.docstring else []


def _items(thing: Any, kind: str) -> list[Any]:
    return [item for x in _sections(thing) if x.kind.value == kind for item in x.value]


def _text(thing: Any) -> Iterator[str]:
    for section in _sections(thing):
        match section.kind.value:
            case "text":
                yield _markdown(section.value)
            case "parameters":
                yield _list([(f"`{item.name}`", item.description) for item in section.value])
            case "returns":
                lines = (f"{x.name} {x.annotation or ''} {x.description}" for x in section.value)
                yield _markdown("Returns: " + " ".join(" ".join(lines).split()))
            case "attributes":
                pass  # `_class` lists them with their types
            case kind:
                raise ValueError(f"{thing.path} has a section of {kind}, which is not rendered.")


def _list(items: list[tuple[str, str]]) -> str:
    """Neighbours that share a description share a line."""
    lines = []
    for text, group in groupby(items, lambda item: item[1]):
        names = [name for name, _ in group]
        lines += [f"{', '.join(names)}: {_markdown(text)}"] if text else names
    return "\n".join("- " + textwrap.indent(line, "  ").lstrip() for line in lines)


def _markdown(text: str) -> str:
    """Code in single backquotes; and no star of P* may start an emphasis."""
    lines = text.replace("``", "`").split("\n")
    return "\n".join(x if x.startswith("    ") else x.replace("P*", "P\\*") for x in lines)


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
