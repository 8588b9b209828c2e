"""Grammar files: our versioned JSON and .npz, and bare tables in either."""

import json
import re
import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from rhm_theory.grammars import layouts
from rhm_theory.model import Model
from rhm_theory.support.inputs import Array, InputError, one_of, whole_number
from rhm_theory.support.kinds import Kind, kind_of
from rhm_theory.support.storage import (
    PathLike,
    atomic_write,
    existing_file,
    read_arrays,
    writable_file,
)
from rhm_theory.support.text import find_content, pass_title, read_text

FORMAT = "rhm-grammar"
VERSION = 1
MAX_MEGABYTES = 100

_WANTED = (
    "a grammar: rules such as A -> B C, or JSON, .npz or .npy with a table of shape "
    "(parents, m, s) for each level"
)
_LAYOUT_KEYS = ("v", "s", "order", "first_symbol")
_MODEL_KEYS = ("v", "m", "s", "L", "n_classes", "zipf", "probabilities", "sparsity", "placement")
RHM_KEYS = {"format", "model", "m", "zipf", "probabilities", "sparsity"}
"""Keys by which a file says that its tables are those of an RHM."""
_KEYS = {"rules", "all", "symbols", "probabilities"}
_RULE_LINE = re.compile(r"\s*[\w/][^\n\"'{[]*->")


def write(path: PathLike, model: Model, rules: tuple[Array, ...]) -> None:
    file = writable_file(path)
    with atomic_write(file) as stream:
        if file.suffix.lower() == ".npz":
            tables: dict[str, Any] = {f"rules_{k}": table for k, table in enumerate(rules)}
            np.savez_compressed(stream, header=json.dumps(_header(model)), **tables)
        else:
            stream.write(as_json(model, rules).encode())


def as_json(model: Model, rules: tuple[Array, ...]) -> str:
    levels = (",\n      ".join(map(json.dumps, table.tolist())) for table in rules)
    body = ",\n".join(f"    [\n      {level}\n    ]" for level in levels)
    head = "".join(f'  "{key}": {json.dumps(value)},\n' for key, value in _header(model).items())
    return f'{{\n{head}  "rules": [\n{body}\n  ]\n}}\n'


def _header(model: Model) -> dict[str, Any]:
    return {"format": FORMAT, "version": VERSION, "model": model.to_dict()}


def read(path: PathLike) -> Any:
    """The file's content, for `interpret`."""
    if kind_of(existing_file(path, MAX_MEGABYTES)) in (Kind.NPZ, Kind.NPY):
        return _from_arrays(read_arrays(path, MAX_MEGABYTES), path)
    text = read_text(path, MAX_MEGABYTES, _WANTED)
    in_notation = any(map(_RULE_LINE.match, text[:100_000].splitlines()))
    return text if in_notation and not re.search(r"(?m)^\s*[\[{]", text) else _from_json(text, path)


def interpret(content: Any, layout: layouts.Layout) -> tuple[Model, tuple[Array, ...]]:
    keys = content if isinstance(content, dict) else {}
    if isinstance(content, str) or "tensor" in keys or "layered" in str(keys.get("format")):
        raise InputError("This is a layered grammar. Read it with LayeredGrammar.load.")
    if isinstance(content, dict):
        require_rules(content)
    if not isinstance(content, dict) or "rules" not in content:
        return layouts.read(content, replace(layout, assume_ours=False))
    return _versioned(content, layout) if "format" in content else _described(content, layout)


def require_rules(content: dict[Any, Any]) -> None:
    if not any(re.search(r"^rules$|\d\s*$", str(key)) for key in content):
        raise InputError(
            f"This file holds no rules: its keys are {list(content)[:8]}. Put the tables under "
            '"rules", or under keys that number the levels.'
        )


def _described(content: dict[str, Any], layout: layouts.Layout) -> tuple[Model, tuple[Array, ...]]:
    """Bare tables under "rules", beside keys that say what the options can, or give sizes."""
    if isinstance(content.get("model"), dict):
        content |= content.pop("model")
    warn_of_others(content, ("rules", *_LAYOUT_KEYS, *_MODEL_KEYS))
    given = {key: content[key.lower()] for key in _MODEL_KEYS if key.lower() in content}
    found, rules = layouts.read(content["rules"], with_keys(layout, content))
    return Model(**{**found.to_dict(), **given}), rules


def with_keys(layout: layouts.Layout, content: dict[str, Any]) -> layouts.Layout:
    """The layout of a file, which may itself say what the options have not."""
    said = {k: content[k] for k in _LAYOUT_KEYS if k in content and getattr(layout, k) is None}
    return replace(layout, assume_ours=False, **said)


def require_version(content: dict[str, Any], newest: int) -> None:
    if (version := whole_number("version", content.get("version"))) > newest:
        raise InputError(
            f"It has format version {version}, and this release reads up to {newest}. "
            "Upgrade rhm-theory."
        )


def warn_of_others(content: dict[str, Any], known: tuple[str, ...]) -> None:
    if others := sorted(content.keys() - {key.lower() for key in known}):
        warnings.warn(
            f"The grammar file's keys {others} are not used; it takes {known}.", stacklevel=2
        )


def _versioned(content: dict[str, Any], layout: layouts.Layout) -> tuple[Model, tuple[Array, ...]]:
    one_of("format", content["format"], (FORMAT,))
    require_version(content, VERSION)
    misplaced = content.keys() & {*_LAYOUT_KEYS, *_MODEL_KEYS}
    if misplaced or layout.first_symbol or layout.order not in (None, "root-first"):
        raise InputError(
            'This format is root first, counts from 0, and has its sizes under "model". '
            f"Remove {sorted(misplaced) or 'the options for other layouts'}."
        )
    warn_of_others(content, ("format", "version", "model", "rules"))
    model, rules = content.get("model"), content["rules"]
    if not isinstance(model, dict) or not {"v", "m"} <= model.keys() or not isinstance(rules, list):
        raise InputError('It needs a "model" with v, m and L, and a list of "rules". Add them.')
    return Model(**{one_of("key", k, _MODEL_KEYS): x for k, x in model.items()}), tuple(rules)


def _from_json(text: str, path: PathLike) -> Any:
    start = find_content(text, re.compile(r"\s*[\[{]").match)
    if start is None:
        first = text.lstrip()[:80].partition("\n")[0]
        found = f"is text that starts with {first!r}" if first else "is empty"
        raise InputError(f"{path} {found}, and is not valid JSON. Give {_WANTED}.")
    above = pass_title(path, text[:start], re.compile(r'"\s*:|[\[{]\s*$|\[\[').search)
    try:
        return json.loads(above + text[start:], object_pairs_hook=_keyed)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}. Correct it there.") from None


def _keyed(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    content: dict[str, Any] = {}
    for key, value in pairs:
        is_symbol = key.strip().lower() not in _KEYS and layered_rules(value)
        first = content.setdefault(key if is_symbol else key.strip().lower(), value)
        if first is not value and first != value:
            raise ValueError(f"the key {key!r} stands twice, with two values")
    return content


def layered_rules(value: Any) -> bool:
    """Whether it is a list of rules, and so not a table of them or a setting."""
    rules = value if isinstance(value, list) and value else [None]
    return all(isinstance(x, list) and all(isinstance(y, str | int) for y in x) for x in rules)


def _from_arrays(arrays: dict[str, Array], path: PathLike) -> dict[str, Any]:
    tables = {name: array for name, array in arrays.items() if array.ndim >= 2}
    content = {name: array.tolist() for name, array in arrays.items() if array.ndim < 2}
    if "header" in content:
        header = _from_json(str(content["header"]), path)
        ordered = [tables.get(f"rules_{k}") for k in range(len(tables))]
        return {**(header if isinstance(header, dict) else {}), "rules": ordered}
    if not tables or {"tokens", "labels"} <= arrays.keys():
        shapes = {name: array.shape for name, array in arrays.items()}
        raise InputError(f"{path} holds no rules, but arrays of shapes {shapes}. Give {_WANTED}.")
    if laws := sorted(
        (x for x in tables if x.lower().startswith("prob")), key=lambda x: (len(x), x)
    ):
        found = [tables.pop(name) for name in laws]
        content["probabilities"] = [x.tolist() for x in (found[0] if found[0].ndim == 3 else found)]
    if len(tables) == 1:  # a tensor, all levels stacked, or a single level
        (only,) = tables.values()
        if only.dtype.kind == "f" and (
            (only % 1).any() or only.sum() == len(only) == only.shape[-1]
        ):
            return {**{k.lower(): x for k, x in content.items()}, "tensor": only}
        return {**content, "rules": only if only.ndim == 4 else [only]}
    return {**content, "rules": tables}
