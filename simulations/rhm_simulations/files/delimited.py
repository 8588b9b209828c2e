"""CSV, TSV and space-separated tables as people and spreadsheets save them."""

import csv
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from rhm_theory.support.inputs import InputError
from rhm_theory.support.kinds import Kind, kind_of
from rhm_theory.support.storage import PathLike
from rhm_theory.support.text import find_content, pass_title, read_text

MAX_MEGABYTES = 200
_DELIMITERS = ",;\t|，；｜"
_ACCENTED = re.compile(".[\u0300-\u036f]+")
_NARROW = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans(
    "\u2009\u202f\u3000−", "   -"
)
_END = "\0"
_MISSING = frozenset(
    {"", "na", "n/a", "nan", "-nan", "null", "<na>"}
    | {"#n/a", "#div/0!", "#name?", "#num!", "#ref!", "#value!"}
)


def column_key(name: str) -> str:
    """A column's name without its case, spacing and punctuation: "Test Error" is test_error."""
    return "_".join(re.findall(r"[^\W_]+|%", unicodedata.normalize("NFKC", name).casefold()))


def composed(text: str) -> str:
    """A letter and its accent as one character. Full normalisation would merge x² with x2."""
    if text.isascii():
        return text
    return _ACCENTED.sub(lambda found: unicodedata.normalize("NFC", found[0]), text)


def narrowed(text: str) -> str:
    """Full-width letters and digits, and typographic spaces and minus signs, as ASCII."""
    return text if text.isascii() else text.translate(_NARROW)


def is_missing(cell: str) -> bool:
    return cell.casefold() in _MISSING


@dataclass(frozen=True)
class Table:
    path: PathLike
    header: list[str]
    rows: Iterator[tuple[int, list[str]]]
    """The line number and the stripped cells of each row, which is as long as the header."""

    def problem(self, line: int, message: str) -> InputError:
        return InputError(f"{self.path}, line {line}: {message}")


def read_table(
    path: PathLike,
    is_header: Callable[[list[str]], bool],
    wanted: str,
    *,
    advice: str = "Add that header, or rename the columns.",
    names: Sequence[str] | None = None,
) -> Table:
    """Find the delimiter and the header together: the first line that `is_header` accepts.

    With `names` there is no header, and so no title either: a first row that they do not fit
    is refused. Spaces separate cells only if nothing else does, since titles have spaces too.
    """

    def opening(line: str, delimiters: str) -> tuple[str, list[str]] | None:
        line = line.removeprefix("# ") if names is None else line  # as numpy.savetxt writes it
        splits = {x: _cells(line, x) for x in delimiters if x in line}
        for delimiter, cells in sorted(splits.items(), key=lambda split: -len(split[1])):
            header = cells if names is None else _fitted(names, len(cells))
            if len(header) > 1 and is_header([column_key(name) for name in header]):
                return delimiter, header
        return None

    csv.field_size_limit(max(csv.field_size_limit(), MAX_MEGABYTES * 10**6))
    text = read_text(path, MAX_MEGABYTES, wanted)
    for delimiters in (_DELIMITERS, " "):
        if (start := find_content(text, partial(opening, delimiters=delimiters))) is not None:
            break
    lines = text[start:].split("\n")
    if start is None or not (found := opening(lines[0], delimiters)):
        if (kind := kind_of(Path(path))) is not Kind.TEXT:
            raise kind.refusal(path, wanted)
        first = text.lstrip()[:80].partition("\n")[0]
        raise InputError(f"{path} is not {wanted}. It starts with {first!r}. {advice}")
    delimiter, header = found
    skipped = int(names is None)
    sample = next((row for x in lines[skipped:] if (row := _cells(x, delimiter))), [])
    above = pass_title(path, text[:start], lambda x: names or _alike(_cells(x, delimiter), sample))
    return Table(path, header, _rows(path, lines[skipped:], *found, len(above) + skipped))


def _fitted(names: Sequence[str], width: int) -> list[str]:
    """The header for a row of `width` cells, or none. The name "..." stands for the rest."""
    header = list(names)
    if "..." in header and width >= len(header):
        at = header.index("...")
        header[at : at + 1] = [f"column {at + k + 1}" for k in range(width - len(header) + 1)]
    return header if len(header) == width else []


def _alike(cells: list[str], row: list[str]) -> bool:
    """Whether most cells are numbers, words or phrases just where those of `row` are."""

    def shape(cell: str) -> tuple[bool, bool, bool]:
        return bool(cell), " " in cell, bool(re.fullmatch(r"[-+\d.,eE% ]+", cell))

    same = sum(shape(a) == shape(b) for a, b in zip(cells, row, strict=False))
    return same > 0.7 * max(len(cells), len(row))


def _cells(line: str, delimiter: str) -> list[str]:
    reader = csv.reader([line], delimiter=delimiter, skipinitialspace=True)
    cells = [x.strip() for x in next(reader, [])]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _rows(
    path: PathLike, lines: list[str], delimiter: str, header: list[str], above: int
) -> Iterator[tuple[int, list[str]]]:
    ended = (f"{line}\n" for line in [*lines, _END])
    reader, width = csv.reader(ended, delimiter=delimiter, skipinitialspace=True), len(header)
    done = 0
    for raw in reader:
        spanned, line = lines[done : reader.line_num], above + done + 1
        done = reader.line_num
        if not spanned:
            return
        whole_rows = len(spanned) > 1 and sum(x.count(delimiter) >= width - 1 for x in spanned)
        if done > len(lines) or whole_rows > 1:
            raise InputError(
                f"{path}, line {line}: a quote is left open, and would hide the rows below it. "
                "Close it, or remove it."
            )
        cells = list(map(str.strip, raw))
        if not any(cells) or cells[:width] == header:  # a blank row, or files joined together
            continue
        if len(cells) < width or any(cells[width:]):
            raise InputError(
                f"{path}, line {line}: the row has {len(cells)} cells, and the header has "
                f"{width}. Complete the row, or remove it."
            )
        yield line, cells[:width]
