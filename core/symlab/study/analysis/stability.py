"""What the folds agree on: the variables and terms that recur, and how much each variable matters."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from symlab.expression.printing.text import to_text
from symlab.expression.program import Program
from symlab.expression.terms import additive_terms, split_coefficient
from symlab.model import Equation
from symlab.study.results import Results
from symlab.study.scoring.scores import score

_MOST_ROWS = 5000


def variable_importance(results: Results) -> pd.DataFrame:
    """Return how far shuffling each variable raises the RMSE on validation rows, over the best trial's folds."""
    data, generator = results.rows.table, np.random.default_rng(0)
    fits, rises = results.best.scored_fits, []
    uses: Counter[str] = Counter()
    for fit in fits:
        equation, fitted = results.fit_store.equation(fit.key), results.rows.fitted_by(fit.key.fold)
        rows = generator.permutation(np.flatnonzero(results.rows.labels == fit.key.fold))[:_MOST_ROWS]
        weights = None if data.weights is None else data.weights[rows]
        # A fold of two groups spans little of a variable's range, so its stand-ins come from the training rows.
        donors = generator.choice(np.flatnonzero(fitted), len(rows))
        errors = {}
        for name in (None, *equation.variables):
            X = data.X[rows]
            if name is not None:
                X[:, data.columns.index(name)] = data.X[donors, data.columns.index(name)]
            errors[name] = score(
                data.y[rows], equation.predict(X), float(data.y[fitted].mean()), weights
            ).rmse
        rises.append({name: errors.get(name, errors[None]) - errors[None] for name in data.columns})
        uses.update(equation.variables)
    table = pd.DataFrame(rises)
    summary = pd.DataFrame({"folds": pd.Series(uses), "rise": table.mean(), "spread": table.std(ddof=0)})
    return summary.dropna(subset="folds").astype({"folds": int}).sort_values("rise", ascending=False)


def recurring_terms(equations: Sequence[Equation]) -> list[tuple[str, int]]:
    """Return each additive term's form, with its constants as `c`, and how many equations have it."""
    counts: Counter[str] = Counter()
    for equation in equations:
        written = equation.written(symbols=False)
        # A parameter with a value for each group is a variable after the columns.
        names = [*written.columns, *(f"c[{written.columns[by or 0]}]" for _, by in written.unknowns)]
        forms = (split_coefficient(term)[1] for term in additive_terms(written.program))
        counts.update(dict.fromkeys((_form(form, names) for form in forms if form.variables), 1))
    return counts.most_common()


def _form(program: Program, columns: Sequence[str]) -> str:
    """Return the text with every constant but an exponent as `c`."""
    marker, postfix = float("inf"), program.postfix
    masked = (
        marker if isinstance(n, float) and after != "pow" else n for n, after in pairwise((*postfix, ""))
    )
    text = to_text(Program(tuple(masked)), [f"v{index}" for index in range(len(columns))], digits=2)
    return re.sub(r"\bv(\d+)\b", lambda match: columns[int(match[1])], text.replace("inf", "c"))
