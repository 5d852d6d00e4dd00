# SPDX-License-Identifier: MIT
"""A panel for each pattern: atomicq's rate and its fastest peer's, for each work."""

from collections.abc import Sequence

from matplotlib.figure import Figure

from .data import SLOTS
from .measure import Result

OURS, PEER = "#1f6fb2", "#d9822b"
PANELS = 5


def plot(results: Sequence[Result], title: str, path: str) -> None:
    results = [result for result in results if result.suite == "scatter"]
    works = list(dict.fromkeys(result.work for result in results))
    patterns = [name for name in SLOTS if any(result.pattern == name for result in results)]
    patterns = patterns[:PANELS]
    if not patterns:
        raise SystemExit("the plot needs results of the scatter suite")

    figure = Figure((2.2 + 2 * len(patterns), 1.6 + 0.28 * len(works)), layout="constrained")
    panels = figure.subplots(1, len(patterns), sharex=True, sharey=True, squeeze=False)[0]
    for panel, pattern in zip(panels, patterns, strict=True):
        shown = [result for result in results if result.pattern == pattern]
        rows = [works.index(result.work) for result in shown]
        ours, peers = [each.rate for each in shown], [each.peer_rate for each in shown]
        panel.hlines(rows, peers, ours, color="0.75", zorder=1)
        panel.scatter(peers, rows, color=PEER, marker="s", s=22, label="the fastest peer")
        panel.scatter(ours, rows, color=OURS, s=26, label="atomicq")
        panel.set(title=pattern, xscale="log")
        panel.grid(axis="x", color="0.92")
        panel.set_axisbelow(True)
    panels[0].set_yticks(range(len(works)), works)
    panels[0].set_ylim(len(works) - 0.5, -0.5)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper right", ncols=2)
    figure.suptitle(title, x=0.01, ha="left")
    figure.supxlabel("G elements a second (further right is faster)", fontsize="medium")
    figure.savefig(path, dpi=110)
