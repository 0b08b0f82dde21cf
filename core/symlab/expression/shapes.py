"""The definitions that every formula knows: the line shapes, which have unit area in x, and `where`."""

import math

_ROOT_2, _ROOT_2PI = math.sqrt(2), math.sqrt(2 * math.pi)
# The distance from the peak in σ, with the tail on its negative side.
_Z = "((x - mu)/sigma*sign(alpha))"

SHAPES = {
    "gauss": ("x, mu, sigma", f"exp(-0.5*((x - mu)/sigma)^2)/({_ROOT_2PI}*sigma)"),
    "lorentz": ("x, mu, half_width", "1/((x - mu)^2 + half_width^2)*(half_width/pi)"),
    "voigt": (
        "x, mu, sigma, half_width",
        f"wofz_real((x - mu)/({_ROOT_2}*sigma), half_width/({_ROOT_2}*sigma))/({_ROOT_2PI}*sigma)",
    ),
    "landau": ("x, mu, width", "landau_density((x - mu)/width)/width"),
    "crystalball": (
        "x, mu, sigma, alpha, n",
        f"exp(-0.5*max({_Z}, -abs(alpha))^2 - n*log(1 + abs(alpha)/n*max(-abs(alpha) - {_Z}, 0)))"
        f"/(sigma*(n/abs(alpha)/(n - 1)*exp(-0.5*alpha^2) + {_ROOT_2PI / 2}*erfc(-abs(alpha)/{_ROOT_2})))",
    ),
    # In logarithms, since the exponential alone overflows where the tail is short.
    "emg": (
        "x, mu, sigma, tau",
        f"exp((mu - x + 0.5*sigma^2/tau)/tau + log_erfc(sign(tau)*(sigma/tau - (x - mu)/sigma)/{_ROOT_2}))"
        "/(2*abs(tau))",
    ),
}
WHERE = ("condition, a, b", "condition*a + (1 - condition)*b")

# The lowest value that a shape's argument may have, by its name.
LOWER_BOUNDS = {"sigma": 0.0, "half_width": 0.0, "width": 0.0, "n": 1.0}

# ROOT's functions that are not simply ours under another name. Its shapes take other arguments, or lack unit area.
PASTED = {
    "TMath::Gaus": ("x, mu, sigma", "exp(-0.5*((x - mu)/sigma)^2)"),
    "TMath::Landau": ("x, mu, width", "landau_density((x - mu)/width)"),
    "TMath::BreitWigner": ("x, mu, width", "lorentz(x, mu, width/2)"),
    "TMath::Voigt": ("x, sigma, width", "voigt(x, 0, sigma, width/2)"),
    "TMath::Sign": ("a, b", "where(b >= 0, abs(a), -abs(a))"),
    "np.sinc": ("x", "sinc(pi*x)"),
    "np.heaviside": ("x, at_zero", "(x > 0) + (x == 0)*at_zero"),
    "hypot": ("a, b", "sqrt(a^2 + b^2)"),
}
