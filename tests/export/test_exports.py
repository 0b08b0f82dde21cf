"""Every export is run, by the tool that it is for, and compared with `predict`."""

import ctypes
import importlib.util
import json
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
import sympy
from programs import (
    AWKWARD_NAMES,
    CLASSIC,
    ELEMENTARY,
    awkward_rows,
    deep_program,
    random_program,
    well_conditioned,
)
from scipy import stats

from symlab.errors import InputError
from symlab.export import FORMATS, advice, export
from symlab.expression.operators import OPERATORS
from symlab.expression.parser import parse
from symlab.expression.program import Program
from symlab.expression.terms import sum_of
from symlab.model import Derived, Equation, Model, Scaling

COLUMNS = ("a", "b", "c")
SCALING = Scaling((0.25, -3e-5, 0.0), (2.0, 1e-2, 1.0))


def model_of(*programs, columns=COLUMNS, scaling=None):
    return Model(tuple(Equation(program, columns, scaling) for program in programs), "y")


def typed(formula):
    return model_of(parse(formula, COLUMNS))


def small_models(count):
    rng = np.random.default_rng(1)
    each = [Program.apply(name, *map(Program.variable, range(OPERATORS[name].arity))) for name in ELEMENTARY]
    derived = (Derived("ratio", parse("a/b", ["a", "b"]), ("a", "b")),)
    return [
        *map(model_of, each),
        *map(typed, ["2.5", "4e-5*a", "1/0 + a", "cbrt(-8)*a", "(-2)^a", "a - (b - c)", "a/(b/c)", "-a^2"]),
        *map(typed, ["min(sqrt(a), b)", "max(log(a), asin(b))", "pdiv(a, plog(b))", "a*pdiv(a, b - b)"]),
        *map(typed, ["c*plog(a + pdiv(1.5, b - b))", "plog(pdiv(1.5, b - b) + exp(sin(a)))"]),
        *(model_of(random_program(rng, 4 + index % 12)) for index in range(count)),
        *(model_of(random_program(rng, 16, operators=CLASSIC), scaling=SCALING) for _ in range(count // 3)),
        model_of(*(random_program(rng, 8, operators=CLASSIC) for _ in range(5)), scaling=SCALING),
        Model((Equation(parse("ratio - c", ["ratio", "c"]), ("ratio", "c")),), "y", derived),
    ]


def large_models():
    rng = np.random.default_rng(2)
    terms = [random_program(rng, 5, operators=["add", "mul", "sin", "max"]) for _ in range(350)]
    return [model_of(deep_program(600)), model_of(sum_of(terms))]


def named_model():
    terms = [
        parse(f"{index + 1}*X{index}", ["?"] * len(AWKWARD_NAMES)) for index in range(len(AWKWARD_NAMES))
    ]
    equation = Equation(sum_of(terms), AWKWARD_NAMES)
    return Model((equation,), "*/ coding: rot13\n\\", units={"N": "\n*/"})


def rows_for(model):
    return awkward_rows(np.random.default_rng(3), inputs=len(model.features))


def compare(models, results, where_undefined="nan"):
    """`where_undefined` is what the export gives on a row without a prediction: nan, not finite, or anything."""
    compared = 0
    for model, values in zip(models, results, strict=True):
        X = rows_for(model)
        expected, stable = model.predict(X), well_conditioned(model.raw_program(), X)
        values = np.broadcast_to(values, len(X)).astype(float)
        if where_undefined == "not finite":
            values[~np.isfinite(values)] = np.nan
        if where_undefined == "anything":
            stable &= np.isfinite(expected)
        formula = model.equations[0].formula()[:300]
        np.testing.assert_allclose(values[stable], expected[stable], rtol=1e-9, atol=0, err_msg=formula)
        assert stable.any() or len(models) > 3
        compared += np.isfinite(expected[stable]).sum()
    assert compared > 30 * len(models)


def import_python(model, path):
    path.write_text(export(model, "python"), encoding="utf-8")
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.predict


@pytest.mark.filterwarnings("error")
def test_the_python_export_gives_what_predict_gives(tmp_path):
    models = [*small_models(90), *large_models(), named_model()]
    results = [
        import_python(model, tmp_path / f"m{index}.py")(
            dict(zip(model.features, rows_for(model).T, strict=True))
        )
        for index, model in enumerate(models)
    ]
    assert all(result.shape == (60,) for result in results)
    compare(models, results)


def test_the_python_export_takes_a_frame_and_does_not_protect_a_missing_input(tmp_path):
    frame = pd.DataFrame({"extra": ["p", "q"], "b": [2, 4], "a": [np.nan, 1.0]})
    predict = import_python(typed("plog(a) + 1/b"), tmp_path / "m.py")
    np.testing.assert_array_equal(predict(frame), [np.nan, 0.25])


def compile_c(models, folder, command):
    if not shutil.which(command[0]):
        pytest.skip(f"needs {command[0]}")
    sources = []
    for index, model in enumerate(models):
        (folder / f"m{index}.h").write_text(export(model, "c"), encoding="utf-8")
        names = {"predict", "predict_event", *(f"symlab_{name}" for name in OPERATORS)}
        sources += [f"#define {name} {name}_{index}" for name in names] + [f'#include "m{index}.h"']
        sources += [f"#undef {name}" for name in names]
    table = (
        f"double (*table[])(const double *) = {{{', '.join(f'predict_{i}' for i in range(len(models)))}}};"
    )
    (folder / "all.c").write_text("\n".join([*sources, table, ""]))
    flags = ["-Wall", "-Wextra", "-pedantic", "-Werror", "-shared", "-fPIC"]
    subprocess.run([*command, *flags, "all.c", "-o", "all.so", "-lm"], cwd=folder, check=True)
    function = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_void_p)
    return list((function * len(models)).in_dll(ctypes.CDLL(str(folder / "all.so")), "table"))


@pytest.mark.parametrize(
    "command", [["gcc", "-std=c99"], ["g++", "-x", "c++", "-std=c++11"]], ids=["c", "c++"]
)
def test_the_c_export_compiles_without_a_warning_and_gives_what_predict_gives(tmp_path, command):
    models = [typed("plog(a)"), *small_models(45), *large_models(), named_model()]
    functions = compile_c(models, tmp_path, command)
    compare(
        models, [[f(row.ctypes.data) for row in rows_for(m)] for m, f in zip(models, functions, strict=True)]
    )
    missing = np.full(3, np.nan)
    assert np.isnan(functions[0](missing.ctypes.data))


def run_sympy(model):
    symbols, parsed = [sympy.Symbol(name) for name in model.features], sympy.sympify(export(model, "sympy"))
    if advice(model, "sympy"):
        function = sympy.lambdify(
            symbols, parsed[1], ["scipy", "numpy"], cse=lambda _: parsed, docstring_limit=0
        )
    else:
        function = sympy.lambdify(symbols, parsed, ["scipy", "numpy"], dummify=True, docstring_limit=0)
    with np.errstate(all="ignore"):
        return function(*rows_for(model).T)


def test_the_sympy_export_gives_what_predict_gives_through_lambdify():
    models = [*small_models(18), model_of(deep_program(240)), named_model()]
    compare(models, map(run_sympy, models), "anything")


def test_the_sympy_export_has_each_column_as_a_symbol_of_that_name():
    parsed = sympy.sympify(export(named_model(), "sympy"))
    assert {symbol.name for symbol in parsed.free_symbols} == set(AWKWARD_NAMES)


ROOT_MACRO = r"""
void run() {
    double x[64];
    std::ifstream jobs("jobs.txt");
    FILE *out = fopen("out.txt", "w");
    std::string use, text;
    for (int inputs, rows; jobs >> use >> inputs >> rows >> std::ws && std::getline(jobs, text); fputs("\n", out)) {
        TTree tree("events", "");
        tree.Branch("x", x, Form("x[%d]/D", inputs));
        for (int i = 0; i < 3; i++) tree.Branch(Form("%c", 'a' + i), x + i);
        TFormula formula = use == "formula" ? TFormula("f", text.c_str(), false)
            : use == "lambda" ? TFormula("f", text.c_str(), inputs, 0, false) : TFormula();
        for (int row = 0; row < rows; row++) {
            for (int i = 0; i < inputs; i++) jobs >> x[i];
            if (use == "draw") tree.Fill(); else fprintf(out, "%.17g ", formula.EvalPar(x));
        }
        const int drawn = use == "draw" ? tree.Draw(text.c_str(), "", "goff") : 0;
        for (int row = 0; row < drawn; row++) fprintf(out, "%.17g ", tree.GetV1()[row]);
    }
    fclose(out);
}
"""


SPECIAL = [
    *(
        "erfc(a) + expm1(a/1e9)*1e9 + log1p(b/1e9)*1e9",
        "gamma(a) + lgamma(b)",
        "sinc(a)*sign(a) + j0(3*a) + j1(3*a)",
    ),
    *("lambertw(b - 0.4) + lambertw(50*b)", "gauss(a, c, b) + lorentz(a, c, b)", "voigt(a, c, b, 0.3)"),
    *("crystalball(a, c, b, 1.2, 3.5)", "emg(a, c, b, 0.7)", "where(a < c, sqrt(c - a), log(b))"),
    *("integral(u^2/(exp(u) + b), u, 0, 3 + a)", "landau(a, c, 1 + b)", "emg(a, c, 1 + b, 0.01)"),
]
SPECIAL_ROWS = np.random.default_rng(0).uniform([-2, 0.2, -1], [2, 1.5, 1], (12, 3))


def test_every_export_gives_the_special_functions_and_the_line_shapes(tmp_path):
    models = list(map(typed, SPECIAL))
    compiled = [compile_c(models, tmp_path, ["gcc", "-std=c99"])]
    (tmp_path / "cpp").mkdir()
    compiled.append(compile_c(models, tmp_path / "cpp", ["g++", "-x", "c++", "-std=c++11"]))
    for place, model in enumerate(models):
        expected = pytest.approx(model.predict(SPECIAL_ROWS), rel=1e-8)
        for functions in compiled:
            assert [functions[place](row.ctypes.data) for row in SPECIAL_ROWS] == expected, SPECIAL[place]
        if "landau" not in SPECIAL[place] or hasattr(stats, "landau"):
            predict = import_python(model, tmp_path / f"m{place}.py")
            assert predict(dict(zip(COLUMNS, SPECIAL_ROWS.T, strict=True))) == expected, SPECIAL[place]
        if "integral" not in SPECIAL[place]:
            parsed = sympy.sympify(export(model, "sympy"))
            steps, result = parsed if advice(model, "sympy") else ([], parsed)
            value = result.subs(steps[::-1]).subs(dict(zip(COLUMNS, SPECIAL_ROWS[0], strict=True))).evalf(20)
            assert float(sympy.re(value)) == pytest.approx(model.predict(SPECIAL_ROWS)[0], rel=1e-6), SPECIAL[
                place
            ]
    assert "SciPy" in advice(typed("j0(a)"), "python") and "symlab_lambertw" in advice(
        typed("lambertw(a)"), "root"
    )


def test_root_gives_the_special_functions_and_the_line_shapes(tmp_path):
    if not shutil.which("root"):
        pytest.skip("needs ROOT: install conda-forge's root_base and put root on PATH")
    models = list(map(typed, SPECIAL))
    with (tmp_path / "jobs.txt").open("w") as file:
        for model in models:
            use, text = "lambda" if "lambda" in advice(model, "root") else "formula", export(model, "root")
            print(
                use, 3, len(SPECIAL_ROWS), text + " ".join(map(json.dumps, SPECIAL_ROWS.ravel())), file=file
            )
    (tmp_path / "model.c").write_text(export(typed("lambertw(a)"), "c"))
    (tmp_path / "run.C").write_text('#include <fstream>\n#include "model.c"' + ROOT_MACRO)
    subprocess.run(["root", "-l", "-b", "-q", "run.C"], cwd=tmp_path, check=True, timeout=300)
    for model, line in zip(models, (tmp_path / "out.txt").read_text().splitlines(), strict=True):
        tolerance = 1e-4 if "figures" in advice(model, "root") else 1e-7
        assert np.array(line.split(), float) == pytest.approx(model.predict(SPECIAL_ROWS), rel=tolerance)


def test_the_root_export_gives_what_predict_gives_in_tformula_and_in_ttree_draw(tmp_path):
    if not shutil.which("root"):
        pytest.skip("needs ROOT: install conda-forge's root_base and put root on PATH")
    models, (deep, long) = small_models(18), large_models()
    assert "lambda" in advice(deep, "root") and "predict_event" in advice(long, "root")
    jobs = [
        *(
            (use, model, export(model, "root"))
            for model in [*models, named_model()]
            for use in ("formula", "draw")
        ),
        *(("draw", model, export(model, "root-branches")) for model in models[-6:]),
        ("lambda", deep, export(deep, "root")),
        ("formula", long, export(long, "root")),
        ("draw", deep, "predict_event(a,b,c)\n"),
    ]
    with (tmp_path / "jobs.txt").open("w") as file:
        for use, model, text in jobs:
            X = rows_for(model)
            print(use, X.shape[1], len(X), text + " ".join(map(json.dumps, X.ravel())), file=file)
    (tmp_path / "model.c").write_text(export(deep, "c"))
    (tmp_path / "run.C").write_text('#include <fstream>\n#include "model.c"' + ROOT_MACRO)
    subprocess.run(["root", "-l", "-b", "-q", "run.C"], cwd=tmp_path, check=True, timeout=300)
    results = [np.array(line.split(), float) for line in (tmp_path / "out.txt").read_text().splitlines()]
    compare([model for _, model, _ in jobs], results, "not finite")


def test_root_s_advice_names_the_limit_to_raise_for_a_long_sum():
    model = model_of(sum_of([parse(f"sin({index}.5 + a)", COLUMNS) for index in range(300)]))
    assert "SetMaxima(2000" in advice(model, "root")
    assert advice(typed("a + b"), "root") == ""


def test_a_name_that_ttree_draw_cannot_read_is_refused_by_name():
    with pytest.raises(InputError, match=r"Δt \[µs\]"):
        export(named_model(), "root-branches")


@pytest.mark.parametrize("format", FORMATS)
def test_constants_are_exported_in_full(format):
    text = export(Equation(parse("4e-5*a + 0.12345678901234568*b", COLUMNS), COLUMNS), format)
    assert "0.12345678901234568" in text
    assert (r"4 \times 10^{-5}" if format == "latex" else "4e-05") in text


@pytest.mark.parametrize("format", FORMATS)
def test_every_export_spells_out_a_protection(format):
    assert "0.001" in export(typed("pdiv(a, b)"), format)
    assert "0.001" not in export(typed("a/b"), format)


def test_an_unknown_format_lists_the_known_ones():
    with pytest.raises(InputError, match="python, c, root"):
        export(typed("a"), "fortran")
