"""Timing, and tables that print as they fill."""

import time

import numpy as np

_ENOUGH_SECONDS, _MOST_REPEATS = 0.05, 30


def timed(function, *arguments, repeats=_MOST_REPEATS, **keywords):
    """The result, and the least milliseconds of several calls. A slow call is made once, so warm it up first."""
    costs = []
    while sum(costs) < _ENOUGH_SECONDS and len(costs) < repeats:
        start = time.perf_counter()
        result = function(*arguments, **keywords)
        costs.append(time.perf_counter() - start)
    return result, 1e3 * min(costs)


def timed_each(function, scenes, repeats=_MOST_REPEATS):
    """The results, and the mean milliseconds a scene."""
    results, costs = zip(*(timed(function, scene, repeats=repeats) for scene in scenes), strict=True)
    return results, float(np.mean(costs))


def _text(value):
    if isinstance(value, float):
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    return "" if value is None else f"{value:,}" if isinstance(value, int) else value


class Table:
    def __init__(self, title, *columns):
        self.columns, self.rows = columns, []
        print(f"\n{title}\n\n| {' | '.join(map(_text, columns))} |\n|{' --- |' * len(columns)}")

    def add(self, *row):
        self.rows.append(row)
        print(f"| {' | '.join(map(_text, row))} |", flush=True)


def draw(path, panels, x, y, logarithmic="xy"):
    """A line plot for each panel, given as {title: {line's name: [(x, y), ...]}}."""
    from matplotlib.figure import Figure

    from poseclust.plot import style_of

    figure = Figure(figsize=(max(3.6 * len(panels), 9), 3.9), layout="constrained")
    axes, handles = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0], {}
    names = list(dict.fromkeys(name for lines in panels.values() for name in lines))
    for ax, (title, lines) in zip(axes, panels.items(), strict=True):
        for name, points in lines.items():
            (handles[name],) = ax.plot(*np.array(points, float).reshape(-1, 2).T, **style_of(names.index(name)))
        ax.set(title=title, xlabel=x, **{f"{axis}scale": "log" for axis in logarithmic})
        ax.grid(alpha=0.3)
    axes[0].set_ylabel(y)
    figure.legend(handles.values(), handles, loc="outside lower center", ncols=min(len(handles), 5), frameon=False)
    figure.savefig(path, dpi=90)
