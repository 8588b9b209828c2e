"""Labelled sequences of discrete symbols, from .npz or from a table."""

import re
import warnings
from array import array
from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from rhm_simulations.files.delimited import (
    Table,
    column_key,
    composed,
    is_missing,
    narrowed,
    read_table,
)
from rhm_theory.support.inputs import Array, InputError, one_of
from rhm_theory.support.kinds import Kind, kind_of
from rhm_theory.support.memory import require_memory
from rhm_theory.support.storage import PathLike, existing_file, read_arrays

MAX_NPZ_MEGABYTES = 8000
_STRING_COLUMNS = ("sequence", "seq", "tokens", "string")
_DECIMAL = re.compile(r"[-+]?(\d+[.,]\d*|[.,]\d+|\d+(?=[eE][-+]))([eE][-+]?\d+)?", re.ASCII)
_ROW_NAMES = ("", "id", "index", "unnamed_0")


def read_sequences(
    path: PathLike,
    *,
    label: str = "label",
    ignore: Sequence[str] = (),
    keep_case: bool = False,
    columns: Sequence[str] | None = None,
) -> tuple[Array, Array]:
    """Read (tokens, labels) for `estimate`.

    A .npz file holds the arrays `tokens` and `labels`. A table, separated by commas, tabs or
    spaces, has a label column, and either a column for each position or one column of strings,
    which are split at spaces or else into characters.

    Parameters
    ----------
    ignore
        Columns that are not positions. A column named id or index, or unnamed, never is one.
    keep_case
        Treat "a" and "A" as different symbols.
    columns
        The names of the columns of a table that has no header. "..." stands for all the others,
        as in ``["...", "label"]``.
    """
    if kind_of(existing_file(path, MAX_NPZ_MEGABYTES)) is Kind.NPZ:
        arrays = read_arrays(path, MAX_NPZ_MEGABYTES)
        if not {"tokens", "labels"} <= arrays.keys():
            raise InputError(f"{path} holds {sorted(arrays)}. Save the arrays tokens and labels.")
        return arrays["tokens"], arrays["labels"]

    return _from_table(_open_table(path, label, columns), label, ignore, keep_case, not columns)


def _open_table(path: PathLike, label: str, columns: Sequence[str] | None) -> Table:
    names = columns.split(",") if isinstance(columns, str) else columns
    if names:
        names = [name.strip() for name in names]
        one_of("label among --columns", column_key(label), [column_key(x) for x in names])
        wanted, advice = f"a table with the {len(names)} columns {names}", "Check --columns."
    else:
        wanted = (
            f"a table whose header has a column {label!r} and columns of symbols, or a .npz file "
            "with tokens and labels"
        )
        advice = (
            "If the label column has another name, give --label. If the file has no header, "
            "name its columns, as in --columns label,id,sequence or --columns ...,label."
        )
    return read_table(
        path, lambda keys: column_key(label) in keys, wanted, advice=advice, names=names or None
    )


def _from_table(
    table: Table, label: str, ignore: Sequence[str], keep_case: bool, has_header: bool
) -> tuple[Array, Array]:
    label_column, columns = _columns(table, label, ignore)
    symbols, classes = _Alphabet(keep_case), _Alphabet(keep_case)
    tokens, labels, lines, d = array("i"), array("i"), array("q"), 0
    for line, cells in table.rows:
        row: Sequence[str] = [cells[k] for k in columns]
        if len(columns) == 1:
            row = _split(row[0])
        d = d or len(row)
        if len(row) != d or not d:
            found = f"has {len(row)} symbols, and the first has {d}" if row else "is missing"
            raise table.problem(line, f"the sequence {found}. Give sequences of one length.")
        tokens.extend(map(symbols.numbers.__getitem__, row))
        labels.append(classes.numbers[cells[label_column]])
        lines.append(line)
    if not lines:
        raise InputError(f"{table.path} has a header but no rows. Add a row for each sequence.")

    def token_problem(index: int, message: str) -> InputError:
        name = table.header[columns[index % d % len(columns)]]
        return table.problem(lines[index // d], f"in the column {name!r}, {message}")

    def label_problem(index: int, message: str) -> InputError:
        return table.problem(lines[index], f"in the column {label!r}, {message}")

    named = symbols.named(tokens, token_problem, discrete=True).reshape(-1, d)
    if len(columns) > 1:
        codes = np.asarray(tokens).reshape(-1, d)
        _check_positions(table, columns, codes[:5000], list(symbols.numbers))
    named_labels = classes.named(labels, label_problem, discrete=False)
    counts = np.bincount(labels)
    if counts.min() == 1 and counts.mean() >= 5:
        row_number = labels.index(int(counts.argmin()))
        advice = "Remove the row if it is a note or a row of units."
        if not has_header and row_number == 0:
            advice = "If this line is a header, leave out --columns."
        message = f"the label {str(named_labels[row_number])!r} is spelled so in no other row."
        warnings.warn(f"{table.problem(lines[row_number], message)} {advice}", stacklevel=2)
    return named, named_labels


def _split(cell: str) -> Sequence[str]:
    """The symbols of "ACGT", of "12 7 3", or of a list as pandas writes it, "[12, 7, 3]"."""
    cell = composed(cell)
    if not re.search(r"[\s,]", cell):
        return cell
    if cell[0] + cell[-1] in ("[]", "()"):
        cell = cell[1:-1].replace("'", "")
    return cell.replace(",", " ").split()


def _columns(table: Table, label: str, ignore: Sequence[str]) -> tuple[int, list[int]]:
    keys = [column_key(name) for name in table.header]
    if keys.count(column_key(label)) > 1:
        raise InputError(f"{table.path} has two columns named {label!r}. Rename one.")
    dropped = {
        column_key(label),
        *_ROW_NAMES,
        *(one_of("column", column_key(x), keys) for x in ignore),
    }
    columns = [k for k, key in enumerate(keys) if key not in dropped]
    strings = [k for k in columns if keys[k] in _STRING_COLUMNS]
    if not columns:
        raise InputError(f"{table.path} has no column of symbols. Add one beside the labels.")
    return keys.index(column_key(label)), strings if len(strings) == 1 else columns


def _check_positions(table: Table, columns: list[int], codes: Array, spellings: list[str]) -> None:
    """Refuse a column that holds names of rows or whole sequences, and so is no position."""
    cells = [[spellings[code] for code in np.unique(column)] for column in codes.T]
    strings = [_are_sequences(distinct) for distinct in cells]
    doubts = []
    for k, distinct, are_strings in zip(columns, cells, strings, strict=True):
        name, share = table.header[k], len(distinct) / len(codes)
        fault = "seems to hold whole sequences" if are_strings else "differs in most rows"
        message = (
            f"{table.path}: the column {name!r} {fault}, and each cell would be one token. Name "
            f"it 'sequence' if it holds the sequences, or leave it out with --ignore {name!r}."
        )
        if (share > 0.99 and len(codes) >= 100) or (are_strings and not all(strings)):
            raise InputError(message)
        if are_strings or (share > 0.5 and len(codes) >= 20):
            doubts.append(message)
    if doubts:
        warnings.warn(doubts[0], stacklevel=2)


def _are_sequences(distinct: list[str]) -> bool:
    """Words differ in length, and names such as token_12 in only a few characters."""
    if max(map(len, distinct)) < 4 or len(distinct) < 3:
        return False
    rows = [_split(cell) for cell in distinct[:200]]
    if len(set(map(len, rows))) > 1:
        return min(map(len, rows)) >= 16
    varying = sum(len(set(position)) > 1 for position in zip(*rows, strict=True))
    are_numbers = all(re.fullmatch(r"[1-9]\d{0,5}(\.0)?", cell) for cell in distinct)
    return varying >= 4 and (len(distinct) >= 8 or varying >= 8) and not are_numbers


class _Alphabet:
    """Numbers each spelling as it is met; spellings of one symbol are merged at the end."""

    def __init__(self, keep_case: bool) -> None:
        self.keep_case = keep_case
        self.numbers: defaultdict[str, int] = defaultdict(lambda: len(self.numbers))

    def named(
        self, codes: "array[int]", problem: Callable[[int, str], InputError], discrete: bool
    ) -> Array:
        names: dict[str, str] = {}
        spelled = []
        for text, number in self.numbers.items():
            if is_missing(text):
                message = f"a cell is missing ({text!r}). Fill it in, or remove the row."
                raise problem(codes.index(number), message)
            text = composed(text if self.keep_case else narrowed(text))
            if _DECIMAL.fullmatch(text):
                value = float(text.replace(",", "."))
                if discrete and not value.is_integer():
                    message = f"{text} is not a discrete symbol. Quantise the values to integers."
                    raise problem(codes.index(number), message)
                text = f"{value:.0f}" if value.is_integer() and abs(value) < 2**53 else text
            spelled.append(names.setdefault(text if self.keep_case else text.casefold(), text))
        _warn_of_merging(list(self.numbers), spelled)
        if discrete:
            _warn_of_stray_text(spelled, codes, problem)
        integers = all(re.fullmatch(r"0|-?[1-9][0-9]{0,8}", text) for text in spelled)
        alphabet = np.array(spelled).astype(np.int32) if integers else np.array(spelled, object)
        require_memory(3 * alphabet.itemsize * len(codes), "The table", "Use fewer rows.")
        return np.asarray(alphabet[np.asarray(codes)])


def _warn_of_merging(spellings: list[str], symbols: list[str]) -> None:
    first: dict[str, str] = {}
    for text, symbol in zip(map(composed, spellings), symbols, strict=True):
        if (other := first.setdefault(symbol, text)) != text:
            by_case = narrowed(other).casefold() == narrowed(text).casefold()
            advice = "Give --keep-case" if by_case else "Rename one"
            warnings.warn(
                f"Here {other!r} and {text!r} are one symbol. {advice} if they differ.",
                stacklevel=2,
            )
            return


def _warn_of_stray_text(
    spelled: list[str], codes: "array[int]", problem: Callable[[int, str], InputError]
) -> None:
    """Words among numbered symbols are more often a note or a slip than a symbol."""
    words = [
        k for k, text in enumerate(spelled) if len(text) > 1 and not text.lstrip("-").isdigit()
    ]
    if (
        words
        and np.bincount(codes)[words].sum() < len(codes) / 2
        and any(map(str.isdigit, spelled))
    ):
        message = f"{spelled[words[0]]!r} stands among numbers, and is read as a symbol."
        warnings.warn(
            f"{problem(codes.index(words[0]), message)} Correct it, or use --ignore.", stacklevel=2
        )
