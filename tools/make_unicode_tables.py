"""Writes src/text/unicode_tables.inc from Python's copy of the Unicode Character Database."""

import sys
import textwrap
import unicodedata
from pathlib import Path

UNSPACED_SCRIPTS = (
    "CJK UNIFIED",
    "CJK COMPATIBILITY IDEOGRAPH",
    "HIRAGANA LETTER",
    "KATAKANA LETTER",
)


def kind(character: str) -> str:
    category = unicodedata.category(character)
    if character.isspace() or character == "\u200b":
        return "SPACE"
    if category == "Pd" or character == "/":
        return "DASH"
    if category[0] == "M":
        return "MARK"
    if category[0] in "LN":
        return (
            "UNSPACED" if unicodedata.name(character, "").startswith(UNSPACED_SCRIPTS) else "LETTER"
        )
    return "OTHER"


def kind_runs() -> list[str]:
    runs, previous = [], None
    for code in range(sys.maxunicode + 1):
        # Unassigned code points join the run before them, which keeps the table short.
        if unicodedata.category(chr(code)) != "Cn" and kind(chr(code)) != previous:
            previous = kind(chr(code))
            runs.append(f"{{0x{code:x},{previous}}},")
    return runs


def case_pairs() -> list[str]:
    swapped = ((code, chr(code).swapcase()) for code in range(0x10000))
    return [
        f"{{0x{code:x},0x{ord(other):x}}},"
        for code, other in swapped
        if len(other) == 1 and ord(other) != code
    ]


def accented_letters() -> list[str]:
    entries = []
    for code in range(0x3100):
        parts = unicodedata.decomposition(chr(code)).split()
        is_composed = unicodedata.normalize("NFC", chr(code)) == chr(code)
        if len(parts) == 2 and parts[0][0] != "<" and chr(code).isalpha() and is_composed:
            entries.append(f"{{0x{code:x},0x{int(parts[0], 16):x},0x{int(parts[1], 16):x}}},")
    return entries


def table(declaration: str, entries: list[str]) -> str:
    return f"static const {declaration}[] = {{\n{textwrap.fill(' '.join(entries), 100)}\n}};\n"


def main() -> None:
    header = f"// Made by tools/make_unicode_tables.py from Unicode {unicodedata.unidata_version}. Do not edit.\n"
    tables = [
        table("kind_run kind_runs", kind_runs()),
        table("case_pair case_pairs", case_pairs()),
        table("accented_letter accented_letters", accented_letters()),
    ]
    (Path(__file__).parents[1] / "src/text/unicode_tables.inc").write_text(
        "\n".join([header, *tables])
    )


if __name__ == "__main__":
    main()
