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
            "step": 4.0,
            "min": 4.0,
            "max": 4.0,
            "gauss": 1.5,
            "lorentz": 2.0,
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
    # To say that it has π in it. A measured number is often within a per cent of such a multiple, by chance.
    pi: float = 4.5
    # No constant is snapped further than this many standard errors.
    furthest_snap: float = 3.0
    # Forms within this of the pick are its rivals.
    rivalry: float = 3.5
    # Where no law explains a table, every input may matter a little. It takes so many nats to say that the
    # equation is no law, and each of its parts then costs this share of its usual price.
    survey_entry: float = 12.0
    survey_share: float = 0.35
    # What a weight times one input costs there, before that share.
    plain_term: float = 4.0
    # Up to this size a form is readable however it is nested.
    readable_size: int = 25
    # In a longer one, so many knots cost a standard error of the squared error. See `description.tangle`.
    tangle_an_error: float = 6.0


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
class Fitting:
    """How a proposed form is fitted. More rounds make each candidate better and slower."""

    # The most rounds of the optimiser, and the most rounds times rows.
    rounds: int = 30
    row_rounds: int = 15_000
    # The chance that shortening a form of standardised inputs may give two terms one weight.
    sharing_chance: float = 0.6
    # A power next to 0 is a logarithm in disguise, and a huge one an exponential.
    flattest_power: float = 0.02
    steepest_power: float = 30


@dataclass(frozen=True)
class Breeding:
    """Which candidates are kept, and which of them become parents."""

    kept_of_each_size: int = 3
    # A law may need this many more nodes until its constants have been snapped to 1.
    spare_nodes: int = 10
    usual_nats_a_node: float = 0.7
    # The price of a law's parts in the logarithm of the error, as a share of what has been gained so far.
    usual_price: float = 0.03
    # The share of annealing's children that its own line of descent has, and how fast a proposer's claim falls as its
    # forms fall behind the leader, by the nats a row.
    annealed_share: float = 0.6
    falling_behind: float = 30.0
    # The usual rise in the error that annealing accepts, and the most in all.
    temperature: float = 0.015
    most_rise: float = 0.15
    # A new part is not fitted if it promises less than so many nats, and less than this share of the error.
    least_promise: float = 4.0
    promising_share: float = 0.1
    # The chance that a growing mutation first frees a term's powers.
    freed_share: float = 0.15


@dataclass(frozen=True)
class Effort:
    """How the work is shared, and when a search ends. Patience finds harder laws and costs every fit time."""

    # The budget remembers about so many candidates. Whoever gains nothing keeps this share of their claim, and
    # a gain per candidate of this size is as good as none.
    memory: float = 300.0
    memory_of_mutations: float = 1000.0
    trial_work: float = 20.0
    idle_share: float = 0.3
    least_rate: float = 0.01
    # Those who look for a law keep this share of their claim where none is likely.
    least_hope: float = 0.05
    # A turn lasts so many candidates, and each step of it counts as at least so many.
    turn: float = 3.0
    least_work: float = 0.6
    # A gain is this many nats, or this share of the squared error if that is more.
    least_gain: float = 2.0
    least_relative_gain: float = 0.02
    # Candidates without a gain before the end: at least, more where a law is likely, and at most in a smaller problem.
    least_patience: float = 120.0
    patience_a_node: float = 3.5
    patience_for_a_law: float = 1200.0
    patience_of_a_part: float = 200.0
    # The rows of a small search for a law, and those that finalists are refitted on for each row of the search.
    law_rows: int = 512
    judged_per_search_row: int = 4
    # In a scan, a law is looked for in so many candidates, over the square of the number of inputs.
    candidates_for_a_scans_law: float = 3000.0
    # Student's degrees of freedom for a search that must forgive rows which it cannot explain yet.
    forgiving_tails: float = 4.0
    # In an approximation each node must lower the squared error by this share, and a tolerance may take so many nodes.
    parsimony_of_an_approximation: float = 0.08
    nodes_for_a_tolerance: int = 200
    # The default of the hyperparameter `max_nodes`.
    usual_nodes: int = 60
    # A table without noise is searched for an exact law for at most so many candidates.
    candidates_for_an_exact_law: float = 5000.0


MUTATION_WEIGHTS, PRIOR, HAZARDS = MutationWeights(), Prior(), Hazards()
FITTING, BREEDING, EFFORT = Fitting(), Breeding(), Effort()
