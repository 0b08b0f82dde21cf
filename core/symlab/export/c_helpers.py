"""C for the special functions that math.h lacks. Each does what its kernel in `fitting/kernels.py` does."""

import textwrap

from symlab.arrays import Floats
from symlab.expression import special_functions as special

_LOW, _HIGH = special.LANDAU_ENDS


def _table(series: Floats) -> str:
    numbers = textwrap.fill(
        ", ".join(map(repr, series.tolist())), 110, initial_indent=" " * 8, subsequent_indent=" " * 8
    )
    return f"static const double series[{len(series)}] = {{\n{numbers}}};"


def _faddeeva(name: str, result: str) -> str:
    return f"""// One part of Faddeeva's function of a + ib, by Weideman's series (SIAM J. Numer. Anal. 31, 1994).
static double symlab_{name}(double a, double b)
{{
    {_table(special.FADDEEVA_SERIES)}
    const double scale = {special.FADDEEVA_SCALE!r}, norm = 1/((scale + b)*(scale + b) + a*a);
    const double p = (scale + b)*norm, q = a*norm, x = 2*scale*p - 1, y = 2*scale*q;
    double real = 0, imag = 0, next;
    for (int k = 0; k < {len(special.FADDEEVA_SERIES)}; k++) {{
        next = real*x - imag*y + series[k];
        imag = real*y + imag*x;
        real = next;
    }}
    next = 2*(real*p - imag*q) + {1 / special.ROOT_PI!r};
    imag = 2*(real*q + imag*p);
    return b >= 0 ? {result} : NAN;
}}
"""


HELPERS = {
    **{
        name: f"#ifndef __cplusplus\ndouble {name}(double); // From POSIX, which strict C99 hides.\n#endif\n"
        for name in ("j0", "j1")
    },
    "log_erfc": f"""static double symlab_log_erfc(double a)
{{
    if (a < 26) return a < 0.5 ? log1p(-erf(a)) : log(erfc(a));
    return -a*a - log({special.ROOT_PI!r}*(a + 0.5/(a + 1/(a + 1.5/(a + 2/a)))));
}}
""",
    "lambertw": """// The principal branch of Lambert's function, by Halley's iteration.
static double symlab_lambertw(double a)
{
    double w = a < -0.25 ? sqrt(2*(exp(1.0)*a + 1)) - 1 : log1p(a)*(a > 3 ? 0.8 : 1);
    for (int k = 0; k < 12 && w > -1; k++) {
        const double miss = a < 3 ? w - a*exp(-w) : (w + log(w/a))*w;
        w -= miss/(w + 1 - (w + 2)*miss/(2*w + 2)*(a < 3));
    }
    return w;
}
""",
    "landau_density": f"""// Landau's density as ROOT defines it, from piecewise Chebyshev series for its logarithm.
static double symlab_landau_density(double a)
{{
    {_table(special.LANDAU_SERIES.ravel())}
    const double x = a < {_LOW!r} ? {_LOW!r} : a > {_HIGH!r} ? {_HIGH!r} : a;
    const double u = asinh(x), share = u/(u + {special.LANDAU_STRETCH!r});
    const double along = (share - {special.LANDAU_FIRST!r})/{special.LANDAU_PIECE!r};
    const int piece = (int) fmin(fmax(along, 0), {special.LANDAU_PIECES - 1});
    const double place = 2*(along - piece) - 1;
    double last = 0, before = 0;
    for (int k = piece; k < {special.LANDAU_SERIES.size}; k += {special.LANDAU_PIECES}) {{
        const double next = 2*place*last + (series[k] - before);
        before = last;
        last = next;
    }}
    return exp(last - place*before - exp(-x - 1));
}}
""",
    "wofz_real": _faddeeva("wofz_real", "next*p - imag*q"),
    "wofz_imag": _faddeeva("wofz_imag", "next*q + imag*p"),
}
