"""The JMS message selector language, compiled to closures. `None` stands for both NULL and "unknown"."""

import math
import operator
from collections.abc import Callable, Mapping
from decimal import Decimal
from functools import cache, partial
from typing import Annotated, Any, Literal, NamedTuple

from lark import Lark, Token, Transformer, Tree, UnexpectedCharacters, UnexpectedToken, v_args
from lark.exceptions import VisitError
from pydantic import AfterValidator, Field

from .like import Like

MAX_LENGTH = 20_000
MAX_NESTING = 100

_GRAMMAR = r"""
?any: all (_OR all)*
?all: negation (_AND negation)*
?negation: NOT negation -> negate
    | sum
    | sum COMPARATOR sum -> compare
    | sum [NOT] _BETWEEN sum _AND sum -> between
    | sum [NOT] _IN "(" STRING ("," STRING)* ")" -> among
    | sum [NOT] _LIKE STRING [_ESCAPE STRING] -> like
    | sum _IS [NOT] NULL -> is_null
?sum: product (SIGN product)*
?product: signed (FACTOR signed)*
?signed: SIGN signed | atom
?atom: "(" any ")"
    | NAME -> name
    | QUOTED_NAME -> quoted_name
    | STRING -> string
    | EXACT -> exact
    | APPROXIMATE -> approximate
    | (TRUE | FALSE) -> boolean
    | NULL -> null

_OR: "or"i
_AND: "and"i
_BETWEEN: "between"i
_IN: "in"i
_LIKE: "like"i
_ESCAPE: "escape"i
_IS: "is"i
NOT: "not"i
NULL: "null"i
TRUE: "true"i
FALSE: "false"i
COMPARATOR: /<>|<=|>=|[=<>]/
SIGN: /[+-]/
FACTOR: /[*\/]/
NAME: /(?!\d)[\w$]+/
QUOTED_NAME: /"[^"]+"/
STRING: /'(?:[^']|'')*+'/
APPROXIMATE.2: /(?:(?:[0-9]+\.[0-9]*|\.[0-9]+)(?:e[+-]?[0-9]+)?[fd]?|[0-9]+(?:e[+-]?[0-9]+[fd]?|[fd]))(?![\w.])/i
EXACT: /(?:0x[0-9a-f]+|[0-9]+)l?(?![\w.])/i
%ignore /\s+/
"""

_Kind = Literal["a condition", "a number", "a string"]
_Values = Mapping[str, object]
_KINDS: dict[type, _Kind] = {bool: "a condition", int: "a number", float: "a number", str: "a string"}
_EQUALITIES = {"=": operator.eq, "<>": operator.ne}
_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_LONG = 2**63


class Selector:
    """A condition on a message's headers and properties. Blank text selects everything, as in JMS."""

    def __init__(self, text: str) -> None:
        self.selects_all = not text.strip()
        self._evaluate = _compile("TRUE" if self.selects_all else text)

    def matches(self, values: _Values) -> bool:
        """Whether the condition is true; one that is false or unknown does not match."""
        return self._evaluate(values) is True


def _checked(text: str) -> str:
    Selector(text)
    return text


SelectorText = Annotated[str, Field(json_schema_extra={"format": "jms-selector"}), AfterValidator(_checked)]
"""A job parameter that holds a selector."""


class _Term(NamedTuple):
    evaluate: Callable[[_Values], Any]
    kind: _Kind | None  # None for a name, whose kind only a message can tell
    position: int


class _Mistake(Exception):
    def __init__(self, position: int | None, problem: str) -> None:
        self.position = position or 0
        self.problem = problem


@cache
def _parser() -> Lark:
    # The basic lexer keeps keywords reserved everywhere, as JMS asks.
    return Lark(_GRAMMAR, start="any", parser="lalr", lexer="basic")


def _compile(text: str) -> Callable[[_Values], object]:
    if len(text) > MAX_LENGTH:
        raise ValueError(f"the selector has {len(text):,} characters; shorten it to {MAX_LENGTH:,}")
    try:
        return _expect("a condition", _translate(_parse(text))).evaluate
    except _Mistake as mistake:
        rest = text[mistake.position :]
        place = f"character {mistake.position + 1} ({rest[:20]!r})" if rest else "its end"
        raise ValueError(f"bad selector at {place}: {mistake.problem}") from None


def _parse(text: str) -> Tree[Token]:
    try:
        tree = _parser().parse(text)
    except UnexpectedCharacters as error:
        hints = {"'": "close this string with '", "!": "write <> for 'not equal' and NOT for negation"}
        raise _Mistake(error.pos_in_stream, hints.get(error.char, "this is no name, number or operator")) from None
    except UnexpectedToken as error:
        position = len(text) if error.token.type == "$END" else error.token.start_pos
        raise _Mistake(position, f"expected {_describe(error.accepts or error.expected)}") from None
    level, depth = [tree], 0
    while level := [child for node in level for child in node.children if isinstance(child, Tree)]:
        depth += 1
        if depth > MAX_NESTING:
            raise ValueError(f"the selector nests more than {MAX_NESTING} levels deep; flatten it")
    return tree


def _describe(expected: set[str]) -> str:
    if "NAME" in expected:
        return "a name or a value"
    words = {"STRING": "a string in single quotes", "LPAR": "'('", "RPAR": "')'", "COMMA": "','", "$END": "the end"}
    words |= dict.fromkeys(("COMPARATOR", "SIGN", "FACTOR"), "an operator")
    return " or ".join(sorted({words.get(name, name.lstrip("_")) for name in expected}))


def _translate(tree: Tree[Token]) -> _Term:
    try:
        return _Translator().transform(tree)
    except VisitError as error:
        raise error.orig_exc from None


def _expect(kind: _Kind, term: _Term) -> _Term:
    if term.kind not in (kind, None):
        raise _Mistake(term.position, f"expected {kind}, but this is {term.kind}")
    return term


def _kind(value: object) -> _Kind | None:
    return _KINDS.get(type(value)) or ("a number" if isinstance(value, int) else None)


def _constant(value: object, token: Token) -> _Term:
    return _Term(lambda _: value, _kind(value), token.start_pos or 0)


def _unquote(token: Token) -> str:
    return token[1:-1].replace("''", "'")


def _combine(decisive: bool, *terms: _Term) -> _Term:
    """OR when one true term decides, AND when one false term does."""
    parts = [_expect("a condition", term).evaluate for term in terms]

    def evaluate(values: _Values) -> bool | None:
        outcome: bool | None = not decisive
        for part in parts:
            value = part(values)
            if not isinstance(value, bool):
                outcome = None
            elif value == decisive:
                return value
        return outcome

    return _Term(evaluate, "a condition", terms[0].position)


def _apply(function: Callable[[Any], object], term: _Term, kind: _Kind) -> _Term:
    return _Term(lambda values: function(term.evaluate(values)), kind, term.position)


def _compare(left: _Term, symbol: str, right: _Term) -> _Term:
    ordered = symbol in _ORDERINGS
    if ordered:
        _expect("a number", left)
        _expect("a number", right)
    elif left.kind:
        _expect(left.kind, right)
    holds = (_EQUALITIES | _ORDERINGS)[symbol]

    def evaluate(values: _Values) -> bool | None:
        one, other = left.evaluate(values), right.evaluate(values)
        if one is None or other is None:
            return None
        kind = _kind(one)
        comparable = kind is not None and kind == _kind(other) and (kind == "a number" or not ordered)
        return comparable and bool(holds(one, other))

    return _Term(evaluate, "a condition", left.position)


def _test_string(term: _Term, negated: Token | None, test: Callable[[str], bool]) -> _Term:
    def evaluate(value: object) -> bool | None:
        return None if value is None else (isinstance(value, str) and test(value)) != bool(negated)

    return _apply(evaluate, _expect("a string", term), "a condition")


def _divide(one: float, other: float) -> float | None:
    """As Java does: whole numbers round toward zero, and only they cannot be divided by zero."""
    if isinstance(one, int) and isinstance(other, int):
        return abs(one) // abs(other) * (1 if (one < 0) == (other < 0) else -1) if other else None
    return one / other if other else one * math.copysign(math.inf, other)


def _calculate(symbol: str, one: Any, other: Any) -> float | None:
    if _kind(one) != "a number" or _kind(other) != "a number":
        return None
    result: float | None = _ARITHMETIC[symbol](one, other)
    return (result + _LONG) % (2 * _LONG) - _LONG if isinstance(result, int) else result


_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _divide,
}


@v_args(inline=True)
class _Translator(Transformer[Token, _Term]):
    """One method for each rule of the grammar."""

    def any(self, *terms: _Term) -> _Term:
        return _combine(True, *terms)

    def all(self, *terms: _Term) -> _Term:
        return _combine(False, *terms)

    def negate(self, _: Token, term: _Term) -> _Term:
        _expect("a condition", term)
        return _apply(lambda value: not value if isinstance(value, bool) else None, term, "a condition")

    def compare(self, left: _Term, symbol: Token, right: _Term) -> _Term:
        return _compare(left, str(symbol), right)

    def between(self, term: _Term, negated: Token | None, low: _Term, high: _Term) -> _Term:
        if negated:
            return _combine(True, _compare(term, "<", low), _compare(term, ">", high))
        return _combine(False, _compare(term, ">=", low), _compare(term, "<=", high))

    def among(self, term: _Term, negated: Token | None, *strings: Token) -> _Term:
        return _test_string(term, negated, frozenset(map(_unquote, strings)).__contains__)

    def like(self, term: _Term, negated: Token | None, pattern: Token, escape: Token | None) -> _Term:
        if escape and len(_unquote(escape)) != 1:
            raise _Mistake(escape.start_pos, "ESCAPE takes exactly one character")
        try:
            like = Like(_unquote(pattern), _unquote(escape) if escape else None)
        except ValueError as error:
            raise _Mistake(pattern.start_pos, str(error)) from None
        return _test_string(term, negated, like.matches)

    def is_null(self, term: _Term, negated: Token | None, _: Token) -> _Term:
        return _apply(lambda value: (value is None) != bool(negated), term, "a condition")

    def sum(self, first: _Term, *rest: Any) -> _Term:
        _expect("a number", first)
        steps = [(str(symbol), _expect("a number", term)) for symbol, term in zip(rest[::2], rest[1::2], strict=True)]

        def evaluate(values: _Values) -> object:
            result = first.evaluate(values)
            for symbol, term in steps:
                result = _calculate(symbol, result, term.evaluate(values))
            return result

        return _Term(evaluate, "a number", first.position)

    product = sum

    def signed(self, sign: Token, term: _Term) -> _Term:
        return _apply(partial(_calculate, str(sign), 0), _expect("a number", term), "a number")

    def name(self, token: Token) -> _Term:
        name = token.strip('"')

        def evaluate(values: _Values) -> object:
            value = values.get(name)
            return float(value) if isinstance(value, Decimal) else value

        return _Term(evaluate, None, token.start_pos or 0)

    def quoted_name(self, token: Token) -> _Term:
        # AMQP headers often hold a hyphen. Anything else in double quotes was most likely meant as a string.
        if "-" not in token and "." not in token:
            raise _Mistake(token.start_pos, "put a string in single quotes; double ones are for names with - or .")
        return self.name(token)

    def string(self, token: Token) -> _Term:
        return _constant(_unquote(token), token)

    def exact(self, token: Token) -> _Term:
        digits = token.lower().removesuffix("l")
        try:
            number = int(digits, 16 if digits.startswith("0x") else 8 if digits.startswith("0") else 10)
        except ValueError:
            raise _Mistake(token.start_pos, "this is no whole number; a leading 0 means octal, as in Java") from None
        if number > _LONG:
            raise _Mistake(token.start_pos, "this does not fit in 64 bits; write it with a decimal point")
        return _constant(number, token)

    def approximate(self, token: Token) -> _Term:
        return _constant(float(token.rstrip("fFdD")), token)

    def boolean(self, token: Token) -> _Term:
        return _constant(token.type == "TRUE", token)

    def null(self, token: Token) -> _Term:
        raise _Mistake(token.start_pos, "nothing is equal or unequal to NULL; write IS NULL or IS NOT NULL")
