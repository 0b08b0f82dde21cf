"""What the merge is compared with: `refined` alone and Operon, each for some seconds of one core."""

import math
import time
from collections.abc import Callable

import numpy as np
from pyoperon.sklearn import SymbolicRegressor

from common import timed
from symlab.engine.fitting import fit
from symlab.engine.refined.settings import REFINED
from symlab.expression.parser import parse
from symlab.expression.program import Program
from symlab.study.skeleton_study import VALIDATION_FOLD, SkeletonStudy

_SYMBOLS = "add,sub,mul,div,square,sqrt,exp,log,sin,cos,tanh,abs,constant,variable"
# Operon scores every tree on every row, so in a short time it does better with fewer.
_ROWS_FOR_OPERON = 1024


def after(seconds: float) -> Callable[[], bool]:
    """Return a stop rule by this process's time on a core, which other work on the machine does not use up."""
    end = time.process_time() + seconds
    return lambda: time.process_time() >= end


def refined_alone(study: SkeletonStudy, seconds: float) -> Program:
    recipe = REFINED.recipe({"generations": 10**9})
    return fit(study.training, recipe, study.seed, stop=after(seconds)).equation.raw_program()


def operon(study: SkeletonStudy, seconds: float) -> Program:
    """Return the point of Operon's front that does best on the validation rows, at a small price a node."""
    rows, data = study.training, study.dataset
    X, y = rows.X[:_ROWS_FOR_OPERON], rows.y[:_ROWS_FOR_OPERON]
    regressor = SymbolicRegressor(
        allowed_symbols=_SYMBOLS,
        objectives=["r2", "length"],
        optimizer_iterations=5,
        population_size=500,
        pool_size=500,
        generations=10**6,
        max_evaluations=10**12,
        epsilon=1e-9,
        n_threads=1,
        random_state=study.seed,
        warm_start=True,
    )
    # Its own limit is by the wall clock, so on a busy machine it goes on until it has had its time.
    end = time.process_time() + seconds
    while (left := end - time.process_time()) > 0.3:
        regressor.set_params(max_time=math.ceil(left))
        _, took = timed(lambda: regressor.fit(X, y), time.monotonic)
        if took < left - 1:  # It has an exact fit.
            break
    held = study.split.labels == VALIDATION_FOLD

    def cost(program: Program) -> float:
        error = np.abs(program.evaluate(data.X[held]) - data.y[held]).mean() + 1e-6 * data.y.std()
        return float(np.nan_to_num(np.log(error), nan=np.inf)) + 0.002 * program.nodes

    texts = [
        regressor.get_model_string(point["tree"], 12, list(rows.columns)) for point in regressor.pareto_front_
    ]
    return min(
        (parse(text, rows.columns) for text in texts if "nan" not in text and "inf" not in text), key=cost
    )
