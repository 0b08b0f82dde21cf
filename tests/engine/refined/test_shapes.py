"""Everyday shapes of physics, with default settings."""

import numpy as np
import pytest
from refined_rows import rows_of

from symlab import SymbolicRegressor
from symlab.engine.refined.initializers.sparse import sparse_fit
from symlab.engine.refined.mutations.monomials import Monomials
from symlab.expression.parser import parse


def found(law, ranges, seed, noise=0.0, rows=400):
    rng, columns = np.random.default_rng(seed), tuple(ranges)
    X = rng.uniform(*np.transpose(list(ranges.values())), (rows, len(columns)))
    y = parse(law, columns).evaluate(X)
    y = y + noise * np.ptp(y) * rng.normal(size=rows)
    return SymbolicRegressor(feature_names=columns, random_state=seed).fit(X, y).equation_


@pytest.mark.parametrize("seed", range(6))
def test_a_narrow_line_without_noise_is_not_taken_for_wild_rows(seed):
    equation = found("5 + 100*exp(-(x - 661.7)^2/18)", {"x": (0, 1000)}, seed)
    x = np.linspace(640, 680, 50)
    assert equation.predict(x[:, None]) == pytest.approx(5 + 100 * np.exp(-((x - 661.7) ** 2) / 18), rel=1e-5)
    assert equation.nodes <= 12


def test_an_exponential_that_dwarfs_its_offset_on_some_rows_is_no_peak():
    equation = found("2*(exp(3*x) - 1)", {"x": (-40, 20)}, 0)
    x = np.linspace(-40, 20, 50)
    assert equation.predict(x[:, None]) == pytest.approx(2 * np.expm1(3 * x), rel=1e-6)


def test_a_line_among_mostly_empty_bins_is_fitted_as_counts():
    x = np.arange(200.0)
    counts = np.random.default_rng(0).poisson(300 * np.exp(-((x - 120) ** 2) / 50)).astype(float)
    model = SymbolicRegressor(random_state=0).fit(x[:, None], counts)
    assert model.equation_.noise.kind == "poisson"
    # Poisson's likelihood keeps the number of events, and least squares does not.
    assert model.predict(x[:, None]).sum() == pytest.approx(counts.sum(), rel=1e-3)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("law", "ranges"),
    [("sin(0.8*x**2)", {"x": (0, 10)}), ("a*atan(b/c)", dict.fromkeys("abc", (1, 3)))],
)
def test_an_exact_law_comes_as_one_would_write_it(law, ranges, seed):
    assert found(law, ranges, seed).formula() == law


@pytest.mark.parametrize(
    ("law", "ranges"),
    [("atanh(p/E)", {"E": (5, 10), "p": (-4.5, 4.5)}), ("a*cosh(x/a) - a", {"a": (1, 3), "x": (-4, 4)})],
)
def test_a_noisy_law_mostly_wins_over_its_mimics(law, ranges):
    assert sum(found(law, ranges, seed, noise=0.01).formula(2) == law for seed in range(3)) >= 2


def test_a_function_of_a_function_is_found_from_the_transformers_proposals():
    equation = found("1.3*log(2.1 + sin(1.7*x)) + 0.4*x", {"x": (-4, 4)}, 0)
    x = np.linspace(-12, 12, 50)
    assert equation.predict(x[:, None]) == pytest.approx(
        1.3 * np.log(2.1 + np.sin(1.7 * x)) + 0.4 * x, abs=1e-6
    )


def test_monomials_have_the_values_of_their_powers():
    X = np.random.default_rng(0).uniform([0.1, -2], 3, (64, 2))
    monomials = Monomials(rows_of(X, X.sum(axis=1)))
    expected = np.prod(X[:, monomials.columns] ** monomials.exponents[:, None], axis=2)
    assert {-3, -0.5, 0.5, 4} <= set(monomials.exponents.ravel())
    assert monomials.values(0, 500) == pytest.approx(expected[:500], rel=1e-8)


@pytest.mark.parametrize("seed", range(5))
def test_a_sparse_sum_survives_noise_and_useless_atoms_of_any_size(seed):
    rng = np.random.default_rng(seed)
    atoms = rng.normal(size=(40, 200)) * 10.0 ** rng.integers(-30, 30, (40, 1))
    atoms[[0, 1, 2]] = [[0.0], [np.inf], [np.nan]]
    true = np.sort(rng.choice(np.arange(3, 40), 3, replace=False))
    unit = atoms[true] / atoms[true].std(axis=1, keepdims=True)
    target = unit.sum(axis=0) + rng.normal(0, 0.1, 200)
    chosen, weights = sparse_fit(atoms, target, 3)
    assert sorted(chosen) == true.tolist()
    assert weights @ atoms[chosen] == pytest.approx(np.linalg.lstsq(unit.T, target)[0] @ unit)
