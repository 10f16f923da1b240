"""Render tables as LaTeX, in which any text stays text and any engine compiles it."""

import re
from collections.abc import Sequence

from anc_lightning.reporting.table import Table

_ROWS_A_PAGE = 40
_SYMBOLS = {
    **{symbol: f"\\{symbol}" for symbol in "#$%&_{}"},
    # After the \\ that ends a row, a bare [ or * would be read as part of it.
    **{symbol: f"{{{symbol}}}" for symbol in "[]*"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    "±": r"$\pm$",
}
_ANY_ENGINE = re.compile("[ -~À-ÏÑ-ÖØ-Ýß-ïñ-öø-ýÿ]")


def escape(text: str) -> str:
    def letter(symbol: str) -> str:
        if symbol in _SYMBOLS or _ANY_ENGINE.match(symbol):
            return _SYMBOLS.get(symbol, symbol)
        # pdfLaTeX would stop at it, so there it shows as its code. XeLaTeX and LuaLaTeX get it.
        code = f"{ord(symbol):04X}"
        return rf'{{\ifdefined\Umathchar\char"{code}\else{{[U+{code}]}}\fi}}'

    plain = "".join(map(letter, " ".join(text.split())))
    return re.sub(r"(?<![^ (])-(?=\d)", "$-$", plain).replace("--", "-{}-")


def to_latex(tables: Sequence[Table], labelled: bool = True) -> str:
    """Floats to \\input. One that is wider than the text is shrunk to fit."""
    labels = [rf"\label{{tab:{own.stem}{f'-{n}' * (n > 1)}}}" for n, own in enumerate(tables, 1)]
    floats = [
        _float(table, start, label if labelled and not start else "")
        for table, label in zip(tables, labels, strict=True)
        for start in range(0, len(table.rows), _ROWS_A_PAGE)
    ]
    return "\n".join([r"% Needs \usepackage{booktabs,graphicx}", *floats])


def to_document(tables: Sequence[Table]) -> str:
    preamble = [
        r"\documentclass{article}",
        r"\usepackage[margin=2cm]{geometry}",
        r"\usepackage{booktabs,graphicx}",
        r"\begin{document}",
    ]
    pages = (
        rf"\renewcommand{{\thetable}}{{{table.number}}}"
        + f"\n{to_latex([table], labelled=False)}\\clearpage"
        for table in tables
    )
    return "\n".join([*preamble, *pages, r"\end{document}", ""])


def _float(table: Table, start: int, label: str) -> str:
    def line(cells: Sequence[str]) -> str:
        return " & ".join(map(escape, cells)) + r" \\"

    body = [
        ("\\midrule\n" if number == table.rule_above else "") + line(row)
        for number, row in list(enumerate(table.rows))[start : start + _ROWS_A_PAGE]
    ]
    return "\n".join(
        [
            r"\begin{table}[htbp]",
            r"\centering\small",
            rf"\caption{{{escape(table.title)}{' (continued)' if start else ''}.}}{label}",
            r"\smallskip",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}",
            r"\toprule",
            line(table.header),
            r"\midrule",
            *body,
            r"\bottomrule",
            r"\end{tabular}}",
            rf"\par\smallskip\parbox{{\linewidth}}{{\footnotesize {escape(table.notes)}}}",
            r"\end{table}",
            "",
        ]
    )
