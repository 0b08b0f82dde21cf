"""Which proposers take part in which search. They give their first guesses in this order."""

from symlab.engine.refined.proposers.breeding import (
    Annealing,
    Mutation,
    Shortening,
    ShortTerms,
    StandardisedAnnealing,
)
from symlab.engine.refined.proposers.guessing import (
    Angles,
    Mimics,
    QuickRegressions,
    RandomRegressions,
    ThoroughRegressions,
)
from symlab.engine.refined.proposers.parts import Replacement, Separation
from symlab.engine.refined.proposers.peaks import Peaks
from symlab.engine.refined.proposers.pursuit import Pursuit
from symlab.engine.refined.proposers.ratios import RationalApproximations
from symlab.engine.refined.proposers.readmission import Readmission
from symlab.engine.refined.proposers.smaller import FreshStarts, Reduction
from symlab.engine.refined.proposers.waves import Waves

# What every search of the user's problem begins with, under more than one guess at the noise.
FIRST_GUESSES = (QuickRegressions, Pursuit)

# A smaller problem, such as one term of a sum.
PART = (*FIRST_GUESSES, ThoroughRegressions, RandomRegressions, Mutation, Angles, Shortening)

# The user's own problem.
WHOLE = (
    *(Peaks, ThoroughRegressions, Mutation, Angles),
    *(Annealing, ShortTerms, StandardisedAnnealing, Mimics, FreshStarts, Reduction, Shortening),
    *(Separation, Replacement, Waves, Readmission),
)

# The log-odds of two classes.
LOG_ODDS = (*FIRST_GUESSES, *WHOLE[1:])

# An exact table that is to be approximated.
APPROXIMATION = (
    RationalApproximations,
    ThoroughRegressions,
    Mutation,
    Annealing,
    FreshStarts,
    Shortening,
    Separation,
    Replacement,
)

# The smoothed rows of a calibration scan, which follow a quadratic and no law.
SCAN = (StandardisedAnnealing,)
