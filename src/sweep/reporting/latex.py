"""A sheet as LaTeX that pdflatex compiles with `booktabs` alone, whatever its names hold."""

import re
import unicodedata

from sweep.reporting.sheet import Cell, Sheet, stacked

_MATHS = {
    "±": r"\pm",
    "×": r"\times",
    "−": "-",
    "≈": r"\approx",
    "▲": r"\bigtriangleup",
    "▼": r"\bigtriangledown",
    "²": "^2",
    **{
        letter: "\\" + unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
        for letter in "αβγδεζηθικλμνξπρστυφχψω"
    },
}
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
    "…": r"\dots{}",
    **{
        letter: f"\\{code}{{}}"
        for letter, code in zip("ßæÆœŒøØłŁ", ["ss", "ae", "AE", "oe", "OE", "o", "O", "l", "L"], strict=True)
    },
}
# The accents that LaTeX's default font has.
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327", "`'^~=u.\"rHvdc", strict=True)
)


def escape(text: str) -> str:
    escaped = "".join(map(_character, unicodedata.normalize("NFC", text)))
    # A hyphen before a number is a minus sign, and two hyphens are no dash.
    return re.sub(r"-(?=-)", "-{}", re.sub(r"(?:^|(?<=[ (])|(?<=\{\[\}))-(?=\d)", "$-$", escaped))


def _character(character: str) -> str:
    if character in _ESCAPES or (character.isascii() and character.isprintable()):
        return _ESCAPES.get(character, character)
    base, *marks = list(unicodedata.normalize("NFD", character))
    if base.isascii() and base.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{base}}}"
    code = f"{{[}}U+{ord(character):04X}]"
    # pdflatex has no font for other scripts. XeLaTeX and LuaLaTeX, which define \Uchar, take the document's.
    return rf"\ifdefined\Uchar {character}\else{code}\fi{{}}" if character.isprintable() else code


def _line(row: list[Cell]) -> str:
    return " & ".join(rf"\textbf{{{escape(own.text)}}}" if own.bold else escape(own.text) for own in row) + r" \\"


def latex(sheet: Sheet) -> str:
    """A `tabular`, then the notes as a paragraph. The source is a comment."""
    blocks = ["\n".join(map(_line, stacked(row))) for row in sheet.rows]
    between = "\n\\addlinespace\n" if any(cell.detail for row in sheet.rows for cell in row) else "\n"
    remarks = " ".join(filter(None, [sheet.title, *sheet.notes, *sheet.warnings]))
    lines = [
        f"% {sheet.source}" if sheet.source else "",
        rf"\begin{{tabular}}{{{''.join('r' if right else 'l' for right in sheet.right) or 'l'}}}",
        r"\toprule",
        _line(list(map(Cell, sheet.header))),
        r"\midrule",
        between.join(blocks),
        *([r"\midrule", *map(_line, sheet.footer)] if sheet.footer else []),
        r"\bottomrule",
        r"\end{tabular}",
        rf"\par\smallskip{{\footnotesize\raggedright\noindent {escape(remarks)}\par}}" if remarks else "",
    ]
    return "\n".join(filter(None, lines))
