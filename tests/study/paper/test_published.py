import numpy as np
import pytest

from symlab.engine.classic.genes import PackedPopulation
from symlab.engine.classic.scoring import Scorer
from symlab.engine.classic.settings import CLASSIC
from symlab.expression.parser import parse
from symlab.model import Equation, Scaling
from symlab.study.paper import published
from symlab.study.scoring.scores import score
from symlab.tables.loading import load_dataset
from symlab.tables.splits import make_split


def test_equation_4_gives_the_papers_scores_through_both_evaluators(real_data):
    data = load_dataset("supercdms")
    program, scaling = parse(published.equation_4(), data.features).protected(), Scaling.standard(data.X)
    ours = score(data.y, Equation(program, data.features, scaling).predict(data.X), 0)
    assert ours.r2 == pytest.approx(0.990905, abs=5e-7)
    assert (ours.mae, ours.rmse) == pytest.approx((0.8896, 1.3438), abs=1e-4)

    columns, recipe = np.ascontiguousarray(scaling.apply(data.X).T), CLASSIC.recipe({"metric": "rmse"})
    scorer = Scorer(columns, data.y.copy(), np.ones(len(data.y)), recipe)
    assert scorer.score(PackedPopulation.of([program]), np.array([0])).overall[0] == pytest.approx(
        1.3438, abs=5e-5
    )


def test_the_copied_tables_give_the_means_that_the_paper_prints():
    cases = published.cases()
    assert [np.mean(case.nodes) for case in cases] == [206.6, 81.4, 161.6]
    assert [np.mean(case.depth) for case in cases] == [28.4, 16.2, 24.8]
    totals = [[np.mean(case.folds[name]) for case in cases] for name in ("r2", "mae", "rmse")]
    printed = [[0.9886, 0.9877, 0.9873], [0.9874, 1.0223, 1.0299], [1.4824, 1.5571, 1.5862]]
    np.testing.assert_allclose(totals, printed, atol=1e-4)
    # The paper's means for Case 1 are up to 0.8% off the mean of its own five figures.
    for case, tolerance in zip(cases, (0.008, 1e-4, 1e-4), strict=True):
        assert {name: np.mean(row) for name, row in case.test.items()} == pytest.approx(
            case.test_mean, tolerance
        )
    means = [np.mean(row) for row in published.combined().values()]
    assert means == pytest.approx([0.991087, 0.878362, 1.326449], abs=1e-6)


def test_a_published_figure_appears_only_beside_the_split_it_was_measured_on(real_data):
    def errors(name, *arguments, **options):
        data = load_dataset(name)
        return [figure.rmse for figure in published.figures(data, make_split(data, *arguments, **options))]

    assert errors("supercdms", "random") == [1.5506, 1.63, 1.5903, 1.53]
    assert errors("supercdms", "auto") == [1.74]
    assert errors("supercdms", holdout=[-12.502, -29.5]) == []
    assert errors("supercdms", "none") == []
    assert errors("simulated", "random") == []
