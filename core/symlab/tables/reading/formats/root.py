"""ROOT's trees, histograms, profiles and graphs."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import IO, Any

import numpy as np

from symlab.arrays import Floats
from symlab.names import split_name
from symlab.tables.reading import limits
from symlab.tables.reading.choice import choose, record_choice
from symlab.tables.reading.formats.columnar import flatten, from_numpy, reporting_damage, table_of
from symlab.tables.request import Description, Reading
from symlab.tables.table import Table

_TREE = re.compile("TTree|TNtupleD?|ROOT::(Experimental::)?RNTuple")
_HISTOGRAM = re.compile("TH[12][CSILFD]|TProfile")
_GRAPH = re.compile("TGraph(Errors|AsymmErrors)?")
_OF_VARYING_LENGTH = re.compile(r"\[\]|vector<|RVec<|char\*|string", re.IGNORECASE)


def read_root(name: str, stream: IO[bytes], reading: Reading) -> Table:
    """Return the chosen object, or else the only tree, or else the only histogram or graph."""
    import uproot

    with reporting_damage("ROOT"):
        # Given a name instead of a stream, uproot would follow addresses and "file:object" paths.
        file = uproot.open(stream, array_cache=None)
        kinds = file.classnames(cycle=False)
        readers = {
            key: reader
            for pattern, reader in ((_TREE, _tree), (_HISTOGRAM, _histogram), (_GRAPH, _graph))
            for key, kind in kinds.items()
            if pattern.fullmatch(kind)
        }
        trees, asked = [key for key in readers if readers[key] is _tree], reading.tree or reading.table
        wanted = asked or (trees[0] if len(trees) == 1 else None)
        chosen = choose(
            "tree", wanted, list(readers), holds=[f"{key} ({kind})" for key, kind in kinds.items()]
        )
        table = readers[chosen](name, file[chosen])
    return record_choice(table, "tree", chosen, list(readers), asked is not None)


def _tree(name: str, tree: Any) -> Table:
    """Return a column for each number that every entry has, under the name that TTree::Draw knows."""
    kinds = {path: _type_name(tree[path]) for path in tree.keys()}  # noqa: SIM118 (it iterates over branches)
    parents = {path[: sign.start()] for path in kinds for sign in re.finditer(r"/|\.(?!$)", path)}
    is_split = {path: path in parents and len(getattr(tree[path], "branches", [None])) > 0 for path in kinds}
    leaves = [path for path in kinds if not is_split[path]]
    widths = {path: 0 if _OF_VARYING_LENGTH.search(kinds[path]) else _width(tree[path]) for path in leaves}
    limits.check_shape("the tree", tree.num_entries, sum(widths.values()))
    columns = {
        column: from_numpy(column, values)
        for path in leaves
        if widths[path]
        for column, values in flatten(_drawn_name(path), tree[path].array().to_numpy())
    }
    return table_of(name, columns, [path for path in leaves if not widths[path]])


def _type_name(branch: Any) -> str:
    with suppress(Exception):  # Uproot fails in many ways on a class that it does not know.
        return str(branch.typename)
    return ""


def _width(branch: Any) -> int:
    """Return how many numbers a branch has for each entry. Its type does not show that it belongs to a list."""
    with suppress(Exception):  # An object that uproot cannot read, or NumPy hold.
        first = branch.array(entry_stop=1)
        if "var *" not in str(first.type):
            return len(list(flatten("", first.to_numpy())))
    return 0


def _drawn_name(path: str) -> str:
    """Turn "evt/amp[5]" into "evt.amp". A branch may repeat its parent's name, as "jet./jet.pt" does."""
    name = ""
    for part in re.sub(r"\[\d+\]", "", path).split("/"):
        name = part if not name or part.startswith(f"{name.rstrip('.')}.") else f"{name.rstrip('.')}.{part}"
    return name


def _histogram(name: str, histogram: Any) -> Table:
    """Return each bin's centre, edges, content and error, without the underflow and the overflow."""
    axes, content = "xy"[: len(histogram.axes)], "yz"[len(histogram.axes) - 1]
    values, errors = (np.asarray(part, float).ravel() for part in (histogram.values(), histogram.errors()))
    columns: dict[str, Floats] = {}
    sizes, notes = np.ones(len(values)), []
    for axis, bins in zip(axes, np.indices(histogram.values().shape), strict=True):
        edges = histogram.axis(axis).edges()
        low, high = edges[bins.ravel()], edges[bins.ravel() + 1]
        columns |= {axis: (low + high) / 2, f"{axis}_low": low, f"{axis}_high": high}
        sizes *= high - low
    kept, is_profile = np.ones(len(values), dtype=bool), histogram.classname == "TProfile"
    if is_profile:
        entries = histogram.counts()
        kept = entries > 0
        notes += [f"{np.sum(~kept):,} bins have no entries, and so no row."] * (not kept.all())
        spread = np.sqrt(np.sum((errors * entries) ** 2) / max(1, np.sum(entries[errors > 0] - 1)))
        usual, how = spread / np.sqrt(np.where(kept, entries, 1)), "what the other bins' spread implies"
    else:
        usual, how = np.sum(errors**2) / (np.abs(values).sum() or 1), "that of one entry"
    if not is_profile and not (values % 1).any() and np.allclose(errors**2, values):
        # The root of a count is no error of its own. Left without one, counts get Poisson's likelihood.
        errors = 0 * errors
    if errors.any() and (lacking := kept & (errors == 0)).any():
        errors = np.where(lacking, usual, errors)
        notes.append(f"{lacking.sum():,} bins have an error of 0, and are given {how}.")
    if errors.any() and not is_profile and np.ptp(sizes) > 1e-6 * sizes.max():
        notes.append(
            "The bins differ in size. Their contents are no plain counts, so they are fitted as they are stored."
        )
    columns |= {content: values} | ({f"{content}_error": errors} if errors.any() else {})
    roles = Description(
        target=content,
        errors=(f"{content}_error",) * bool(errors.any()),
        bins=tuple(f"{axis}={axis}_low,{axis}_high" for axis in axes),
    )
    table = _table(name, {column: cells[kept] for column, cells in columns.items()})
    return replace(table, roles=roles, units=_units(histogram, axes + content), notes=tuple(notes))


def _graph(name: str, graph: Any) -> Table:
    """Return the points with whichever errors are not all 0. Those of x are made symmetric."""

    def member(key: str) -> Floats:
        return np.asarray(graph.member(key) if graph.has_member(key) else np.zeros(len(graph.member("fX"))))

    errors = {"x_error": member("fEX") + (member("fEXlow") + member("fEXhigh")) / 2, "y_error": member("fEY")}
    errors |= {"y_error_above": member("fEYhigh"), "y_error_below": member("fEYlow")}
    errors = {column: values for column, values in errors.items() if values.any()}
    roles = Description(
        target="y",
        errors=("y_error",) * ("y_error" in errors),
        errors_above=("y_error_above",) * ("y_error_above" in errors),
        errors_below=("y_error_below",) * ("y_error_below" in errors),
        feature_errors=("x=x_error",) * ("x_error" in errors),
    )
    return replace(_table(name, {"x": member("fX"), "y": member("fY"), **errors}), roles=roles)


def _units(histogram: Any, axes: str) -> dict[str, str]:
    titles = {axis: histogram.member(f"f{axis.upper()}axis").member("fTitle") for axis in axes}
    return {axis: unit for axis, title in titles.items() if (unit := split_name(title)[1])}


def _table(name: str, columns: dict[str, Floats]) -> Table:
    limits.check_shape("the table", len(columns["x"]), len(columns))
    return table_of(name, {column: from_numpy(column, values) for column, values in columns.items()})
