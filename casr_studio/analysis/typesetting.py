"""Tables as plain text, Markdown and LaTeX. The first row is the header."""

import re
from collections.abc import Sequence

Table = Sequence[Sequence[str]]

_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "±": r"$\pm$",
}


def _padded(rows: Table, text_columns: int) -> list[list[str]]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        [
            cell.ljust(widths[i]) if i < text_columns else cell.rjust(widths[i])
            for i, cell in enumerate(row)
        ]
        for row in rows
    ]


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def as_text(rows: Table, text_columns: int = 1) -> str:
    """Align the first `text_columns` to the left, and the numbers after them to the right."""
    cells = _padded([list(map(_printable, row)) for row in rows], text_columns)
    return "\n".join("  ".join(row).rstrip() for row in cells)


def as_markdown(rows: Table, text_columns: int = 1, caption: str = "") -> str:
    def escaped(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", _printable(text))

    header, *body = _padded([list(map(escaped, row)) for row in rows], text_columns)
    rule = ["-" * max(len(c) - 1, 2) + "-:"[i >= text_columns] for i, c in enumerate(header)]
    table = "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *body))
    return f"{table}\n{escaped(caption)}\n" if caption else table


def as_latex(rows: Table, text_columns: int = 1, caption: str = "") -> str:
    """Return a table for the booktabs package. A row with a first cell starts a new block."""

    def escaped(text: str) -> str:
        text = "".join(_LATEX.get(character, character) for character in _printable(text))
        return re.sub(r"^-(?=\d)", "$-$", text)

    columns = "l" * text_columns + "r" * (len(rows[0]) - text_columns)
    lines = [r"\begin{table*}", r"\centering\footnotesize", rf"\caption{{{escaped(caption)}}}"]
    lines += [rf"\begin{{tabular}}{{{columns}}}", r"\toprule"]
    for index, row in enumerate(rows):
        lines += [r"\midrule"] * bool(index and row[0])
        lines.append(" & ".join(map(escaped, row)) + r" \\")
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", r"\end{table*}", ""])
