"""How measurements scatter around their true values: one class for each kind of noise, and the choice among them.

`Likelihood` says what a kind must know, and `kinds.KINDS` lists them. `choice.survey_noise` finds the noise of a
table, and `diagnosis.diagnose` tests a formula's residuals against it. Nothing here loads Numba, and SciPy is
loaded only where it is needed.
"""

from symlab.likelihoods.base import Interval, Likelihood
from symlab.likelihoods.measurements import Measurements

__all__ = ["Interval", "Likelihood", "Measurements"]
