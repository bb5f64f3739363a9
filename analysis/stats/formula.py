"""Reads lme4's formulas. The text is only ever parsed: no part of it runs as code.

mixedlm has a parser too, but it knows no brackets or functions, and reads ``a * b:c`` unlike R.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, NoReturn

from stimuli_tools.common.errors import InputError

FUNCTIONS = ("log", "log1p", "sqrt", "scale", "factor")
MAX_CHARACTERS = 2000
MAX_BRACKETS = 60
MAX_TERMS = 128
_NAME = r"[^\W\d][\w.]*"
_TOKEN = re.compile(rf"`[^`]+`|{_NAME}|\d+|\|\||\*\*|\S")


class Variable(NamedTuple):
    """A column, as it is, raised to a power, or passed through one of `FUNCTIONS`."""

    column: str
    function: str = ""
    power: int = 1

    def __str__(self) -> str:
        name = self.column if re.fullmatch(_NAME, self.column) else f"`{self.column}`"
        if self.power != 1:
            return f"I({name}^{self.power})"
        return f"{self.function}({name})" if self.function else name


Term = tuple[Variable, ...]
"""The variables that interact. The intercept has none."""
INTERCEPT: Term = ()


class Random(NamedTuple):
    """Terms whose effects vary between the groups of `group`."""

    terms: tuple[Term, ...]
    group: Term
    correlated: bool = True


@dataclass(frozen=True)
class Formula:
    """A model's outcome, its fixed terms from the simplest on, and its random effects."""

    outcome: Variable
    fixed: tuple[Term, ...]
    random: tuple[Random, ...] = ()
    failures: Variable | None = None
    """With ``cbind(successes, failures)``, the outcome counts the successes."""

    @property
    def variables(self) -> list[Variable]:
        terms = [*self.fixed, *(t for each in self.random for t in (*each.terms, each.group))]
        outcomes = [self.outcome, *([self.failures] if self.failures else [])]
        return list(dict.fromkeys([*outcomes, *(variable for term in terms for variable in term)]))

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(variable.column for variable in self.variables))

    @property
    def fixed_text(self) -> str:
        """The formula without its random effects."""
        outcome = f"cbind({self.outcome}, {self.failures})" if self.failures else self.outcome
        terms = [term_name(term) for term in self.fixed if term]
        start = ["0"] if INTERCEPT not in self.fixed else [] if terms else ["1"]
        return f"{outcome} ~ {' + '.join(start + terms)}"


def term_name(term: Term) -> str:
    return ":".join(map(str, term)) or "(Intercept)"


def parse(text: str) -> Formula:
    """Read a formula, or raise an `InputError` that says where it goes wrong."""
    if len(text) > MAX_CHARACTERS or text.count("(") > MAX_BRACKETS:
        raise InputError(
            f"The formula '{text[:40]}...' is too long. It may have {MAX_CHARACTERS} characters "
            f"and {MAX_BRACKETS} pairs of brackets."
        )
    return _Parser(text).formula()


class _Parser:
    """One method for each level of R's operators, from the loosest to the tightest."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = [*_TOKEN.findall(text), ""]
        self.random: list[Random] = []

    def formula(self) -> Formula:
        if self.tokens[:2] == ["cbind", "("]:
            del self.tokens[:2]
            outcome, _, failures = self.variable(), self.expect(","), self.variable()
            self.expect(")")
        else:
            outcome, failures = self.variable(), None
        self.expect("~")
        fixed = self.ordered(self.sum([INTERCEPT]))
        self.expect("")
        if not fixed:
            self.refuse("it has no fixed term")
        if any(outcome.column == variable.column for term in fixed for variable in term):
            self.refuse(f"{outcome.column} stands on both sides")
        return Formula(outcome, fixed, tuple(dict.fromkeys(self.random)), failures)

    def sum(self, terms: list[Term]) -> list[Term]:
        sign = self.take("-") or "+"
        while sign:
            if self.take("0"):
                terms = [term for term in terms if term]
            elif sign == "+":
                terms = self.unique(terms + self.product())
            else:
                removed = [set(term) for term in self.product()]
                terms = [term for term in terms if set(term) not in removed]
            sign = self.take("+", "-")
        return terms

    def product(self) -> list[Term]:
        terms = self.interaction()
        while operator := self.take("*", "/"):
            right = self.interaction()
            if operator == "*":
                terms = self.unique(terms + right + self.crossed(terms, right))
            else:
                terms = self.unique(terms + self.crossed([sum(terms, ())], right))
        return terms

    def interaction(self) -> list[Term]:
        terms = self.atom()
        while self.take(":"):
            terms = self.crossed(terms, self.atom())
        return terms

    def atom(self) -> list[Term]:
        if self.take("1"):
            return [INTERCEPT]
        if not self.take("("):
            return [(self.variable(),)]
        if self.is_random():
            varying, bar = self.ordered(self.sum([INTERCEPT])), self.take("|", "||")
            groups = self.product()
            if not (varying and groups and all(groups)):
                self.refuse("a random effect needs a term before its bar and a column after it")
            self.random += [Random(varying, group, bar == "|") for group in groups]
            self.expect(")")
            return []
        terms = inner = self.sum([])
        self.expect(")")
        for _ in range(self.exponent() - 1 if self.take("^", "**") else 0):
            terms = self.unique(terms + self.crossed(terms, inner))
        return terms

    def variable(self) -> Variable:
        name = self.name()
        if not self.take("("):
            return Variable(name)
        if name == "I":
            column = self.name()
            self.expect("^", "**")
            variable = Variable(column, power=self.exponent())
        elif (function := name.removeprefix("as.")) in FUNCTIONS:
            variable = Variable(self.name(), function)
        else:
            self.refuse(f"it knows {'(), '.join(FUNCTIONS)}() and I(x^2), but not {name}()")
        self.expect(")")
        return variable

    def name(self) -> str:
        if not re.fullmatch(rf"`[^`]+`|{_NAME}", self.tokens[0]):
            self.unexpected("a column's name")
        return self.tokens.pop(0).strip("`")

    def exponent(self) -> int:
        return int(self.take(*"123456789") or self.unexpected("a power from 1 to 9"))

    def is_random(self) -> bool:
        """Tell whether the bracket that was just opened holds a bar of its own."""
        depth = 0
        for token in self.tokens:
            depth += (token == "(") - (token == ")")
            if depth < 0 or (depth == 0 and token in ("|", "||")):
                return depth == 0
        return False

    def crossed(self, left: list[Term], right: list[Term]) -> list[Term]:
        return self.unique(tuple(dict.fromkeys(a + b)) for a in left for b in right)

    def unique(self, terms: Iterable[Term]) -> list[Term]:
        first: dict[frozenset[Variable], Term] = {}
        for term in terms:
            first.setdefault(frozenset(term), term)
        if len(first) > MAX_TERMS:
            self.refuse(f"it has more than {MAX_TERMS} terms")
        return list(first.values())

    def ordered(self, terms: list[Term]) -> tuple[Term, ...]:
        return tuple(sorted(terms, key=len))

    def take(self, *wanted: str) -> str:
        return self.tokens.pop(0) if self.tokens[0] in wanted else ""

    def expect(self, *wanted: str) -> str:
        if self.tokens[0] not in wanted:
            self.unexpected(f"'{wanted[0]}'" if wanted[0] else "'+' or the end")
        return self.tokens.pop(0)

    def unexpected(self, wanted: str) -> NoReturn:
        found = f"'{self.tokens[0]}' stands" if self.tokens[0] else "it ends"
        self.refuse(f"{found} where {wanted} belongs")

    def refuse(self, cause: str) -> NoReturn:
        raise InputError(
            f"The formula '{self.text}' cannot be read: {cause}. Write it like "
            "'dwell_ms ~ a * b + (1 | participant)', with `backticks` around a name with spaces."
        )
