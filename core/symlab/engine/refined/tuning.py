"""The values that were tuned, and what each trades. Those that users may change are in `settings`."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class MutationWeights:
    """How often each mutation is tried, relative to the others. Each is a method of `Growth` or `Edits`."""

    add_term: float = 3
    add_related_term: float = 2
    add_repeated_call: float = 1
    add_modulated_term: float = 2
    swap_factors: float = 4
    replace_call: float = 4
    replace_series: float = 2
    wrap_in_function: float = 3
    multiply_by_correction: float = 3
    shift_factor: float = 1
    add_wave: float = 1
    vary_argument: float = 1
    drop: float = 2
    linearise_call: float = 1
    factorise: float = 1
    rebalance: float = 1
    complete_square: float = 1
    free_powers: float = 2
    change_power: float = 1
    perturb: float = 1
    substitute: float = 4


@dataclass(frozen=True)
class Prior:
    """What each part of a formula costs in its description, in nats. A dearer part needs more evidence."""

    term: float = 0.5
    further_term: float = 1.0
    factor: float = 0.5
    bracket: float = 1.2
    # Besides its digits: a constant's sign and order of magnitude.
    constant: float = 2.5
    powers: Mapping[float, float] = field(
        default_factory=lambda: {
            1: 0.3,
            -1: 0.9,
            2: 1.4,
            -2: 1.9,
            0.5: 1.9,
            -0.5: 2.3,
            3: 2.7,
            -3: 3.0,
            4: 3.0,
            1.5: 3.0,
        }
    )
    # Any other round power, besides the logarithm of twice its size.
    other_power: float = 2.5
    # The share of the digits that a constant needs only because another one cancels it.
    cancellation: float = 0.3
    # For each e-fold by which a constant's effect is smaller than the target's: small corrections are seldom real.
    smallness: float = 0.4
    functions: Mapping[str, float] = field(
        default_factory=lambda: {
            "exp": 1.5,
            "log": 2.5,
            "sin": 3.0,
            "cos": 3.0,
            "tanh": 4.0,
            "min": 4.0,
            "max": 4.0,
        }
    )
    other_function: float = 6.0
    # The user would not have defined a function without expecting it.
    defined_function: float = 0.5
    nested_function: float = 2.5
    # A factor on the price of a power inside a function.
    nested_power: float = 1.7
    # Standardised inputs bring a centre and a scale each, which are more to read.
    scaling: float = 4.0
    # To say that a constant is exactly 1, or exactly some other simple number, before that number's own digits.
    unit_constant: float = 2.5
    simple_constant: float = 4.0
    # No constant is snapped further than this many standard errors.
    furthest_snap: float = 3.0
    # Forms within this of the pick are its rivals.
    rivalry: float = 2.5


@dataclass(frozen=True)
class EmpiricalPrior:
    """The second price list, for tables that no law explains. There every input may matter a little."""

    # To say that the equation is no law, in nats, and the share of its usual price that each part then costs.
    entry: float = 12.0
    share: float = 0.35
    # What a weight times one input costs, before that share. Such a term cannot do worse than a linear regression.
    plain_term: float = 4.0
    # A table is empirical if its best equation leaves this share of the spread, and chance would tie its inputs
    # so closely this seldom.
    unexplained: float = 0.1
    chance: float = 1e-4


@dataclass(frozen=True)
class Hazards:
    """By what share of its own length each hazard lengthens a description. A far better fit still wins."""

    trouble_nearby: float = 0.15
    pole: float = 0.6
    ripple: float = 3.0
    # Beyond so many nats, the shares grow with the square of the length.
    longest_excused: float = 75.0
    # Nearby means this much further from the median than the rows are.
    stretch: float = 0.15
    # A ripple leaves the range between neighbouring rows by this share of the usual step between them.
    ripple_size: float = 0.2
    # In nats for each use, over the number of groups: an input that all but names the group.
    naming_a_group: float = 6.0


@dataclass(frozen=True)
class PopulationTuning:
    """More members, rounds and monomials make each child better and slower."""

    kept_of_each_size: int = 3
    # A law may need this many more nodes until its constants have been snapped to 1.
    spare_nodes: int = 10
    # The annealed member's share of the children, the usual rise in fitness that it accepts, and the most in all.
    annealed_share: float = 0.6
    temperature: float = 0.015
    most_rise: float = 1.15
    # A new part is not fitted if it promises less than so many nats, and less than this share of the error.
    least_promise: float = 4.0
    promising_share: float = 0.1
    # The chance that a growing mutation first frees a term's powers.
    freed_share: float = 0.15
    # An exact law is worth following down a long valley; on many rows, more children pay better.
    rounds: int = 30
    rounds_on_many_rows: int = 7
    many_rows: int = 1024
    monomial_cells: int = 2_100_000
    most_monomials: int = 4096
    # A power next to 0 is a logarithm in disguise, and a huge one an exponential.
    flattest_power: float = 0.02
    steepest_power: float = 30


@dataclass(frozen=True)
class LawSearchTuning:
    """Laws have many inputs but few constants and functions; approximations are the other way round."""

    rows: int = 512
    max_size: int = 60
    # The size that each constant and each function adds.
    surcharge: int = 2
    # Children without progress before a fresh start.
    patience: int = 200
    # The price of a unit of size in the logarithm of the error, as a share of what the best member has gained.
    lowest_price: float = 0.012
    usual_price: float = 0.03
    highest_price: float = 0.12
    # The shares of children that are regressions: of any kind, around a piece of a member, and with an angle.
    regressions: float = 0.04
    completions: float = 0.035
    angles: float = 0.09
    # The children that stay among the inputs while a view is open, and the restarts under a first guess at the noise.
    share_beside_a_view: float = 0.25
    one_guess_in: int = 3
    # Student's degrees of freedom, and the share of the rows that lie under the knee, before the noise is known.
    tails: float = 4.0
    knee_quantile: float = 0.05


@dataclass(frozen=True)
class IslandTuning:
    """How the islands begin, share the children and exchange members, and which members reach the final."""

    planted_terms: tuple[int, ...] = (3, 6)
    most_planted_terms: int = 40
    one_trailing_in: int = 8
    # On a wide table the standardised island is bred on while its error's logarithm is within this of the best.
    head_start: float = 0.25
    # Parents are no longer than `growth` times the champion plus `headroom`, nor `overshoot` times `max_nodes`.
    growth: float = 1.5
    headroom: int = 12
    overshoot: float = 1.1
    # A standardised member is tried in raw inputs up to this size, and any migrant within this factor of the bar.
    longest_migrant: int = 25
    promising: float = 1.3
    # Rewritings for each node of an exact form. Any other has one, between these sizes.
    exact_rewritings: int = 4
    shortest_condensed: int = 5
    longest_condensed: int = 35
    # A finalist is under this size, within this factor of the best of its size, or within so many nats of the best.
    short_finalist: int = 30
    close_finalist: float = 1.02
    rival_finalist: float = 8.0
    # So many exact members are finalists too, since a longer one may be shorter once its constants are 1.
    exact_finalists: int = 10


@dataclass(frozen=True)
class Effort:
    """Where a generation's children go, and when a fit ends. Patience finds harder laws and costs every fit time."""

    # Few laws have more inputs, or more fitted constants, than this.
    law_columns: int = 10
    law_parameters: int = 5
    # With no more than this many, and no pattern left, there is no need to look for a law in fewer variables.
    settled_parameters: int = 4
    # The law search's share. A table is rough if an equation that is too long for a law leaves this share of it.
    law_share: float = 0.7
    law_share_if_rough: float = 0.1
    rough: float = 0.03
    # Rows that finalists are refitted on, for each row of the search.
    judged_per_search_row: int = 4
    # A gain is this many nats, or this share of the squared error if that is more.
    least_gain: float = 2.0
    least_relative_gain: float = 0.02
    # Generations without a gain before the end: one for so many nats of formula, more if residuals show a pattern.
    nats_a_generation: float = 8.0
    patterned_patience: float = 3.0
    least_patience: int = 2
    most_patience: int = 12
    # A pattern among inputs that were set one by one is worth waiting for.
    patience_for_a_law: int = 14
    # An exact form waits for a shorter one: its size squared over this, or over this if it may be an approximation.
    sure_patience: int = 200
    unsure_patience: int = 20
    # The generations after a gain in which shorter spellings are looked for.
    condensing: int = 3
    patience_if_rough: int = 4
    # A guide has no noise, so small gains on it are real.
    least_gain_if_guided: float = 0.01
    patience_if_guided: int = 6
    # A column this many times its range from zero, such as a date, is also tried from an origin of its own.
    far_from_zero: float = 30.0


MUTATION_WEIGHTS, PRIOR, EMPIRICAL, HAZARDS = MutationWeights(), Prior(), EmpiricalPrior(), Hazards()
POPULATION, LAW_SEARCH, ISLANDS, EFFORT = PopulationTuning(), LawSearchTuning(), IslandTuning(), Effort()
