"""Conditions such as `top_share > 0.8 and regime != mega`, parsed with `ast` and never executed as code."""

import ast
import re
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise, product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..array_types import FloatArray
from ..errors import InputError, build_unknown_name_error
from ..formatting import quote_text
from ..modelling.columns import Column
from ..modelling.stop_monitor import UNKNOWN

MAX_LENGTH = 500  # characters
Term = str | float | tuple[Any, ...]  # a column, a number, or a function followed by its arguments

_USAGE_HINT = "Compare columns, as in 'top_share > 0.8 and regime != segregated'."
_SYMBOL_REPLACEMENTS = {
    "−": "-",
    "≥": ">=",
    "≤": "<=",
    "≠": "!=",
    "=>": ">=",
    "=<": "<=",
    "‘": "'",
    "’": "'",
    "“": '"',
    "”": '"',
}
_ARITHMETIC = {ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide}
_INEQUALITIES: dict[type, np.ufunc] = {
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
}
_EQUALITIES: dict[type, np.ufunc] = {ast.Eq: np.equal, ast.NotEq: np.not_equal}


@dataclass(frozen=True)
class Condition:
    """A validated condition or numeric expression. `text` is its canonical form."""

    text: str
    names: frozenset[str]  # the columns that it reads
    term: Term
    numeric: bool = False

    def is_satisfied(self, values: Mapping[str, FloatArray]) -> NDArray[np.bool_]:
        """Return a mask of the rows of `values` that satisfy the condition.

        A comparison with a missing value is not satisfied, and neither is its negation.
        """
        return np.asarray(_evaluate_term(self.term, values) == 1)

    def is_undecided(self, values: Mapping[str, FloatArray]) -> NDArray[np.bool_]:
        """Return a mask of the rows of `values` in which the condition is unknown because of a missing value."""
        return np.asarray(_evaluate_term(self.term, values) == UNKNOWN) & (not self.numeric)

    def evaluate_bounds(
        self, values: Mapping[str, FloatArray], name: str, lower: FloatArray, upper: FloatArray
    ) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """Evaluate the condition by interval arithmetic, where one column is known only within bounds.

        Parameters
        ----------
        values : mapping
            The other columns.
        name : str
            The bounded column.
        lower, upper : array
            Its bounds in each row, which may be infinite.

        Returns
        -------
        certain, possible : array of bool
            Whether the condition holds for all values within the bounds, and whether it may hold for some.
        """
        bounds = {other: (values[other], values[other]) for other in self.names - {name}}
        with np.errstate(all="ignore"):
            lower_result, upper_result = _evaluate_interval(self.term, bounds | {name: (lower, upper)})
        return np.asarray(lower_result == 1), np.asarray(upper_result == 1)

    def evaluate_outcome(self, values: Mapping[str, FloatArray]) -> FloatArray:
        """Return the numeric expression for each row of `values`, or the condition as 1 and 0."""
        return np.asarray(_evaluate_term(self.term, values) if self.numeric else self.is_satisfied(values), float)


def parse_condition(text: str, columns: Iterable[Column], allow_numeric: bool = False) -> Condition:
    """Parse a condition, or raise InputError if it is invalid.

    Parameters
    ----------
    text : str
        As typed.
    columns : iterable of Column
        Those that it may name.
    allow_numeric : bool
        Whether a numeric column, or a formula of such, will do as well.
    """
    if not isinstance(text, str):
        raise InputError(f"A condition is text, not {type(text).__name__}. {_USAGE_HINT}")
    if len(text) > MAX_LENGTH:
        raise InputError(f"A condition has at most {MAX_LENGTH} characters.")
    parser = _ConditionParser(columns)
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(_normalize_text(text), mode="eval").body
        numeric = allow_numeric and not parser.is_boolean(tree)
        term = parser.parse_number(tree) if numeric else parser.parse_boolean(tree)
        canonical_text = ast.unparse(tree)
    except InputError as error:
        raise InputError(f"In {quote_text(text)}: {error}") from None
    except (SyntaxError, ValueError, RecursionError, OverflowError):
        hint = "Write numbers as in 0.7." if re.search(r"\d,\d|\d ?%", text) else _USAGE_HINT
        raise InputError(f"Cannot read the condition {quote_text(text)}. {hint}") from None
    if not parser.names:
        raise InputError(f"The condition {quote_text(text)} names no column. {_USAGE_HINT}")
    return Condition(canonical_text, frozenset(parser.names), term, numeric)


def _normalize_text(text: str) -> str:
    for symbol, replacement in _SYMBOL_REPLACEMENTS.items():
        text = text.replace(symbol, replacement)
    text = re.sub(r"(?<![=!<>])=(?!=)", "==", " ".join(text.lower().split()))
    return re.sub(r"\|\|?", " or ", re.sub(r"&&?", " and ", text))


class _ConditionParser:
    """Converts the supported syntax nodes to terms, and raises SyntaxError for any other node."""

    def __init__(self, columns: Iterable[Column]) -> None:
        self._columns = {column.name.lower(): column for column in columns}
        self.names: set[str] = set()

    def is_boolean(self, node: ast.expr) -> bool:
        negation = isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not)
        return negation or isinstance(node, ast.BoolOp | ast.Compare) or bool(self._list_categories(node))

    def parse_boolean(self, node: ast.expr) -> Term:
        match node:
            case ast.BoolOp(operator, parts):
                return _combine_terms(
                    np.minimum if isinstance(operator, ast.And) else np.maximum, map(self.parse_boolean, parts)
                )
            case ast.UnaryOp(ast.Not(), part):
                return np.subtract, 1.0, self.parse_boolean(part)
            case ast.Compare(first, operators, rest):
                links = zip(operators, pairwise([first, *rest]), strict=True)
                return _combine_terms(
                    np.minimum, (self._parse_comparison(type(operator), *sides) for operator, sides in links)
                )
            case ast.Name(name) if "true" in self._list_categories(node):
                return self._parse_comparison(ast.Eq, node, ast.Name("true"))
            case ast.Name(name):
                column = self._resolve_column(name)
                example = f"== {column.categories[0].name}" if column.categories else "> 0.5"
                raise InputError(f"compare {name} with something, as in '{name} {example}'.")
        raise SyntaxError

    def parse_number(self, node: ast.expr) -> Term:
        match node:
            case ast.Constant(int() | float() as number):
                return float(number)
            case ast.Name(name) if self._list_categories(node):
                raise InputError(f"{name} is categorical, so compare it with one of its values by == or !=.")
            case ast.Name(name):
                return self._resolve_column(name).name
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, part):
                return np.negative if isinstance(sign, ast.USub) else np.positive, self.parse_number(part)
            case ast.BinOp(left, operator, right) if type(operator) in _ARITHMETIC:
                return _ARITHMETIC[type(operator)], self.parse_number(left), self.parse_number(right)
            case ast.Call(ast.Name("abs"), [part], []):
                return np.absolute, self.parse_number(part)
        raise SyntaxError

    def _parse_comparison(self, operator: type, left: ast.expr, right: ast.expr) -> Term:
        if not (compare := (_INEQUALITIES | _EQUALITIES).get(operator)):
            raise SyntaxError
        for side, other in ((left, right), (right, left)):
            if (labels := self._list_categories(side)) and operator in _EQUALITIES:
                name = ast.unparse(side)
                label = str(other.value) if isinstance(other, ast.Constant) else ast.unparse(other)
                if label not in labels:
                    raise build_unknown_name_error(
                        f"value of {name}:", label, (each.name for each in self._columns[name].categories)
                    )
                return _compare_values, compare, self._resolve_column(name).name, float(labels.index(label))
        return _compare_values, compare, self.parse_number(left), self.parse_number(right)

    def _list_categories(self, node: ast.expr) -> list[str]:
        column = self._columns.get(node.id) if isinstance(node, ast.Name) else None
        return [category.name.lower() for category in column.categories] if column else []

    def _resolve_column(self, name: str) -> Column:
        if name not in self._columns:
            for column in self._columns.values():
                if name in (category.name.lower() for category in column.categories):
                    raise InputError(f"{name} is a value of {column.name}. Write '{column.name} == {name}'.")
            raise build_unknown_name_error("column", name, self._columns)
        self.names.add(self._columns[name].name)
        return self._columns[name]


def _combine_terms(function: np.ufunc, terms: Iterable[Term]) -> Term:
    return reduce(lambda left, right: (function, left, right), terms)


def _compare_values(
    compare: Callable[[FloatArray, FloatArray], Any], left: FloatArray, right: FloatArray
) -> FloatArray:
    return np.where(np.isnan(left) | np.isnan(right), UNKNOWN, compare(left, right))


def _evaluate_term(term: Term, values: Mapping[str, FloatArray]) -> Any:
    if not isinstance(term, tuple):
        return values[term] if isinstance(term, str) else term
    function, *arguments = term
    with np.errstate(all="ignore"):
        return function(*(_evaluate_term(argument, values) for argument in arguments))


def _evaluate_interval(term: Term, bounds: Mapping[str, tuple[FloatArray, FloatArray]]) -> tuple[Any, Any]:
    """Return a lower and an upper bound of `term`, given those of its columns."""
    if not isinstance(term, tuple):
        return bounds[term] if isinstance(term, str) else (term, term)
    function, *arguments = term
    if function is _compare_values:
        return _compare_intervals(arguments[0], *(_evaluate_interval(side, bounds) for side in arguments[1:]))
    intervals = [_evaluate_interval(argument, bounds) for argument in arguments]
    extremes = [function(*ends) for ends in product(*intervals)]
    lower, upper = reduce(np.fmin, extremes), reduce(np.fmax, extremes)
    last_lower, last_upper = intervals[-1]
    spans_zero = (last_lower <= 0) & (last_upper >= 0) & (last_lower < last_upper)
    if function is np.absolute:
        return np.where(spans_zero, 0, lower), upper
    if function is np.divide:
        return np.where(spans_zero, -np.inf, lower), np.where(spans_zero, np.inf, upper)
    return lower, upper


def _compare_intervals(compare: np.ufunc, left: tuple[Any, Any], right: tuple[Any, Any]) -> tuple[Any, Any]:
    extremes = [_compare_values(compare, *ends) for ends in product(left, right)]
    if compare in _EQUALITIES.values():  # overlapping intervals may hold equal values
        overlaps = (left[0] <= right[1]) & (right[0] <= left[1])
        extremes.append(np.where(overlaps, float(compare is np.equal), extremes[0]))
    return reduce(np.minimum, extremes), reduce(np.maximum, extremes)
