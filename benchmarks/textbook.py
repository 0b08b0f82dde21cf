"""Textbook laws of physics with 2 to 6 variables, as formulas over ranges of their inputs."""

from typing import NamedTuple

import numpy as np

from symlab.arrays import Floats
from symlab.expression.parser import parse


class Law(NamedTuple):
    """`inputs` lists names, each from 1 to 5 unless followed by :LOW:HIGH."""

    name: str
    formula: str
    inputs: str

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(word.split(":")[0] for word in self.inputs.split())

    def draw(self, rows: int, rng: np.random.Generator, margin: float = 0.0) -> tuple[Floats, Floats]:
        """Return inputs and the law's values. `margin` widens each range by that share of its ends."""
        low, high = np.array(
            [word.split(":")[1:] or ["1", "5"] for word in self.inputs.split()], dtype=float
        ).T
        X = rng.uniform(low - margin * abs(low), high + margin * abs(high), (rows, len(low)))
        return X, parse(self.formula, self.columns).evaluate(X)


# The method was developed against these.
DEVELOPMENT = (
    Law("Coulomb force", "q1*q2/(4*pi*eps*r**2)", "q1 q2 eps r"),
    Law("Gravity, in SI", "6.674e-11*m1*m2/r**2", "m1:1e22:1e25 m2:1e2:1e4 r:1e6:1e8"),
    Law("Speed of sound", "sqrt(gamma*p/rho)", "gamma p rho"),
    Law("Kinetic energy", "m*(u**2 + v**2 + w**2)/2", "m u v w"),
    Law("Change of potential energy", "G*m1*m2*(1/r2 - 1/r1)", "G m1 m2 r1 r2"),
    Law("Distance in a plane", "sqrt((x2 - x1)**2 + (y2 - y1)**2)", "x1 x2 y1 y2"),
    Law("Centre of mass", "(m1*r1 + m2*r2)/(m1 + m2)", "m1 m2 r1 r2"),
    Law("Thin lens", "1/(1/d1 + n/d2)", "d1 d2 n"),
    Law("Relativistic momentum", "m*v/sqrt(1 - v**2/c**2)", "m v:1:2 c:3:10"),
    Law("Addition of velocities", "(u + v)/(1 + u*v/c**2)", "u v c"),
    Law("Lorentz boost", "(x - u*t)/sqrt(1 - u**2/c**2)", "x:5:10 u:1:2 c:3:20 t:1:2"),
    Law("Lorentz boost of time", "(t - u*x/c**2)/sqrt(1 - u**2/c**2)", "x c:3:10 u:1:2 t"),
    Law("Relativistic Doppler shift", "w*(1 + v/c)/sqrt(1 - v**2/c**2)", "c:3:10 v:1:2 w"),
    Law("Lorentz force", "q*(E + B*v*sin(theta))", "q E B v theta"),
    Law("Dipole potential", "p*cos(theta)/(4*pi*eps*r**2)", "eps:1:3 p:1:3 theta:1:3 r:1:3"),
    Law("Dipole field", "3*p*cos(theta)*sin(theta)/(4*pi*eps*r**3)", "eps:1:3 p:1:3 theta:1:3 r:1:3"),
    Law("Snell's law", "asin(n*sin(theta))", "n:0:1 theta"),
    Law("Interference", "I1 + I2 + 2*sqrt(I1*I2)*cos(delta)", "I1 I2 delta"),
    Law("Grating", "I0*sin(n*theta/2)**2/sin(theta/2)**2", "I0 theta n"),
    Law("Law of cosines", "sqrt(a**2 + b**2 - 2*a*b*cos(t1 - t2))", "a b t1 t2"),
    Law("Normal density", "exp(-((x - mu)/s)**2/2)/(sqrt(2*pi)*s)", "s:1:3 x:1:3 mu:1:3"),
    Law("Barometric formula", "n0*exp(-m*g*x/(k*T))", "n0 m x T g k"),
    Law("Planck's law", "h*w**3/(pi**2*c**2*(exp(h*w/(k*T)) - 1))", "w T h k c"),
    Law("Bose-Einstein occupation", "1/(exp(h*w/(2*pi*k*T)) - 1)", "h w k T"),
    Law("Diode current", "I0*(exp(q*V/(k*T)) - 1)", "I0 q:1:2 V:1:2 k:1:2 T:1:2"),
    Law("Isothermal work", "n*k*T*log(V2/V1)", "n k T V1 V2"),
    Law("Paramagnet", "n*mu*tanh(mu*B/(k*T))", "n mu B k T"),
    Law("Two-level population", "n0/(exp(mu*B/(k*T)) + exp(-mu*B/(k*T)))", "n0:1:3 k:1:3 T:1:3 mu:1:3 B:1:3"),
    Law("Driven oscillator", "q*E/(m*(w0**2 - w**2))", "q:1:3 E:1:3 m:1:3 w0:3:5 w:1:2"),
    Law("Clausius-Mossotti", "1 + n*a/(1 - n*a/3)", "n:0:1 a:0:1"),
    Law("Waveguide", "sqrt(w**2/c**2 - pi**2/d**2)", "w:4:6 c:1:2 d:2:4"),
    Law("Rabi oscillation", "sin(2*pi*E*t/h)**2", "E:1:2 t:1:2 h:1:4"),
    Law("Tight-binding band", "2*U*(1 - cos(k*d))", "U k d"),
    Law("Dipoles in a field", "n0*(1 + p*E*cos(theta)/(k*T))", "n0:1:3 k:1:3 T:1:3 theta:1:3 p:1:3 E:1:3"),
    Law("Anharmonic response", "x*(cos(w*t) + a*cos(w*t)**2)", "x:1:3 w:1:3 t:1:3 a:1:3"),
    Law("Damped oscillation", "A*exp(-g*t)*cos(w*t)", "A g:0.1:1 w:1:3 t:0:4"),
    Law("Van der Waals", "R*T/(V - b) - a/V**2", "R T V:2:5 b:0.1:1 a"),
    Law("Compton scattering", "E/(1 + E*(1 - cos(theta))/(m*c**2))", "E:1:3 m:1:3 c:1:3 theta:1:3"),
    Law("Series RLC impedance", "sqrt(R**2 + (w*L - 1/(w*C))**2)", "R w:0.5:2 L C:0.2:1"),
    Law("Charging capacitor", "V*(1 - exp(-t/(R*C)))", "V t R C"),
    Law("Poiseuille flow", "pi*p*r**4/(8*eta*L)", "p r eta L"),
    Law("Kepler's third law", "2*pi*sqrt(a**3/(G*(m1 + m2)))", "a G m1 m2"),
    Law("Bernoulli", "p + rho*v**2/2 + rho*g*h", "p rho v g h"),
    Law("Range of a projectile", "v**2*sin(2*theta)/g", "v theta:0.1:1.4 g"),
    Law("Atwood machine", "g*(m1 - m2)/(m1 + m2)", "g m1 m2"),
    Law("Block on a slope", "g*(sin(theta) - mu*cos(theta))", "g theta:0.2:1.4 mu:0.1:0.9"),
    Law("Rocket equation", "u*log((m + f)/m) - g*t", "u m f g:0.5:1 t:0.5:2"),
    Law("Relativistic energy", "sqrt(p**2*c**2 + m**2*c**4)", "p c m"),
    Law("Doppler shift of sound", "f*(c + u)/(c - v)", "f c:5:10 u:1:3 v:1:3"),
    Law("Rydberg formula", "R*Z**2*(1/n1**2 - 1/n2**2)", "R Z n1:1:3 n2:3:8"),
    Law("Rutherford scattering", "(Z1*Z2/(4*E*sin(theta/2)**2))**2", "Z1 Z2 E theta:0.5:3"),
    Law("Fermi-Dirac occupation", "1/(exp((E - mu)/(k*T)) + 1)", "E mu k:1:2 T:0.5:2"),
    Law("Maxwell's speeds", "sqrt(2/pi)*(m/T)**1.5*v**2*exp(-m*v**2/(2*T))", "m:1:3 T v:0.2:3"),
    Law("Yukawa potential", "-g**2*exp(-m*r)/r", "g m:0.2:1 r"),
    Law("Lennard-Jones", "4*eps*((s/r)**12 - (s/r)**6)", "eps s:1:1.2 r:1.1:2"),
    Law("Field on a loop's axis", "mu*I*R**2/(2*(R**2 + z**2)**1.5)", "mu I R z"),
    Law("Breit-Wigner", "A/((E - M)**2 + G**2/4)", "A E M:2:4 G:1:3"),
    Law("Radiative exchange, in SI", "5.67e-8*A*(T1**4 - T2**4)", "A:0.1:2 T1:400:900 T2:250:350"),
    Law("Newton's cooling", "Ta + (T0 - Ta)*exp(-k*t)", "Ta T0:5:10 k:0.2:1 t"),
    Law("Kepler orbit", "a*(1 - ecc**2)/(1 + ecc*cos(theta))", "a ecc:0.1:0.8 theta:0:6"),
    Law("Travelling wave", "A*sin(k*x - w*t)", "A k:1:2 x:0:3 w:1:2 t:0:3"),
    Law("Single slit", "I0*(sin(pi*a*s/lam)/(pi*a*s/lam))**2", "I0 a:1:3 s:0.1:1 lam:1:2"),
    Law("Coaxial capacitor", "2*pi*eps*L/log(b/a)", "eps L a:1:2 b:3:8"),
    Law("Phase of an RL circuit", "atan(w*L/R)", "w L:0.2:2 R"),
)

# These are harder. They were written down beforehand, and not run until the search was settled.
RESERVED = (
    Law(
        "Speed of a pendulum", "sqrt(v**2+2*g*l*(cos(t)-cos(t0)))", "v:1:3 g:8:11 l:0.5:2 t:0:0.6 t0:0.7:1.5"
    ),
    Law("Field of a straight wire", "2e-7*I*(sin(a)+sin(b))/d", "I:1:20 a:0.1:1.4 b:0.1:1.4 d:0.01:0.1"),
    Law("Potential of a charged rod", "lam*log((l+sqrt(l**2+d**2))/d)", "lam l d"),
    Law("Detuned Rabi oscillation", "W**2/(W**2+D**2)*sin(sqrt(W**2+D**2)*t/2)**2", "W:1:3 D:0:2 t:0:3"),
    Law("Saha ionisation", "T**1.5/n*exp(-11604*E/T)", "T:5000:15000 n:1e3:1e4 E:1:4"),
    Law(
        "Banked curve", "sqrt(r*g*(sin(t)+m*cos(t))/(cos(t)-m*sin(t)))", "r:20:100 g:9:11 t:0.1:0.6 m:0.1:0.7"
    ),
    Law("Thick lens", "(n-1)*(1/R1-1/R2+(n-1)*d/(n*R1*R2))", "n:1.3:1.9 R1 R2 d:0.1:1"),
    Law(
        "Current in an RLC circuit",
        "V/sqrt(R**2+(w*L-1/(w*C))**2)",
        "V:5:20 R:20:100 w:500:2000 L:0.02:0.1 C:1e-5:5e-5",
    ),
    Law("Woods-Saxon potential", "-V/(1+exp((r-R)/a))", "V:30:60 r:1:9 R:3:7 a:0.5:1"),
    Law("Catenary", "a*(cosh((x-x0)/a)-1)", "a:1:3 x:-2:2 x0:-1:1"),
    Law("Mean energy of an oscillator", "h*w*(0.5+1/(exp(h*w/T)-1))", "h:0.5:2 w:0.5:3 T"),
    Law("Skin effect", "A*exp(-x/d)*cos(w*t-x/d)", "A x:0:2 d:1:2 w:1:2 t:0:3"),
    Law(
        "Mixing temperature", "(m1*c1*T1+m2*c2*300)/(m1*c1+m2*c2)", "m1 c1:400:900 T1:320:600 m2 c2:2000:4200"
    ),
    Law(
        "Venturi flow",
        "A1*sqrt(2*(p1-p2)/(rho*((A1/A2)**2-1)))",
        "A1:3:5 A2:1:2 p1:2e5:3e5 p2:1e5:1.5e5 rho:700:1200",
    ),
    Law("Rapidity", "0.5*log((E+p)/(E-p))", "E:6:10 p:-5:5"),
    Law("Fall with quadratic drag", "sqrt(m*g/k)*tanh(t*sqrt(g*k/m))", "m g:5:12 k:0.05:0.5 t:0.2:3"),
    Law("Resultant speed", "sqrt(u**2+v**2+2*u*v*cos(t))", "u:10:50 v:5:30 t:0:3.1"),
    Law("Gaussian beam", "w*sqrt(1+(lam*z/(pi*w**2))**2)", "w:2e-4:6e-4 lam:4e-7:1e-6 z:0.1:2"),
    Law("Cooling fin", "Ta+(Tb-Ta)*cosh(m*(l-x))/cosh(m*l)", "Ta:280:300 Tb:350:450 m:0.5:2 l:1:2 x:0:1"),
    Law("Charge through two resistors", "(V1-V2)*t/(R1+R2)+Q", "V1:5:12 V2:0:4 t R1 R2 Q"),
)
