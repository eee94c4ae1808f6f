"""A table of results, which the page shows and which is also written as CSV and LaTeX."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from multicheck.analysis.findings import spread
from multicheck.data.outputs import defuse

_SMALLEST_P = 1e-300  # a float cannot go much lower, and a p-value is never 0
_LATEX = str.maketrans(
    {letter: f"\\{letter}" for letter in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",  # at the start of a row, [ and * would be read as options of the \\ before it
        "*": "{*}",
        "–": "--",
        "±": r"$\pm$",
        "−": "$-$",
        "χ": r"$\chi$",
        "²": "$^2$",
    }
)


@dataclass(frozen=True, slots=True)
class Cell:
    """`text` is for people. CSV gets `value` unrounded, and `std` in a column of its own."""

    text: str
    value: float | str | None = None
    std: float | None = None
    bold: bool = False


BLANK = Cell("–")


def words(text: str) -> Cell:
    return Cell(text, text)


def count(value: float) -> Cell:
    return Cell(f"{value:,.0f}" if value == round(value) else f"{value:,.1f}", value)


def number(value: float, style: str = ".3f") -> Cell:
    return Cell(format(value, style).replace("-", "−"), value)


def over_seeds(values: Sequence[float | None]) -> Cell:
    """Mean ± standard deviation of the seeds that have a value."""
    present = [value for value in values if value is not None]
    if not present:
        return BLANK
    mean, std = spread(present)
    return Cell(f"{mean:.3f}" if std is None else f"{mean:.3f} ± {std:.3f}", mean, std)


def p_value(p: float) -> Cell:
    return Cell(f"< {_SMALLEST_P}" if p < _SMALLEST_P else f"{p:.2e}" if p < 0.001 else f"{p:.3f}", p)


@dataclass(frozen=True, slots=True)
class Table:
    """`key` is the name of its files."""

    key: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    def is_text(self, column: int) -> bool:
        return any(isinstance(row[column].value, str) for row in self.rows)

    def write_csv(self, path: Path) -> None:
        has_std = [any(row[column].std is not None for row in self.rows) for column in range(len(self.header))]
        lines: list[list[tuple[object, object]]] = [[(name, f"{name} std") for name in self.header]]
        lines += [[(cell.value, cell.std) for cell in row] for row in self.rows]
        # The byte-order mark is how Excel knows UTF-8. Quotes keep a formula from starting after a semicolon.
        with path.open("w", encoding="utf-8-sig", newline="") as file:
            writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
            for line in lines:
                values = [value for pair, both in zip(line, has_std, strict=True) for value in pair[: 1 + both]]
                writer.writerow(defuse(value) if isinstance(value, str) else value for value in values)

    def latex(self) -> str:
        """A float for a document that loads booktabs and adjustbox, which shrinks a wide table to the page."""

        def line(cells: Sequence[Cell]) -> str:
            return " & ".join(rf"\textbf{{{_escape(c.text)}}}" if c.bold else _escape(c.text) for c in cells) + r" \\"

        alignment = "".join("l" if self.is_text(column) else "r" for column in range(len(self.header)))
        lines = [
            r"% Needs \usepackage{booktabs,adjustbox}",
            r"\begin{table}",
            r"\centering",
            r"\begin{adjustbox}{max width=\linewidth}",
            rf"\begin{{tabular}}{{{alignment}}}",
            r"\toprule",
            line([words(name) for name in self.header]),
            r"\midrule",
            *map(line, self.rows),
            r"\bottomrule",
            r"\end{tabular}",
            r"\end{adjustbox}",
            rf"\caption{{{_escape(self.caption)}}}",
            rf"\label{{tab:{self.key}}}",
            r"\end{table}",
        ]
        return "\n".join(lines) + "\n"


def _escape(text: str) -> str:
    return re.sub(r"[\s\x00-\x1f\x7f]+", " ", text).translate(_LATEX)
