import numpy as np
import pytest
from numpy import cos, exp, log, pi, sin, sqrt, tanh

from symlab.errors import InputError
from symlab.tables.loading import load_dataset
from symlab.tables.problems import PROBLEMS, Domain, generate

TRUTH = {
    "E1": lambda a, b: (3.0375 * a * b + 5.5 * sin(2.25 * (a - 2 / 3) * (b - 2 / 3))) / 5,
    "E2": lambda a, b, c: 5.5 + (1 - a / 4) ** 2 + sqrt(b + 10) * sin(c / 5),
    "E3": lambda a, b: 0.15 * exp(1.5 * a) + 0.5 * cos(3 * b),
    "E4": lambda a, b, c, d: (
        ((1 - a) ** 2 + (1 - c) ** 2) / 1e4 + ((b - a * a) ** 2 + (d - c * c) ** 2) / 100
    ),
    "E5": lambda a, b, c, d: sin(a + b * c) + exp(1.2 * d),
    "E6": lambda a, b, c: tanh(a / 2) + abs(b) * cos(c * c / 5),
    "E7": lambda a, b: (1 - b * b) / (sin(2 * pi * a) + 1.5),
    "E8": lambda a, b: 2 - 1 / (a**4 + 1) - 1 / (b**4 + 1),
    "E9": lambda a, b: log((2 * b + 1) / (4 * a * a + 1)),
    "E10": lambda a, b: sin(a * exp(b)),
    "E11": lambda a, b: 4 * a * log(abs(b)),
    "E12": lambda a, b: 1 + a * sin(1 / b),
    "E13": lambda a, b: 2 * sqrt(a) * log(abs(b)),
    "custom": lambda a, b, c: sin(a + 1.2 * b) * c * c / 2,
}


@pytest.mark.parametrize("name", TRUTH)
def test_a_problem_is_its_published_formula_over_its_domains(name):
    dataset, problem = load_dataset(name), PROBLEMS[name]
    assert (len(dataset.y), dataset.features, dataset.kind) == (10_000, problem.columns, name)
    np.testing.assert_allclose(dataset.y, TRUTH[name](*dataset.X.T), atol=1e-10)
    bounds = np.c_[dataset.X.min(axis=0), dataset.X.max(axis=0)]
    np.testing.assert_allclose(bounds, [domain[:2] for domain in problem.domains], atol=0.05)


def test_a_typed_formula_is_seeded_and_may_have_noise_and_discrete_variables():
    domains = {"t": Domain(0, 10), "n": Domain(1, 4, levels=4)}
    frame = generate("n * t", domains, seed=1, noise=0.1).frame
    assert sorted(set(frame["n"])) == [1, 2, 3, 4]
    assert (frame.y - frame.n * frame.t).std() == pytest.approx(0.1 * (frame.n * frame.t).std(), rel=0.03)
    assert frame.equals(generate("n * t", domains, seed=1, noise=0.1).frame)
    assert not frame.equals(generate("n * t", domains, seed=2, noise=0.1).frame)


@pytest.mark.parametrize(
    ("formula", "domain", "cause"),
    [
        ("log(t)", (-1, 1), "no value on"),
        ("t", (1, 1), "range"),
        ("t + u", (0, 1), "Add it to the variables"),
    ],
)
def test_a_formula_that_cannot_make_a_table_says_why(formula, domain, cause):
    with pytest.raises(InputError, match=cause):
        generate(formula, {"t": Domain(*domain)})
