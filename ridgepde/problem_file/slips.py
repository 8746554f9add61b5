"""Slips that YAML reads as something else, or refuses in words of its own."""

import re

from ridgepde.symbolic.text.commas import THOUSANDS, comma_advice

DECIMAL_COMMA = re.compile(rf"(?<![\w.])(?:{THOUSANDS}|\d+,\d+(?![\d.]))")


def cut_expression(value: str, rest: str) -> str | None:
    """The message, if a comma inside brackets or braces ended the unquoted `value` early. `rest` follows it."""
    depth = value.count("(") - value.count(")")
    if depth > 0 and rest.lstrip().startswith(","):
        tail = ""
        for character in rest:
            if character in "}]\n" or (character == "," and depth <= 0):
                break
            depth += (character == "(") - (character == ")")
            tail += character
        if depth <= 0:
            whole = f"{value}{tail}".strip()
            return f'inside braces or brackets a comma ends the value, so quote the expression: "{whole}"'
    return None


def cut_number(value: str, rest: str) -> str | None:
    """The message, if a decimal comma ended the unquoted `value` of a key inside braces."""
    whole, fraction = (
        re.search(r"(?<![\w.])\d+$", value[-40:]),
        re.match(r"((?:,\d{3})+\.\d*|(?:,\d+)+)[^:,}]*([,}]|$)", rest),
    )
    return decimal_comma(whole[0] + fraction[1]) if whole and fraction else None


def decimal_comma(text: str) -> str | None:
    """The message, if `text` holds what may be a decimal comma."""
    found = DECIMAL_COMMA.search(text)
    return found and comma_advice(found[0])


def decimal_comma_in_list(text: str) -> str | None:
    """The same for a list of plain entries, where a comma counts only if others are spaced: [0,5, 1], not [0,5]."""
    return decimal_comma(text) if re.search(r",\s|\s,|;|,0\d", text) else None


def syntax_remedy(problem: str, line: str) -> str:
    """What to try when YAML reports `problem` on `line`."""
    if re.match(r" *\t", line):
        return "Indent with spaces, not tabs."
    if line.startswith("```"):
        return "Remove the lines of backticks."
    if any(character.isspace() and not character.isascii() for character in line):
        return "The line holds an unusual kind of space: retype it with plain spaces."
    if "escape" in problem or "hexdecimal" in problem:
        return "Put a path with backslashes in single quotes, or use forward slashes."
    if re.match(r"[\s-]*\w+\s*=[^=]", line):
        return "Write 'key: value', with a colon instead of '='."
    if re.search(r"[A-Za-z]:[^\s\\/]", line):
        return "Put a space after each colon."
    return "Check the indentation and that brackets and quotes are closed, and quote any value that holds : , { or [."
