"""Laws of which a part is known, and families of curves that share a form."""

from typing import NamedTuple

from textbook import Law


class KnownLaw(NamedTuple):
    law: Law
    template: str | None = None
    definition: str | None = None


class Family(NamedTuple):
    """`formula` is in `x`. Each of the parameters in `own` is drawn for each group; ranges are as for `Law`."""

    name: str
    formula: str
    x: str
    own: str


def _known(
    name: str, formula: str, inputs: str, template: str | None, definition: str | None = None
) -> KnownLaw:
    return KnownLaw(Law(name, formula, inputs), template, definition)


KNOWN_LAWS = (
    _known("ringing", "sin(37*t)*exp(-t/0.7)*p/(p + q^2)", "t:0:2 p q:1:3", "sin(37*t)*exp(-t/tau)*?(p, q)"),
    _known("chirp", "sin(9*t + 4*t^2)*sqrt(a^2 + b^2)", "t:0:3 a b", "sin(w*t + k*t^2)*?(a, b)"),
    _known("beats", "(cos(11*t) + cos(13*t))*exp(-p*q/6)", "t:0:6 p q", "(cos(11*t) + cos(13*t))*?(p, q)"),
    _known(
        "peak on a background",
        "6*exp(-(E - 4.2)^2/0.18)*a/(a + b) + 9*exp(-E/2.3)",
        "E:0:9 a b",
        "exp(-(E - m)^2/(2*s^2))*?(a, b) + B*exp(-E/k)",
    ),
    _known(
        "Breit-Wigner",
        "g^2*log(1 + n)/((s^2 - 9.3)^2 + 2.1*s^2)",
        "s:1:6 g:1:2 n:1:9",
        "?(g, n)/((s^2 - M)^2 + G*s^2)",
    ),
    _known(
        "Planck", "w^3/(exp(1.7*w/T) - 1)*(1 + cos(a)^2)", "w:0.3:9 T:1:3 a:0:3", "w^3/(exp(k*w/T) - 1)*?(a)"
    ),
    _known(
        "Fermi edge",
        "1/(1 + exp((E - n^0.5*2.2 - 0.4*B^2)/T))",
        "E:1:9 n B:0:2 T:0.4:1",
        "1/(1 + exp((E - ?(n, B))/T))",
    ),
    _known(
        "Bethe",
        "z^2/v^2*(log(37*v^2/(1 - v^2)) - v^2)*Z/(Z + N)",
        "v:0.3:0.97 z:1:2 Z N",
        "(log(k*v^2/(1 - v^2)) - v^2)/v^2*?(z, Z, N)",
    ),
    _known(
        "mass formula",
        "15.8*A - 18.3*A^(2/3) - 0.71*Z^2/A^(1/3) - 23.2*(A - 2*Z)^2/A",
        "A:60:120 Z:25:55",
        "a*A - b*A^(2/3) - c*Z^2/A^(1/3) + ?(A, Z)",
    ),
    _known(
        "slit", "(sin(7*x)/(7*x))^2*cos(2.3*d*x)^2*I", "x:0.02:1.2 d:2:5 I", "I*(sin(7*x)/(7*x))^2*?(d, x)"
    ),
    _known(
        "two decays",
        "(exp(-t/3.1) - exp(-t/0.45))*N*tanh(V/2.2)",
        "t:0:9 N V:0.3:6",
        "(exp(-t/slow) - exp(-t/fast))*?(N, V)",
    ),
    _known(
        "Arrhenius",
        "T^1.5*exp(-7.3/T)*a*b/(1 + 0.8*a + 1.9*b)",
        "T:1:4 a:0.1:4 b:0.1:4",
        "T^1.5*exp(-E/T)*?(a, b)",
    ),
    _known(
        "drift and hum",
        "0.8*sin(50*t + 0.6) + 0.3*t^2 + x*exp(-z/2)",
        "t:0:3 x z",
        "A*sin(50*t + phi) + d*t^2 + ?(x, z)",
    ),
    _known(
        "Rabi",
        "W^2/(W^2 + d^2)*sin(sqrt(W^2 + d^2)*t/2)^2",
        "W:1:3 d:0:3 t:0:6",
        "?(W, d)*sin(sqrt(W^2 + d^2)*t/2)^2",
    ),
    _known(
        "oscillation",
        "1 - 0.85*sin(1.27*L/E)^2*exp(-r^2/9)",
        "L:1:20 E:1:4 r:0:4",
        "1 - sin(1.27*L/E)^2*?(r)",
    ),
    _known(
        "turn-on",
        "(1 + erf((p - 3.4)/0.9))/2*(1 - 0.1*h^2)*n/(n + 1.3)",
        "p:1:7 h:-2:2 n:0.5:8",
        "(1 + erf((p - m)/s))/2*?(h)*?(n)",
    ),
    _known(
        "Woods-Saxon",
        "V*(1 - 0.4*I)/(1 + exp((r - 1.2*A^(1/3))/0.55))",
        "r:1:10 A:20:200 V:1:2 I:0:1",
        "?(V, I)/(1 + exp((r - R*A^(1/3))/a))",
    ),
    _known(
        "Lorentz factor",
        "(1/sqrt(1 - v^2) - 1)*(m + 2.1*q^2/r)",
        "v:0.1:0.97 m q:0.5:2 r",
        "(1/sqrt(1 - v^2) - 1)*?(m, q, r)",
    ),
    _known("Fabry-Perot", "I*exp(-d/2.7)/(1 + 14*sin(3.3*k)^2)", "k:0:6 I d", "?(I, d)/(1 + F*sin(3.3*k)^2)"),
    _known(
        "Morse",
        "(1 - exp(-1.3*(r - 1.9)))^2*a^2/(a + b) + 0.7*log(z)",
        "r:1.3:6 a b z",
        "(1 - exp(-k*(r - r0)))^2*?(a, b) + ?(z)",
    ),
    _known(
        "spin echo",
        "cos(23*t + 0.4)*exp(-(t - 1.6)^2/0.5)*B^2/(T + 0.8)",
        "t:0:3 B T",
        "cos(23*t + phi)*exp(-(t - t0)^2/s)*?(B, T)",
    ),
    _known(
        "muon precession",
        "exp(-t/2.2)*(1 + 0.3*cos(14*t + 1.1))*N*sqrt(E - 0.7)",
        "t:0:6 N E",
        "exp(-t/tau)*(1 + A*cos(w*t + phi))*?(N, E)",
    ),
    _known(
        "dijet",
        "(1 - x)^7.3/x^(1.2 + 0.3*log(x))*L*cosh(h)",
        "x:0.1:0.6 L h:0:2",
        "(1 - x)^a/x^(b + c*log(x))*?(L, h)",
    ),
    _known(
        "Fano",
        "(1.7 + (E - 3.2)/0.4)^2/(1 + ((E - 3.2)/0.4)^2)*exp(-a/b)",
        "E:1:6 a b",
        "(q + (E - m)/w)^2/(1 + ((E - m)/w)^2)*?(a, b)",
    ),
    _known(
        "grating", "(sin(5*x)/sin(x))^2*I/(1 + 0.6*r^2)", "x:0.05:3 I r:0:3", "(sin(5*x)/sin(x))^2*?(I, r)"
    ),
    _known(
        "Lennard-Jones",
        "((1.1/r)^12 - (1.1/r)^6)*4*sqrt(a*b) + 0.5*q^2/r",
        "r:1.05:2.5 a b q:0:2",
        "((s/r)^12 - (s/r)^6)*?(a, b) + k*q^2/r",
    ),
    _known(
        "two tones",
        "sin(17*t)*a^2/b + sin(29*t)*log(c)",
        "t:0:3 a:1:3 b c:1:9",
        "sin(17*t)*?(a, b) + sin(29*t)*?(c)",
    ),
    _known("de Haas-van Alphen", "sin(60/B)*sqrt(B)*exp(-2.1*T/B)", "B:2:6 T:0.3:3", "sin(60/B)*?(B, T)"),
    _known(
        "doublet",
        "(1/(1 + (f - 3)^2/0.04) + 0.5/(1 + (f - 4.1)^2/0.04))*n*T^1.5",
        "f:2:5 n T:1:3",
        "(1/(1 + (f - f1)^2/w) + r/(1 + (f - f2)^2/w))*?(n, T)",
    ),
    _known(
        "soliton",
        "tanh(3*(x - 1.4*t - 2))*exp(-0.2*t)*(a + b)/(a*b + 1)",
        "x:0:9 t:0:4 a b",
        "tanh(k*(x - v*t - x0))*exp(-g*t)*?(a, b)",
    ),
    _known(
        "Moyal",
        "4.3*exp(-((x - 3.1)/0.6 + exp(-(x - 3.1)/0.6))/2) + 0.2*x",
        "x:1:12",
        None,
        "moyal(u) = exp(-(u + exp(-u))/2)",
    ),
    _known(
        "Langevin", "n*(1/tanh(2.4*B/T) - T/(2.4*B))", "n B:0.3:6 T", None, "langevin(u) = 1/tanh(u) - 1/u"
    ),
    _known(
        "Einstein solid",
        "3*n*(4.1/T)^2*exp(4.1/T)/(exp(4.1/T) - 1)^2",
        "n T:0.4:6",
        None,
        "einstein(u) = u^2*exp(u)/(exp(u) - 1)^2",
    ),
    _known(
        "sinc", "2.7*(sin(3.1*(x - 4.4))/(3.1*(x - 4.4)))^2 + 0.5", "x:0:9", None, "sinc2(u) = (sin(u)/u)^2"
    ),
    _known(
        "Schottky",
        "n*(2.9/T)^2*exp(2.9/T)/(exp(2.9/T) + 1)^2 + 0.01*T^3",
        "n T:0.3:5",
        None,
        "schottky(u) = u^2*exp(u)/(exp(u) + 1)^2",
    ),
    _known(
        "Gaisser-Hillas",
        "N*(x/2.6)^3*exp(3*(1 - x/2.6))*cos(a)",
        "x:0.1:9 N a:0:1.2",
        None,
        "shower(u) = u^3*exp(3*(1 - u))",
    ),
)

FAMILIES = (
    Family("decay on a background", "A*exp(-x/2.3) + b", "0:10", "A:1:5 b:0.2:1"),
    Family("two decays", "A*exp(-x/0.6) + B*exp(-x/4.1)", "0:10", "A:2:6 B:1:3"),
    Family("damped oscillation", "A*exp(-x/3.7)*cos(w*x)", "0:10", "A:1:4 w:1.5:3"),
    Family("oscillation with a phase", "A*sin(2.1*x + p) + b", "0:10", "A:1:3 p:0:2 b:1:4"),
    Family("Lorentz peak", "A/((x - m)^2 + 0.6)", "0:10", "A:1:4 m:3:7"),
    Family("driven resonance", "A/sqrt((w^2 - x^2)^2 + 0.5*x^2)", "0.2:6", "A:2:6 w:2:4"),
    Family("Gauss peak on a level", "A*exp(-(x - m)^2/1.3) + 0.7", "0:10", "A:2:6 m:3:7"),
    Family("saturation", "V*x/(K + x)", "0.1:10", "V:1:5 K:0.5:3"),
    Family("charging", "A*(1 - exp(-x/tau))", "0:10", "A:1:5 tau:1:4"),
    Family("logistic growth", "A/(1 + exp(-(x - m)/0.8))", "0:10", "A:1:5 m:3:7"),
)
