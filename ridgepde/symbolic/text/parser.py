"""Expression text to UFL. The text is only ever parsed, never run."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from math import pi
from typing import NoReturn

from ridgepde.errors import InputError
from ridgepde.symbolic.text.commas import THOUSANDS, comma_advice
from ridgepde.symbolic.text.terms import ARITIES, COMPARISONS, Term, applied, folded

MAX_LENGTH = 100_000  # characters of one expression
MAX_NESTING = 100  # levels of one expression, with its definitions written out
MAX_SIZE = 20_000  # operations and operands of one expression, with its definitions written out

NAME = r"[^\W\d]\w*"
WORDS = ("and", "or", "not")
_NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?:[jJ](?!\w))?"
_TOKEN = re.compile(rf"(?P<number>{_NUMBER})|(?P<name>{NAME})|\*\*|[<>=!]=|\S")
_TYPOGRAPHY = str.maketrans({"−": "-", "–": "-", "×": "*", "·": "*", "≤": "<=", "≥": ">=", "≠": "!="})
_SUPERSCRIPT = re.compile("⁻?[⁰¹²³⁴-⁹]+")
_DECIMAL_COMMA = re.compile(rf"(?<![\w.])(?:{THOUSANDS}|[0-9]+,[0-9]+)")
_HINTS = {
    "=": "compare with ==",
    "&": "write 'and'",
    "|": "write 'or', or abs(...)",
    "[": "the coordinates are x, y, z",
}
_UNITS, _IMAGINARY = ("i", "j", "I"), "an imaginary number is written as 1j or 2.5j"
# How tightly each operator binds; the operands of one level form a chain.
_LEVELS = {"or": 1, "and": 2, **dict.fromkeys(COMPARISONS, 4), "+": 5, "-": 5, "*": 6, "/": 6, "^": 8, "**": 8}
_NOT, _SIGN = 3, 7


def quoted(text: object) -> str:
    """Users' text for a message: short, and with control characters escaped."""
    text = str(text)
    return repr(text if len(text) <= 80 else text[:77] + "...")


def suggestion(word: str, choices: Sequence[str]) -> str:
    """'; did you mean …?' with the nearest choice, or nothing."""
    by_case = {choice.lower(): choice for choice in choices}
    nearest = get_close_matches(word[:80].lower(), by_case, n=1)
    return f"; did you mean {quoted(by_case[nearest[0]])}?" if nearest else ""


def parse(text: str, names: Mapping[str, Term], missing: Mapping[str, str]) -> Term:
    """`missing` says, of names that have a meaning elsewhere, why they have none here."""
    if len(text) > MAX_LENGTH:
        raise InputError(f"{quoted(text)} is longer than the limit of {MAX_LENGTH:,} characters; shorten it")
    return _Parser(text, names, missing).whole()


@dataclass(frozen=True)
class _Token:
    text: str
    kind: str | None
    start: int


class _Parser:
    def __init__(self, text: str, names: Mapping[str, Term], missing: Mapping[str, str]) -> None:
        self.text, self.names, self.missing = text, names, missing
        plain = _SUPERSCRIPT.sub(lambda power: f"^({unicodedata.normalize('NFKC', power[0])})", text)
        self.plain = unicodedata.normalize("NFC", plain).translate(_TYPOGRAPHY)
        self.tokens = [_Token(match[0], match.lastgroup, match.start()) for match in _TOKEN.finditer(self.plain)]
        self.tokens.append(_Token("", None, len(self.plain)))
        self.position = self.nesting = 0

    @property
    def next(self) -> str:
        return self.tokens[self.position].text

    def take(self) -> _Token:
        self.position += 1
        return self.tokens[self.position - 1]

    def fail(self, cause: str) -> NoReturn:
        raise InputError(f"in {quoted(self.text)}: {cause}")

    def refuse_decimal_comma(self, start: int, end: int) -> None:
        if match := _DECIMAL_COMMA.search(self.plain, start, end):
            self.fail(f"{comma_advice(match[0])}, or put a space after a comma that separates arguments")

    def unexpected(self, expected: str) -> NoReturn:
        token = self.tokens[self.position]
        if not token.text:
            self.fail(f"it ends where {expected} is expected; if it holds commas inside YAML's brackets, quote it")
        if token.text == ",":
            self.refuse_decimal_comma(self.tokens[max(self.position - 1, 0)].start, len(self.plain))
            self.fail("a comma may only separate a function's arguments; write a vector as a list of expressions")
        follows_operand = expected != "a value" and (token.kind or token.text == "(")
        hint = "write * to multiply" if follows_operand else _HINTS.get(token.text, f"{expected} is expected")
        if token.text in _UNITS and token.text not in self.names:
            hint = _IMAGINARY
        self.fail(f"unexpected {quoted(token.text)} at character {token.start + 1}; {hint}")

    def whole(self) -> Term:
        term = self.expression(0)
        if self.next:
            self.unexpected("an operator")
        return term

    def built(self, build: Callable[..., Term], *arguments: object) -> Term:
        try:
            term = build(*arguments)
        except InputError as error:
            self.fail(str(error))
        if term.size > MAX_SIZE or term.depth > MAX_NESTING:
            self.fail(
                f"with its definitions written out it passes the limit of {MAX_SIZE:,} operations "
                f"or {MAX_NESTING} levels of nesting; simplify it"
            )
        return term

    def expression(self, least: int) -> Term:
        """Everything up to an operator that binds less tightly than `least`."""
        self.nesting += 1
        if self.nesting > MAX_NESTING:
            self.fail(f"it passes the limit of {MAX_NESTING} levels of nesting; simplify it")
        term = self.operand()
        while (level := _LEVELS.get(self.next, -1)) >= least:
            operators, operands = [], [term]
            while _LEVELS.get(self.next) == level:
                operators.append(self.take().text)
                # A power takes the powers to its right with it.
                operands.append(self.expression(level if level == _LEVELS["^"] else level + 1))
                if len(operands) > MAX_SIZE // 2:
                    self.fail(f"it passes the limit of {MAX_SIZE:,} operations; simplify it")
            term = self.built(folded, operators, operands)
        self.nesting -= 1
        return term

    def operand(self) -> Term:
        if self.next in ("-", "+", "not"):
            operator = self.take().text
            inner = self.expression(_NOT if operator == "not" else _SIGN)
            return inner if operator == "+" else self.built(applied, "not" if operator == "not" else "negate", inner)
        if self.next == "(":
            self.take()
            term = self.expression(0)
            self.close()
            return term
        if self.tokens[self.position].kind is None or self.next in WORDS:
            self.unexpected("a value")
        token = self.take()
        if token.kind == "number":
            return self.built(Term.number, (complex if token.text[-1] in "jJ" else float)(token.text))
        if token.text in self.names:
            return self.names[token.text]
        if token.text.lower() in ("pi", "π"):
            return Term(pi)
        if token.text.lower() in ARITIES:
            return self.call(token)
        if token.text in self.missing:
            self.fail(self.missing[token.text])
        if self.next == "(":
            remedy = suggestion(token.text, [*ARITIES]) or f"; the functions are {', '.join(ARITIES)}"
            self.fail(f"unknown function {quoted(token.text)}{remedy}")
        known = [*self.names]
        remedy = suggestion(token.text, known) or f"; add it under define, or use {', '.join(known[:20])}"
        self.fail(f"unknown name {quoted(token.text)}{remedy}" + f"; {_IMAGINARY}" * (token.text in _UNITS))

    def close(self) -> _Token:
        if self.next != ")":
            self.unexpected("')'")
        return self.take()

    def call(self, token: _Token) -> Term:
        name = token.text.lower()
        if self.next != "(":
            self.fail(f"{name} is a function; write {name}(...)")
        arguments: list[Term] = []
        while not arguments or self.next == ",":
            self.take()
            arguments.append(self.expression(0))
        end, arity = self.close().start, ARITIES[name]
        if len(arguments) > arity:
            self.refuse_decimal_comma(token.start, end)
            if name in ("min", "max"):
                return self.built(folded, [name] * (len(arguments) - 1), arguments)
        if len(arguments) != arity:
            self.fail(f"{name} takes {arity} argument{'s' * (arity > 1)}, not {len(arguments)}")
        return self.built(applied, name, *arguments)
