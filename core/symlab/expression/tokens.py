"""A formula's tokens. What was pasted from NumPy, MATLAB, C++ or ROOT is put into our own words here."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from symlab.errors import InputError
from symlab.expression.printing.text import UNSIGNED_NUMBER, name_text
from symlab.expression.shapes import PASTED
from symlab.names import split_name

_LIBRARY = r"(?:np|numpy|math|jnp|torch|sp|sympy|scipy\.special|special)\.|(?:ROOT\.)?TMath(?:::|\.)|std::"
_TOKEN = re.compile(
    f"(?P<number>{UNSIGNED_NUMBER})"
    rf"|(?P<library>{_LIBRARY})?(?P<word>[^\W\d²³][^\W²³]*)"
    r"|(?P<quoted>`(?:[^`]|``)*`)"
    r"|(?P<sign>\*\*|<=|>=|==|!=|&&|\|\||\.[*/^]|\S)"
)
_SIGN_SPELLINGS = {"^": "**", "−": "-", "–": "-", "×": "*", "·": "*", "⋅": "*", "÷": "/"}
_SIGN_SPELLINGS |= {".^": "**", ".*": "*", "./": "/", "≤": "<=", "≥": ">=", "≠": "!="}
_LIBRARY_WORDS = {
    "pi": "π",
    "e": "exp(1)",
    "sq": "square",
    "twopi": "(2*π)",
    "minimum": "min",
    "maximum": "max",
}
# ROOT's predefined functions of x, with {0}, {1} and so on for their parameters.
_PREDEFINED = {
    "gaus": "{0}*exp(-0.5*(({x} - {1})/{2})^2)",
    "gausn": "{0}*gauss({x}, {1}, {2})",
    "expo": "exp({0} + {1}*{x})",
    "landau": "{0}*TMath::Landau({x}, {1}, {2})",
    "landaun": "{0}*landau({x}, {1}, {2})",
    **{
        f"pol{degree}": " + ".join(
            ["{0}", "{1}*{x}", *(f"{{{k}}}*{{x}}^{k}" for k in range(2, degree + 1))][: degree + 1]
        )
        for degree in range(21)
    },
}


class FormulaError(InputError):
    """A formula that cannot be read; `position` is the index of the offending character."""

    def __init__(self, problem: str, text: str, position: int) -> None:
        start = max(0, position - 40)
        excerpt = re.sub(r"\s", " ", text[start : position + 40])
        super().__init__(f"Character {position + 1}: {problem}\n{excerpt}\n{' ' * (position - start)}^")
        self.problem, self.position = problem, position


class Token(NamedTuple):
    kind: str
    text: str
    position: int


def tokens_of(text: str) -> list[Token]:
    """Return the tokens of a text, and one for its end. A library's name before a function is dropped."""
    tokens: list[Token] = []
    for match in _TOKEN.finditer(text):
        kind, word, position = match.lastgroup or "", match["word"], match.start()
        if library := match["library"]:
            pasted = (
                "TMath::" if "TMath" in library else "np." if library in ("np.", "numpy.") else ""
            ) + word
            spelt = [Token(kind, pasted, 0)] if pasted in PASTED else tokens_of(_own_word(word))[:-1]
            tokens += (token._replace(position=position) for token in spelt)
        elif (
            match[0] == ")"
            and tokens[-1:]
            and tokens[-1].text == "("
            and _is_called_constant(text, tokens[-1])
        ):
            tokens.pop()
        else:
            tokens.append(Token(kind, word or _SIGN_SPELLINGS.get(match[0], match[0]), position))
    return [*tokens, Token("end", "", len(text))]


def with_whole_names(tokens: Sequence[Token], text: str, columns: Sequence[str]) -> list[Token]:
    """Return the tokens with one for each column that is typed with its unit, such as U [V], but without backticks."""
    names = sorted((name for name in columns if name[-1:] in "])" and name in text), key=len, reverse=True)
    names, joined, end = [name for name in names if split_name(name)[1]], [], 0
    for token in tokens:
        name = next(
            (name for name in names if token.kind == "word" and text.startswith(name, token.position)), ""
        )
        if token.position >= end:
            joined.append(Token("quoted", name_text(name), token.position) if name else token)
            end = token.position + len(name) if name else 0
    return joined


def _own_word(word: str) -> str:
    return _LIBRARY_WORDS.get(word.lower(), word)


def _is_called_constant(text: str, bracket: Token) -> bool:
    """ROOT writes TMath::Pi() for π."""
    return text[: bracket.position].endswith(("Pi", "::E"))


def is_from_root(tokens: Sequence[Token], columns: Collection[str] = ()) -> bool:
    """Whether a formula has ROOT's parameters, such as `[0]`, its `x[0]`, or one of its predefined functions."""
    return any(
        _predefined(tokens, at, columns)
        or (token.text == "[" and not _follows_a_name(tokens, at))
        or (token.text == "x" and _index(tokens, at + 1, "[]") == 0)
        for at, token in enumerate(tokens)
    )


def with_plain_parameters(
    tokens: Sequence[Token], text: str, features: Sequence[str], others: Sequence[str]
) -> list[Token]:
    """Return the tokens with `p0` for `[0]` and `p[0]`, and with ROOT's `gaus`, `expo` and `polN` written out.

    In a formula of ROOT's, `x` is the table's one feature, unless a column has that name.
    """
    columns = {*features, *others, *(split_name(name)[0] for name in features)}
    is_root = is_from_root(tokens, columns)
    x = name_text(features[0]) if is_root and len(features) == 1 and "x" not in columns else "x"

    def name(stem: str, number: object) -> str:
        return f"{stem}{number}" + "_" * (f"{stem}{number}" in columns)

    def rewritten() -> Iterator[Token]:
        at = following = 0
        while at < len(tokens):
            token, index, new, length = tokens[at], _index(tokens, at + 1, "[]"), "", 1
            if _predefined(tokens, at, columns):
                if x == "x" and x not in columns:
                    problem = f'ROOT\'s {token.text} is a function of "x". Choose one feature (--features) to be that.'
                    raise FormulaError(problem, text, token.position)
                first, template = _index(tokens, at + 1, "()"), _PREDEFINED[token.text]
                following, length = (following, 1) if first is None else (first, 4)
                new = "(" + template.format(*(name("p", following + k) for k in range(21)), x=x) + ")"
                following += len(set(re.findall(r"\{\d+\}", template)))
            elif token.text == "x" and (index == 0 or is_root):
                new, length = x, 4 if index == 0 else 1
            elif token.kind == "word" and index is not None and token.text not in columns:
                new, length = name(token.text, index), 4
            elif token.text == "[" and not _follows_a_name(tokens, at) and _closes(tokens, at, "]"):
                inside = tokens[at + 1].text
                new, length = name("p", inside) if inside.isdigit() else name(inside, ""), 3
            yield from (
                (each._replace(position=token.position) for each in tokens_of(new)[:-1]) if new else [token]
            )
            at += length

    return list(rewritten())


def _follows_a_name(tokens: Sequence[Token], at: int) -> bool:
    return at > 0 and tokens[at - 1].kind in ("word", "quoted")


def _closes(tokens: Sequence[Token], at: int, bracket: str) -> bool:
    return at + 2 < len(tokens) and tokens[at + 2].text == bracket


def _index(tokens: Sequence[Token], at: int, brackets: str) -> int | None:
    """Return the whole number that stands alone in these brackets here."""
    is_enclosed = _closes(tokens, at, brackets[1]) and tokens[at].text == brackets[0]
    return (
        int(tokens[at + 1].text) if is_enclosed and re.fullmatch("[0-9]{1,4}", tokens[at + 1].text) else None
    )


def _predefined(tokens: Sequence[Token], at: int, columns: Collection[str]) -> bool:
    """A bare `landau` is a parameter, like the name of any shape of ours."""
    word = tokens[at].text
    if word not in _PREDEFINED or word in columns:
        return False
    is_bare = tokens[at + 1].text not in ("(", "[") and word != "landau"
    return is_bare or _index(tokens, at + 1, "()") is not None
