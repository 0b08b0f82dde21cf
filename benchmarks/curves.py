"""Laws of one and two variables, as a teaching laboratory meets them, and shapes that need many rows."""

from textbook import Law

# The method was developed against these.
SMALL = (
    Law("Hooke", "23.4*x", "x:0.01:0.3"),
    Law("Thermometer", "0.392*T + 100.3", "T:0:120"),
    Law("Free fall", "4.905*t**2", "t:0.1:1.5"),
    Law("Pendulum", "2.006*sqrt(L)", "L:0.1:2"),
    Law("Boyle", "2478/V", "V:5:60"),
    Law("Inverse square", "81.7/r**2", "r:0.3:4"),
    Law("Kepler", "365.3*a**1.5", "a:0.3:10"),
    Law("Stefan", "5.67e-8*T**4", "T:300:1500"),
    Law("Decay", "840*exp(-t/3.7)", "t:0:12"),
    Law("Growth", "2.3*exp(0.41*t)", "t:0:10"),
    Law("Metabolic rate", "3.4*M**0.75", "M:0.02:70"),
    Law("Michaelis-Menten", "7.3*s/(1.9 + s)", "s:0.1:15"),
    Law("Arrhenius", "3.1e6*exp(-5200/T)", "T:250:600"),
    Law("Nernst", "0.34 + 0.059*log(c)", "c:0.01:3"),
    Law("Charging", "5.2*(1 - exp(-t/1.3))", "t:0.05:6"),
    Law("Ohm", "U/R", "U:1:12 R:10:200"),
    Law("Kinetic energy", "0.5*m*v**2", "m:0.5:5 v:1:10"),
    Law("Ideal gas", "8.314*T/V", "T:200:600 V:0.01:0.1"),
    Law("Spring period", "6.283*sqrt(m/k)", "m:0.1:2 k:5:80"),
    Law("Heat transfer", "0.023*Re**0.8*Pr**0.4", "Re:1e4:2e5 Pr:0.7:20"),
)

# These were written down with those, and not run until the search was settled.
SMALL_RESERVED = (
    Law("Hubble", "71*D", "D:5:400"),
    Law("Photoelectric effect", "4.14*f - 2.1", "f:0.6:1.4"),
    Law("Drag", "0.31*v**2", "v:2:40"),
    Law("Torricelli", "4.43*sqrt(h)", "h:0.05:3"),
    Law("Wien", "2898/T", "T:800:7000"),
    Law("Dipole field", "0.37/r**3", "r:0.5:4"),
    Law("Child-Langmuir", "0.012*U**1.5", "U:10:250"),
    Law("Poiseuille", "393*r**4", "r:0.3:2"),
    Law("Absorption", "0.93*exp(-0.062*d)", "d:0:60"),
    Law("Barometer", "101.3*exp(-h/8400)", "h:0:20000"),
    Law("Geiger's range", "0.32*E**1.7", "E:1:10"),
    Law("Langmuir", "0.8*p/(35 + p)", "p:2:300"),
    Law("Vapour pressure", "1.3e8*exp(-5100/T)", "T:270:420"),
    Law("Sound level", "62 - 8.7*log(r)", "r:0.5:100"),
    Law("Cooling", "21 + 64*exp(-t/9)", "t:0:35"),
    Law("Joule", "I**2*R", "I:0.2:3 R:5:100"),
    Law("Capacitor", "8.854e-12*A/d", "A:0.01:0.2 d:0.0005:0.005"),
    Law("String", "0.5*sqrt(F/mu)", "F:10:200 mu:0.001:0.02"),
    Law("Centripetal", "0.25*v**2/r", "v:1:12 r:0.2:3"),
    Law("Manning", "77*R**0.667*sqrt(S)", "R:0.2:4 S:0.0005:0.02"),
)

SHAPES = (
    Law("Many cycles", "sin(1.7*x)", "x:0:100"),
    Law("Growing wave", "x*sin(24*pi*x)", "x:0:1"),
    Law("Two waves", "2*sin(1.3*x) + 0.7*cos(4.1*x + 0.5)", "x:0:40"),
    Law("Three waves", "sin(0.9*x) + 0.6*sin(2.3*x + 1) + 0.4*sin(5.2*x + 2)", "x:0:50"),
    Law("Damped wave", "3*exp(-x/7)*cos(5.3*x + 0.4)", "x:0:20"),
    Law("Chirp", "sin(0.8*x**2)", "x:0:10"),
    Law("Gamma line", "5 + 100*exp(-(x - 661.7)**2/18)", "x:0:1000"),
    Law("Two lines", "20 - 0.01*x + 60*exp(-(x - 311)**2/200) + 35*exp(-(x - 720)**2/450)", "x:0:1000"),
    Law("Resonance", "40/((x - 91.2)**2 + 1.56)", "x:60:120"),
    Law("Absorption dip", "1 - 0.6/(1 + (x - 5.3)**2/0.04)", "x:0:10"),
    Law("Unix time", "100*exp(0.05*(x - 1.7e9)/86400)", "x:1.7e9:1.7052e9"),
    Law("Switch", "step(a - 0.5)*b**2 + step(0.5 - a)*2*b", "a:0:1 b:0.2:4"),
    Law("Edge", "2 + 3*tanh((x - 40)/1.5)", "x:0:100"),
    Law("Two decays", "5*(exp(-0.3*x) - exp(-1.4*x))", "x:0:12"),
    Law("Fast and slow", "8*exp(-2.1*x) + 1.5*exp(-0.17*x)", "x:0:15"),
    Law("Rapidity", "0.5*log((E + p)/(E - p))", "E:5:10 p:-4.5:4.5"),
    Law("Catenary", "a*cosh(x/a) - a", "a:1:3 x:-4:4"),
    Law("Least of two", "min(a, b)*c", "a b c"),
    Law("Thin lens", "1/(1/a + b/c)", "a b c"),
    Law("Difference", "a*(b - c)*d/e", "a b c d e"),
)
