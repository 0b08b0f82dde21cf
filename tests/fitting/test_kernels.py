import numba
import numpy as np
import pytest

from symlab.expression.operators import OPERATORS, SPECIAL_FUNCTIONS
from symlab.fitting.kernels import NAMES, OPCODES, apply

# The most that a kernel may differ from NumPy, in units in the last place. The others are exact.
ULPS = dict.fromkeys(["pow", "atan2", "asin", "acos", "atan", "sinh", "cosh", "asinh", "atanh", "erf"], 4)
ULPS |= {"exp": 2, "sin": 4, "cos": 4, "cbrt": 5, "tanh": 5, "tan": 8, "log": 4, "plog": 4}
ULPS |= dict.fromkeys(["log2", "log10", "plog2", "plog10"], 6)

EDGES = np.array([0, 5e-324, 1e-310, 2.3e-308, 0.001, np.nextafter(0.001, 1), 0.5, 1, 2, 8, 20, 709.7, 709.9])
EDGES = np.r_[EDGES, 740, 745, 746, np.pi / 2, np.pi, 1e12, 1.0001e12, 1e22, 1.7e308, np.inf, np.nan]
EDGES = np.r_[EDGES, -EDGES]


@numba.njit
def run(opcode, a, b):
    out = np.empty_like(a)
    apply(opcode, a, b, out)
    return out


def inputs():
    rng = np.random.default_rng(0)
    decades = [(-1, 1), (-4, 13), (-320, 307)]
    spread = [rng.normal(size=5000) * 10 ** rng.uniform(*limits, 5000) for limits in decades]
    near_zeros_and_poles = np.floor(10 ** rng.uniform(0, 11, 5000)) * (np.pi / 2)
    a = np.concatenate([*spread, near_zeros_and_poles, 1 + rng.normal(size=1000) * 1e-9])
    return np.r_[a, np.repeat(EDGES, len(EDGES))], np.r_[rng.permutation(a), np.tile(EDGES, len(EDGES))]


def test_every_operator_has_a_kernel():
    assert set(NAMES) == set(OPERATORS)


@pytest.mark.parametrize("name", sorted(SPECIAL_FUNCTIONS))
def test_a_special_functions_kernel_gives_scipys_values(name):
    rng = np.random.default_rng(0)
    a = np.r_[rng.normal(size=3000) * 10 ** rng.uniform(-6, 2, 3000), rng.uniform(-0.3678, 4, 500), 0, np.nan]
    b = 10 ** rng.uniform(-4, 2, len(a)) * rng.choice([1, 1, 1, -1], len(a))
    with np.errstate(all="ignore"):
        expected = OPERATORS[name].numpy(*(a, b)[: OPERATORS[name].arity])
    np.testing.assert_allclose(run(OPCODES[name], a, b), expected, rtol=1e-10, atol=1e-14)


@pytest.mark.parametrize("name", [name for name in NAMES if name not in SPECIAL_FUNCTIONS])
def test_a_kernel_gives_numpys_values_within_its_stated_bound(name):
    a, b = inputs()
    ours = run(OPCODES[name], a, b)
    with np.errstate(all="ignore"):
        expected = OPERATORS[name].numpy(*(a, b)[: OPERATORS[name].arity])
        finite = np.isfinite(expected)
        np.testing.assert_array_equal(ours[~finite], expected[~finite])
        ulps = np.abs(ours - expected)[finite] / np.spacing(np.abs(expected[finite]))
    assert ulps.max() <= ULPS.get(name, 0)


@pytest.mark.parametrize("name", ["sin", "plog", "cbrt", "exp"])
def test_a_rows_value_does_not_depend_on_the_rows_around_it(name):
    a = inputs()[0][::50].copy()
    alone = [run(OPCODES[name], a[row : row + 1], a)[0] for row in range(len(a))]
    np.testing.assert_array_equal(run(OPCODES[name], a, a), alone)
