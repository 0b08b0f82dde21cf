import ast
import subprocess
import sys
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "core" / "symlab"
LAYERS = [
    {"arrays", "errors", "files", "names", "paths", "shell", "units"},
    {"expression"},
    {"likelihoods"},
    {"model", "tables"},
    {"fitting", "export"},
    {"engine"},
    {"skeletons"},
    {"study"},
    {"figures", "estimator_input", "estimator", "formula_fit"},
    {"ui", "cli", "__init__", "__main__"},
]
HEIGHT = {name: height for height, names in enumerate(LAYERS) for name in names}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "the package is imported only as symlab"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize(
    "part",
    sorted(
        {path.stem for path in PACKAGE.iterdir() if path.suffix == ".py" or (path / "__init__.py").exists()}
    ),
)
def test_nothing_imports_from_a_higher_layer_and_only_the_dashboard_imports_streamlit(part):
    for path in [*PACKAGE.glob(f"{part}.py"), *PACKAGE.glob(f"{part}/**/*.py")]:
        for name in imports(path):
            package, module, *_ = [*name.split("."), ""]
            assert package != "streamlit" or part == "ui", path
            assert package != "symlab" or module == "__version__" or HEIGHT[module] <= HEIGHT[part], (
                path,
                name,
            )


def module_name(path):
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")


def test_no_files_import_each_other_in_a_circle():
    modules = {module_name(path): path for path in PACKAGE.glob("**/*.py") if path != PACKAGE / "__init__.py"}
    graph = {
        module: {name if name in modules else name.rpartition(".")[0] for name in imports(path)}
        & modules.keys()
        for module, path in modules.items()
    }
    assert len(list(TopologicalSorter(graph).static_order())) == len(modules)


def test_a_class_name_has_one_meaning():
    homes = defaultdict(list)
    for path in PACKAGE.glob("**/*.py"):
        for node in ast.parse(path.read_text(encoding="utf-8")).body:
            if isinstance(node, ast.ClassDef):
                homes[node.name].append(module_name(path))
    assert {name: modules for name, modules in homes.items() if modules[1:]} == {}


def test_the_command_line_starts_without_the_heavy_libraries():
    script = "import sys, symlab.cli; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "typer" in loaded and not {"numpy", "pandas", "pydantic", "streamlit"} & set(loaded)
