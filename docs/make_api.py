"""Write docs/api.md from the docstrings of the public names: python docs/make_api.py"""

import dataclasses
import importlib
import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

PAGE = Path(__file__).with_name("api.md")
PACKAGES = {"rhm_theory": "rhm", "rhm_simulations": "sim", "rhm_validation": "validation"}
_INTRODUCTION = """# API reference

The names on this page are the public interface, and keep working in later releases. Submodules
are private. Bad input raises `rhm_theory.InputError`, a `ValueError`. For the command line, see
`rhm --help` and `rhm COMMAND --help`.

`python docs/make_api.py` writes this page from the docstrings."""


def page() -> str:
    parts = [_INTRODUCTION]
    for package, alias in PACKAGES.items():
        module = importlib.import_module(package)
        names = sorted(module.__all__, key=lambda name: (name.lower(), name))
        links = ", ".join(f"[`{name}`](#{alias}{name.lower()})" for name in names)
        parts += [f"## {package}", f"`import {package} as {alias}`. {module.__doc__}", links]
        for name in names:
            parts += _entry(f"{alias}.{name}", getattr(module, name))
    return "\n\n".join(parts) + "\n"


def _entry(name: str, thing: Any) -> Iterator[str]:
    yield f"### {name}"
    if not callable(thing):
        yield ", ".join(f"`{item}`" for item in thing)
        return
    if not (inspect.isclass(thing) and issubclass(thing, Exception)):
        call = textwrap.fill(name + _signature(thing), 96, subsequent_indent="    ")
        yield f"```text\n{call}\n```"
    yield _markdown(inspect.getdoc(thing) or "")
    if inspect.isclass(thing) and (members := list(_members(thing))):
        yield "\n".join(members)


def _members(owner: type) -> Iterator[str]:
    for name in vars(owner):
        member = getattr(owner, name, None)
        is_field = dataclasses.is_dataclass(owner) and name in owner.__dataclass_fields__
        described = inspect.isroutine(member) or isinstance(member, property)
        if described and not is_field and not name.startswith("_") and member.__doc__:
            call = _signature(member) if callable(member) else ""
            text = (
                _markdown(inspect.getdoc(member) or "")
                .replace("\n", "\n  ")
                .replace("\n  \n", "\n\n")
            )
            yield f"- `.{name}{call}`: {text}"


def _signature(function: Any) -> str:
    parameters = [
        each.replace(annotation=each.empty)
        for each in inspect.signature(function).parameters.values()
        if each.name != "self" and not each.name.startswith("_")
    ]
    return str(inspect.Signature(parameters))


def _markdown(docstring: str) -> str:
    """NumPy-style sections as lists."""
    text, *sections = re.split(r"\n\n(?:Parameters|Attributes)\n-+\n", docstring)
    for section in sections:
        items = re.sub(r"^(\S.*)\n    ", r"- `\1`: ", section, flags=re.MULTILINE)
        text += "\n\n" + items.replace("\n    ", "\n  ")
    text = re.sub(r"\nReturns\n-+\n", "\nReturns: ", text)
    return text.replace("``", "`").replace("P*", "P\\*")


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
