import numpy as np
import pytest
from searches import smooth

from symlab.engine.classic.hyperparameters import PROBABILITIES
from symlab.errors import InputError
from symlab.study.analysis.tuning import swept
from symlab.study.launching import check_search
from symlab.study.planning.ranges import check_ranges, draw, with_assignments
from symlab.study.settings import Range, Settings, from_brief, from_toml, load_preset, preset_names, to_brief
from symlab.study.storage.records import Trial

CLASSIC = Settings(method="classic", trials=1)


@pytest.mark.parametrize("name", preset_names())
def test_every_preset_can_run_and_survives_a_settings_file(name):
    settings = load_preset(name)
    assert check_search(smooth(), settings).folds == 5
    assert from_toml(b"\xef\xbb\xbf" + settings.to_toml().replace("\n", "\r\n").encode()) == settings


def test_the_papers_draws_differ_stay_in_table_3_and_have_probabilities_that_sum_to_at_most_one():
    draws = [draw(load_preset("paper"), number) for number in range(100)]
    assert len({values["const_min"] for values in draws}) == 100
    for values in draws:
        assert sum(values[name] for name in PROBABILITIES) <= 1
        assert 1000 <= values["population_size"] <= 2000
        assert 3 <= values["init_depth_min"] <= values["init_depth_max"] <= 15
        assert 0 <= values["parsimony_coefficient"] <= 1e-4


def test_a_fixed_probability_never_changes_to_make_room_for_drawn_ones():
    settings = with_assignments(load_preset("paper"), ["p_crossover=0.9"])
    for number in range(20):
        values = draw(settings, number)
        assert values["p_crossover"] == 0.9
        assert sum(values[name] for name in PROBABILITIES) <= 1


def test_a_draw_does_not_depend_on_the_order_in_which_ranges_were_typed():
    typed = ["generations=5:50", "max_samples=0.5:1"]
    assert draw(with_assignments(CLASSIC, typed), 3) == draw(with_assignments(CLASSIC, typed[::-1]), 3)


def test_a_logarithmic_range_is_even_in_the_logarithm():
    settings = with_assignments(CLASSIC, ["parsimony_coefficient=1e-6:1:log"])
    assert 35 < sum(draw(settings, number)["parsimony_coefficient"] < 1e-3 for number in range(100)) < 65


def test_gplearns_pairs_are_fixed_pairs_and_their_ends_take_ranges():
    settings = with_assignments(
        CLASSIC, ["init_depth=3:9", "const_range=-5:2.5", "const_max=1:4", "function_set=add, mul"]
    )
    assert settings.functions == ("add", "mul")
    assert settings.ranges == {
        "init_depth_min": 3,
        "init_depth_max": 9,
        "const_min": -5,
        "const_max": Range(low=1, high=4),
    }


@pytest.mark.parametrize(
    ("assignment", "cause"),
    [
        ("populaton_size=5", "no hyperparameter"),
        ("population_size", "NAME=VALUE"),
        ("population_size=many", "not a number"),
        ("population_size=2.5", "whole number"),
        ("population_size=90:20", "Swap"),
        ("max_samples=0.5:2", "from 0.01 to 1"),
        ("p_hoist_mutation=0.5", "may not exceed 1"),
        ("parsimony_coefficient=0:1:log", "above zero"),
        ("init_depth_min=2:9", "above init_depth_max"),
        ("init_depth=4", "pair"),
        ("metric=mse:rmse", "choice"),
        ("function_set=add,gamma", "no function"),
    ],
)
def test_an_impossible_setting_is_explained_before_launch(assignment, cause):
    with pytest.raises(InputError, match=cause):
        check_ranges(with_assignments(CLASSIC, [assignment]))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"trials = ", "not TOML"),
        (b"trails = 3", '"trails"'),
        (b"max_nodes = 20", 'under "ranges"'),
        (b"folds = 1", '"folds"'),
        (b'scheduler = "x"', '"scheduler"'),
    ],
)
def test_a_bad_settings_file_is_explained(text, cause):
    with pytest.raises(InputError, match=cause):
        from_toml(text)


def test_a_number_of_trials_alone_switches_a_presets_clock_off():
    timed = Settings(time_limit=60)
    assert timed.with_budget(3, None).time_limit is None
    assert timed.with_budget(3, 9).time_limit == 9
    assert timed.with_budget(None, None).time_limit == 60


@pytest.mark.parametrize("seed", range(8))
def test_a_drawn_value_always_lies_in_its_range(seed):
    generator = np.random.default_rng(seed)
    lows = generator.dirichlet(np.ones(5))[:4]
    ranges = {
        n: Range(low=low, high=generator.uniform(low, 1)) for n, low in zip(PROBABILITIES, lows, strict=True)
    }
    ranges |= {"init_depth_min": Range(low=3, high=12), "init_depth_max": Range(low=5, high=8)}
    settings = CLASSIC.with_changes(ranges=ranges, seed=seed)
    check_ranges(settings)
    for values in (draw(settings, number) for number in range(10)):
        assert all(span.low <= values[name] <= span.high for name, span in ranges.items())
        assert sum(values[name] for name in PROBABILITIES) <= 1
        assert values["init_depth_min"] <= values["init_depth_max"]


def test_low_ends_that_sum_to_more_than_one_are_refused():
    settings = with_assignments(load_preset("paper"), ["p_crossover=0.6:0.9", "p_point_mutation=0.5:0.6"])
    with pytest.raises(InputError, match=r"low ends.* is 1\.102,"):
        check_ranges(settings)


def test_a_sweep_of_one_probability_makes_room_in_the_others_only_as_needed():
    best = Trial(0, draw(CLASSIC, 0) | dict(zip(PROBABILITIES, (0.4, 0.3, 0.2, 0.1), strict=True)), 5, False)
    settings = swept(CLASSIC, best, "p_crossover", [0.1, 0.7, 1.0], seeds=1)
    check_ranges(settings)
    drawn = [[draw(settings, number)[name] for name in PROBABILITIES] for number in range(3)]
    assert np.allclose(drawn, [[0.1, 0.3, 0.2, 0.1], [0.7, 0.15, 0.1, 0.05], [1, 0, 0, 0]])


def test_groups_to_hold_out_make_any_preset_a_split_by_group():
    assert load_preset("paper").with_changes(holdout=[3]).split == "groups"


@pytest.mark.parametrize("preset", [None, *preset_names()])
def test_settings_survive_a_link(preset):
    settings = with_assignments(load_preset("paper"), ["generations=3:9:log"]).with_changes(holdout=["a&b"])
    assert from_brief(to_brief(settings, preset)) == (settings, preset)
    with pytest.raises(InputError, match="cut short"):
        from_brief(to_brief(settings, preset)[:-3])
