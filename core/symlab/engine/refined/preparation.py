"""What is settled before the loop: its rows, its noise, and what is plugged into it.

A search may be for free forms, for the holes of a template, for the guide of a calibration scan, for log-odds, or for
an approximation. None of these leaves a flag inside the loop.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from numpy.random import Generator

from symlab.arrays import Ints
from symlab.engine.method import Recipe
from symlab.engine.refined.approximation import RelativeErrors, floor_for
from symlab.engine.refined.calibration import Caution, is_scan, make_guide
from symlab.engine.refined.candidate import Candidate, Scoring
from symlab.engine.refined.knowledge import Known
from symlab.engine.refined.log_odds import LogOddsNoise, LogOddsWriter, draw_both_classes
from symlab.engine.refined.loop import Gain, Roster, SearchLoop, SearchPlan
from symlab.engine.refined.noise import NoiseOfRows, SearchNoise
from symlab.engine.refined.proposers import roster
from symlab.engine.refined.proposers.guessing import Starts
from symlab.engine.refined.rows import Rows
from symlab.engine.refined.screening import screen
from symlab.engine.refined.training import Training
from symlab.engine.refined.tuning import EFFORT
from symlab.engine.refined.writing import GuidedWriter, SumWriter, Writer
from symlab.likelihoods.constant import ConstantNoise
from symlab.model import Equation
from symlab.model.log_odds import as_probability

# Under long tails, the squared error of a form that meets every row may be this many times its misfit.
_ROUNDING_UNDER_TAILS = 1e6


@dataclass(frozen=True)
class Preparation:
    """The search scores on `search_rows` of the `noise`'s rows, and begins from the `first_guesses`.

    Under a guide it works on `made_up` rows instead, and every equation has the guide's `added_rmse` besides its own.
    """

    plan: SearchPlan
    writer: Writer
    noise: NoiseOfRows
    search_rows: int
    first_guesses: list[Candidate]
    made_up: Rows | None = None
    added_rmse: float = 0.0
    # From what the loop finds to what predicts the target.
    to_target: Callable[[Equation], Equation] = lambda equation: equation
    # The steps that led to the first guesses.
    trace: tuple[Gain, ...] = ()

    @property
    def rows(self) -> Rows:
        """The rows that finalists are judged on."""
        return self.made_up or self.noise.rows


def _plan(recipe: Recipe) -> SearchPlan:
    values = recipe.values
    scorer = Scoring(values["parsimony_coefficient"])
    for_parts = (*roster.PART, *recipe.proposers)
    return SearchPlan((), for_parts, scorer, values["max_nodes"], values["p_crossover"], recipe.switched_off)


def _scouted(
    rows: Rows, plan: SearchPlan, noise: SearchNoise, rng: Generator, candidates: float = 0
) -> SearchLoop:
    """Make a plan's first guesses under one guess at the noise, and let the best of them stand in for a smoother."""
    scout = SearchLoop(rows, plan, rng)
    scout.run(candidates)
    noise.revise(scout.hall.promising(), scout.fitter.values)
    return scout


def for_free_forms(training: Training, recipe: Recipe, rng: Generator) -> Preparation:
    """The first guesses are made both in logarithms, where no decade of the target is lost, and as the noise has it."""
    count, plan = recipe.values["search_rows"], _plan(recipe)
    drawn = training.draw(EFFORT.judged_per_search_row * count, rng)
    plain = training.rows(drawn)
    plain = replace(plain, screened=screen(plain, rng)) if len(plain.ranked) else plain
    noise = SearchNoise(plain, training.seen(plain, drawn), recipe.knowledge.noise)
    if not len(plain.ranked):
        return Preparation(plan, SumWriter(training, noise), noise, count, [])
    rows, guessing = noise.rows.subset(EFFORT.law_rows, rng), replace(plan, proposers=roster.FIRST_GUESSES)
    scouts = [_scouted(rows.in_logarithms(EFFORT.forgiving_tails), guessing, noise, rng)]
    if not _meets_every_row(scouts[0]):
        scouts.append(_scouted(rows, guessing, noise, rng))
    guesses = [member for scout in scouts for member in (*scout.hall.promising(), *scout.hall.front())]
    proposers: Roster = (partial(Starts, training.starts), *roster.WHOLE, *recipe.proposers)
    free = Preparation(replace(plan, proposers=proposers), SumWriter(training, noise), noise, count, guesses)
    free = replace(free, trace=tuple(scouts[-1].trace))
    return _for_a_scan(free, noise, training, recipe, training.group_numbers(drawn), rng)


def _meets_every_row(scout: SearchLoop) -> bool:
    """Long tails forgive some rows, which may be a narrow peak."""
    leader = scout.hall.leader
    residuals = leader.rows.residuals(scout.fitter.values(leader, leader.rows))
    return bool(residuals @ residuals <= _ROUNDING_UNDER_TAILS * leader.rows.exact)


def _for_a_scan(
    free: Preparation, noise: SearchNoise, training: Training, recipe: Recipe, groups: Ints, rng: Generator
) -> Preparation:
    """Give a calibration scan its guide, unless a law with few constants does far better."""
    caution = Caution(recipe.values["shrinkage"], recipe.values["stiffness"])
    if not (caution.shrinkage and groups.any() and is_scan(noise.plain, groups)):
        return free
    guide = make_guide(noise.plain, groups, caution, EFFORT.judged_per_search_row * free.search_rows, rng)
    guesses, candidates = free.first_guesses, EFFORT.candidates_for_a_scans_law / len(noise.plain.ranked) ** 2
    # The fewer the inputs, the likelier it is that a law links them.
    if candidates > EFFORT.trial_work:
        plan = replace(free.plan, proposers=roster.PART)
        guesses = [*guesses, *_scouted(guesses[0].rows, plan, noise, rng, candidates).hall.front()]
    if guide.is_beaten_by(guesses, noise.plain, free.plan.fitter(rng)):
        # A ripple can lock onto the few values of the target, so a node must pay for itself on groups, not on rows.
        wary = Scoring(max(free.plan.scorer.parsimony, 1 / (int(groups.max()) + 1)))
        return replace(free, plan=replace(free.plan, scorer=wary), first_guesses=guesses)
    proposers, scorer = (free.plan.proposers[0], *roster.SCAN), replace(free.plan.scorer, floor=guide.floor)
    plan, writer = replace(free.plan, proposers=proposers, scorer=scorer), GuidedWriter(training, noise)
    # Rows without noise say more, so fewer do.
    return Preparation(plan, writer, noise, free.search_rows // 2, [], guide.rows, guide.training_rmse)


def for_log_odds(training: Training, recipe: Recipe, rng: Generator) -> Preparation:
    count = recipe.values["search_rows"]
    drawn = draw_both_classes(training, EFFORT.judged_per_search_row * count, rng)
    noise = LogOddsNoise(training, drawn)
    noise.rows = replace(noise.rows, screened=screen(noise.rows, rng))
    # No line shape is the log-odds of anything, and the transformer knows curves, not classes.
    proposers = (partial(Starts, training.starts), *roster.LOG_ODDS) if len(noise.rows.ranked) else ()
    plan = replace(_plan(recipe), proposers=proposers, for_parts=roster.PART, scorer=Scoring(0.0))
    writer = LogOddsWriter(training, len(drawn) < len(training.X))
    return Preparation(plan, writer, noise, count, [], to_target=as_probability)


def for_an_approximation(training: Training, recipe: Recipe, rng: Generator) -> Preparation:
    """The search may stop once it is well within any tolerance. Until then, each node must earn much."""
    plain = training.rows(drawn := training.draw(EFFORT.judged_per_search_row * EFFORT.law_rows, rng))
    noise, tolerance, plan = RelativeErrors(plain), recipe.knowledge.tolerance, _plan(recipe)
    scorer = Scoring(
        EFFORT.parsimony_of_an_approximation,
        floor_for(noise.rows.subset(EFFORT.law_rows, rng), tolerance or 0.0),
    )
    proposers = (partial(Starts, training.starts), *roster.FIRST_GUESSES, *roster.APPROXIMATION)
    # Whoever asks for a tolerance wants it met, unless they have limited the size themselves.
    is_open = tolerance and plan.max_nodes == EFFORT.usual_nodes
    longest = EFFORT.nodes_for_a_tolerance if is_open else plan.max_nodes
    plan = replace(plan, proposers=proposers if len(plain.ranked) else (), scorer=scorer, max_nodes=longest)
    writer = SumWriter(training, SearchNoise(plain, training.seen(plain, drawn), ConstantNoise.law))
    return Preparation(plan, writer, noise, EFFORT.law_rows, [])


def for_a_template(training: Training, known: Known, recipe: Recipe, rng: Generator) -> Preparation:
    """A template that is longer than `max_nodes` leaves all of those to its holes."""
    # These load the guessing of a typed formula's parameters, which no other search needs.
    from symlab.engine.refined.proposers.backfitting import Backfitting, Seeds
    from symlab.engine.refined.templates.template_fitter import TemplateFitter, compared_rows, template_rows

    drawn = compared_rows(training, known, recipe.values["search_rows"], rng)
    plain, plan, own = template_rows(training, known, drawn), _plan(recipe), known.template.program.nodes
    noise = SearchNoise(plain, training.measured[drawn], recipe.knowledge.noise)
    fitter = TemplateFitter(known, known.levels(plain.X), training, noise)
    longest = plan.max_nodes + own * (own > plan.max_nodes)
    plan = replace(plan, proposers=(Seeds,), max_nodes=longest, fitter=lambda _: fitter)
    scout = _scouted(noise.rows.in_logarithms(EFFORT.forgiving_tails), plan, noise, rng)
    backfitting = partial(
        Backfitting, (*roster.FIRST_GUESSES, *roster.WHOLE, *recipe.proposers), training.starts
    )
    plan = replace(plan, proposers=(Seeds, backfitting))
    return Preparation(plan, fitter, noise, len(drawn), scout.hall.promising())
