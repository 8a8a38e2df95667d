"""A table as LaTeX that pdflatex compiles whatever its names hold. It needs `booktabs`, and `graphicx` to shrink."""

# ruff: noqa: RUF001 (letters that look alike are its subject)
import re
import textwrap
import unicodedata
from functools import lru_cache
from itertools import zip_longest
from typing import NamedTuple

from sweep.reporting.tables.display import DisplayTable, TableCell

# In characters and lines: what an `article` holds at its normal size, and a column of text in a wider table.
_PAGE_WIDTH, _PAGE_LINES, _COLUMN_WIDTH = 60, 36, 24
# Without graphicx, a table keeps its size.
_SHRINK = r"\providecommand{\resizebox}[3]{#3}\noindent\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}"
_SMALL = r"\footnotesize\setlength{\tabcolsep}{3pt}"


def _greek_name(letter: str) -> str:
    return unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")


def _commands(symbols: str, names: str) -> dict[str, str]:
    return {symbol: f"\\{name}" for symbol, name in zip(symbols, names.split(), strict=True)}


_MATHS = {
    **{"−": "-", "°": r"^\circ", "′": "'", "²": "^2", "⁺": "^+", "⁻": "^-"},
    **_commands("±∓×·≈∼≠≡∝≤≥≪≫", "pm mp times cdot approx sim neq equiv propto leq geq ll gg"),
    **_commands("∈⊂∩∪∅∞∆∑∏√∂∇ℓ", "in subset cap cup emptyset infty Delta sum prod surd partial nabla ell"),
    **_commands("→←↔⇒↑↓▲▼", "to gets leftrightarrow Rightarrow uparrow downarrow bigtriangleup bigtriangledown"),
    **{letter: "\\" + _greek_name(letter) for letter in "αβγδεζηθικλμνξπρστυφχψω"} | {"ς": r"\varsigma"},
    **{letter: "\\" + _greek_name(letter).title() for letter in "ΓΔΘΛΞΠΣΥΦΨΩ"},
}
_LETTERS = _commands("ßæÆœŒøØłŁ…", "ss ae AE oe OE o O l L dots")
_ONLY_IN_T1 = _commands(
    "ðÐþÞđĐŋŊ«»‚„", "dh DH th TH dj DJ ng NG guillemotleft guillemotright quotesinglbase quotedblbase"
)
# LaTeX itself knows these in UTF-8, with its default fonts.
_KNOWN = "¡¢£¤¥¦§¨©ª¬®¯´¶º¼½¾¿÷ıƒ–—‘’“”†‡•‰‱‖฿₡₤₦₩₫€₱№™"
_ESCAPES = {
    **{symbol: f"\\{symbol}" for symbol in "&%$#_{}"},
    **{symbol: f"${code}$" for symbol, code in _MATHS.items()},
    # After a row's \\, these would be read as its arguments.
    **{symbol: f"{{{symbol}}}" for symbol in "[*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\`{}",
    '"': r'\texttt{"}',
    "\u2010": "-",
    **dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True)),
    **{symbol: symbol for symbol in _KNOWN},
    **{letter: f"{command}{{}}" for letter, command in _LETTERS.items()},
    **{letter: rf"\UseTextSymbol{{T1}}{{{command}}}" for letter, command in _ONLY_IN_T1.items()},
}
_ACCENTS = {
    **dict(zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308", "`'^~=u.\"", strict=True)),
    **dict(zip("\u030a\u030b\u030c\u0323\u0326\u0327", ["r", "H", "v", "d", "textcommabelow", "c"], strict=True)),
    "\u0328": r"UseTextAccent{T1}{\k}",
}
_RAISED_OR_LOWERED = {"<super>": r"\textsuperscript", "<sub>": r"\textsubscript"}


def escape(text: str) -> str:
    escaped = unicodedata.normalize("NFC", text).translate(_CHARACTERS)
    if "-" not in escaped:
        return escaped
    # A hyphen before a number is a minus sign, and two hyphens are no dash.
    return _DASH.sub("-{}", _MINUS.sub("$-$", escaped))


class _Characters(dict[int, str]):
    """A table for `str.translate` that fills itself."""

    def __missing__(self, code: int) -> str:
        return self.setdefault(code, _character(chr(code)))


_CHARACTERS = _Characters()
_MINUS, _DASH = re.compile(r"-(?:(?<=^-)|(?<=[ (]-)|(?<=\{\[\}-))(?=\d)"), re.compile(r"-(?=-)")


def _character(character: str) -> str:
    if character in _ESCAPES or (character.isascii() and character.isprintable()):
        return _ESCAPES.get(character, character)
    # Unicode takes the others apart: into a letter and an accent, or plainer signs, as ℃ into °C and µ into μ.
    base, *marks = list(unicodedata.normalize("NFD", character))
    if base.isascii() and base.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{base}}}"
    plainer = unicodedata.normalize("NFKC", character)
    if plainer != character and "U+" not in (spelled := plainer.translate(_CHARACTERS)):
        command = _RAISED_OR_LOWERED.get(unicodedata.decomposition(character).partition(" ")[0])
        return f"{command}{{{spelled}}}" if command else spelled
    code = f"{{[}}U+{ord(character):04X}]"
    # pdflatex has no font for other scripts. XeLaTeX and LuaLaTeX, which define \Uchar, take the document's.
    return rf"\ifdefined\Uchar {character}\else{code}\fi{{}}" if character.isprintable() else code


def _cell_lines(cell: TableCell, width: int) -> tuple[str, ...]:
    lines = _wrapped(cell.text, width)
    if cell.bold:
        lines = tuple(rf"\textbf{{{line}}}" for line in lines)
    return lines + _wrapped(cell.detail, width) or ("",)


@lru_cache(2**16)  # a report sets most cells more than once
def _wrapped(text: str, width: int) -> tuple[str, ...]:
    fits = 0 < len(text) <= width and text.isprintable() and not text.endswith(" ")
    return (escape(text),) if fits else tuple(map(escape, textwrap.wrap(text, width)))


def _widths(table: DisplayTable) -> tuple[list[int], bool]:
    """Each column's width, and whether the table is wide. Then headers and text wrap, but never numbers."""
    columns = [[row[j] for row in (*table.rows, *table.footer)] for j in range(len(table.header))]
    bodies = [max([1, *(len(text) for cell in column for text in (cell.text, cell.detail))]) for column in columns]
    natural = list(map(max, bodies, map(len, table.header)))
    if sum(natural) + 2 * len(natural) <= _PAGE_WIDTH:
        return natural, False
    words = [max(map(len, re.split(r" |(?<=-)", text))) for text in table.header]
    parts = zip(bodies, words, table.right, strict=True)
    return [max(body if right else min(body, _COLUMN_WIDTH), word) for body, word, right in parts], True


class LatexParts(NamedTuple):
    """`latex` joins these. So does a report's script, for the rows and columns that it shows."""

    comments: list[str]
    opening: str  # of each tabular, up to the alignment of its columns
    cells: list[list[tuple[str, ...]]]  # the lines of each, in the header, the rows and the footer
    page_lines: int
    remarks: str  # a paragraph, less its end


def latex_parts(table: DisplayTable) -> LatexParts:
    widths, wide = _widths(table)
    rows = [list(map(TableCell, table.header)), *table.rows, *table.footer]
    remarks = escape(table.caption())
    return LatexParts(
        [f"% {line}" for line in (*table.source, table.key) if line],
        "{" + (_SMALL if wide else "") + _SHRINK + "{%\n\\begin{tabular}",
        [list(map(_cell_lines, row, widths)) for row in rows],
        _PAGE_LINES,
        remarks and rf"\par\smallskip{{\footnotesize\raggedright\noindent {remarks}",
    )


def latex(table: DisplayTable) -> str:
    """A `tabular` for each page's worth of rows, then the notes as a paragraph. The source and key are comments."""
    parts = latex_parts(table)
    header, *lines = ([" & ".join(line) + r" \\" for line in zip_longest(*row, fillvalue="")] for row in parts.cells)
    rows, footer = lines[: len(table.rows)], lines[len(table.rows) :]
    tallest = max(map(len, rows), default=1)
    between, size = "\n\\addlinespace\n" if tallest > 1 else "\n", max(1, parts.page_lines // tallest)
    bodies = [between.join(map("\n".join, rows[i : i + size])) for i in range(0, max(len(rows), 1), size)]
    if footer:
        bodies[-1] += "\n".join(["", r"\midrule", *map("\n".join, footer)])
    alignment = "".join("r" if right else "l" for right in table.right) or "l"
    head = [f"{parts.opening}{{{alignment}}}", r"\toprule", *header, r"\midrule"]
    tabulars = ["\n".join(filter(None, [*head, body, r"\bottomrule", r"\end{tabular}}}"])) for body in bodies]
    remarks = [parts.remarks + r"\par}"] if parts.remarks else []
    return "\n".join([*parts.comments, "\n\\par\\medskip\n".join(tabulars), *remarks])
