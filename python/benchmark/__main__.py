# SPDX-License-Identifier: MIT
"""Times atomicq beside PyTorch, NumPy and plain CUDA, and checks each of its results."""

import argparse
import json
import math
import statistics
import sys
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path

import numpy
import torch

from .calls import calls_suite
from .cases import cpu_cases, gpu_cases
from .contest import embedding_suite, graph_suite, random_suite, sparse_suite
from .measure import NEVER_SLOWER, Result, measure
from .training import aggregate_suite, training_suite

QUICK = "add.f32/*,add.bf16/unordered"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python3 -m benchmark", description=__doc__)
    default_device = "cuda" if torch.cuda.is_available() else "cpu"
    parser.add_argument("--device", choices=("cuda", "cpu"), default=default_device)
    parser.add_argument(
        "--suite",
        default="scatter,rows,sizes",
        help="or random, graph, sparse, embedding, calls, training, aggregate: globs, with commas",
    )
    parser.add_argument("--work", default="*", help="likewise, such as 'add.f32/*'")
    parser.add_argument("--pattern", default="*", help="likewise, such as 'one,*1M'")
    parser.add_argument("--quick", action="store_true", help=f"--suite scatter --work '{QUICK}'")
    parser.add_argument("--log2", type=int, help="of the elements (default: 26; 24 on the CPU)")
    parser.add_argument("--seed", type=int, default=1, help="which shapes the random suite draws")
    parser.add_argument("--shapes", type=int, default=100, help="and how many")
    parser.add_argument("--json", metavar="FILE", help="save the results")
    parser.add_argument("--load", metavar="FILE", help="show saved results, and measure nothing")
    parser.add_argument("--plot", metavar="FILE", help="draw the scatter suite, as PNG or SVG")
    arguments = parser.parse_args()
    if arguments.quick:
        arguments.suite, arguments.work = "scatter", QUICK
    return arguments


def matches(name: object, globs: str) -> bool:
    return any(fnmatch(str(name).lower(), glob) for glob in globs.lower().split(","))


def figures(number: float) -> str:
    return f"{number:.0f}" if number >= 100 else f"{number:.3g}"


def power(count: int) -> str:
    return f"2^{round(math.log2(count), 1):g}"


def show(result: Result) -> None:
    target = f"{figures(result.target)}x" if result.target else ""
    notes = " WRONG" * (not result.correct) + " MISSED" * result.missed
    if result.slower:
        notes += f" SLOWER than {result.stricter} at {figures(result.stricter_rate)}"
    if result.peak_bytes:
        notes += f" {result.peak_bytes >> 20} MiB against {result.peer_peak_bytes >> 20}"
    if result.peer_count != result.count:
        notes += f" (peer at {power(result.peer_count)})"
    print(
        f"{result.suite:9} {result.work:22} {result.pattern:11} "
        f"{power(result.count):6} {figures(result.rate):>7} "
        f"{figures(result.peer_rate):>8} {result.peer:15} {figures(result.ratio):>6}x "
        f"{target:>6}{notes} {result.shape}".rstrip(),
        flush=True,
    )


def show_heading(title: str) -> None:
    print(f"{title}; 64-bit indices; G elements a second")
    print(f"{'suite':9} {'work':22} {'pattern':11} count  atomicq {'peer':>8} {'ratio':>23} target")


def show_summaries(results: list[Result]) -> int:
    """Returns how many geometric means fall short."""
    groups: dict[tuple[str, float, float], list[tuple[float, str]]] = {}
    for each in results:
        name = f"{each.work} {each.pattern}"
        if each.goal and each.target:
            key = (each.goal, each.target, each.mean_target or 0)
            groups.setdefault(key, []).append((each.ratio, name))
        if each.stricter:
            key = ("unordered, against ordered and exact", NEVER_SLOWER, 0)
            groups.setdefault(key, []).append((each.rate / each.stricter_rate, name))
    short = 0
    for (goal, target, mean_target), ratios in groups.items():
        mean = statistics.geometric_mean(ratio for ratio, _ in ratios)
        worst, name = min(ratios)
        short += mean < mean_target
        print(
            f"{goal}: {sum(ratio < target for ratio, _ in ratios)} of {len(ratios)} under "
            f"{figures(target)}x; worst {figures(worst)}x, {name}; geometric mean {figures(mean)}x"
            + (f", for a target of {figures(mean_target)}x" if mean_target else "")
        )
    return short


def measure_all(arguments: argparse.Namespace) -> Iterator[Result]:
    def wanted(*names: object) -> bool:
        return all(map(matches, names, (arguments.suite, arguments.work, arguments.pattern)))

    device = arguments.device
    elements = 1 << (arguments.log2 or (26 if device == "cuda" else 24))
    for case in (gpu_cases if device == "cuda" else cpu_cases)(elements):
        if wanted(case.suite, case.work, case.pattern):
            yield measure(case, device)
    yield from random_suite(wanted, device, elements, arguments.seed, arguments.shapes)
    suites = (graph_suite, sparse_suite, embedding_suite)
    for suite in (*suites, calls_suite, training_suite, aggregate_suite):
        yield from suite(wanted, device, elements)


def run(arguments: argparse.Namespace) -> tuple[str, list[Result]]:
    if arguments.device == "cuda":
        title = f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}"
    else:
        title = f"CPU, PyTorch {torch.__version__}, NumPy {numpy.__version__}"

    show_heading(title)
    results = []
    for result in measure_all(arguments):
        results.append(result)
        show(result)
        # After each, so that a run that is cut short keeps what it has.
        if arguments.json:
            saved = {"title": title, "results": [vars(each) for each in results]}
            Path(arguments.json).write_text(json.dumps(saved) + "\n")
    return title, results


def load(path: str) -> tuple[str, list[Result]]:
    saved = json.loads(Path(path).read_text())
    results = [Result(**each) for each in saved["results"]]
    show_heading(saved["title"])
    for result in results:
        show(result)
    return saved["title"], results


def main() -> int:
    arguments = parse_arguments()
    title, results = load(arguments.load) if arguments.load else run(arguments)
    if not results:
        sys.exit("nothing matches that --suite, --work and --pattern")
    wrong = sum(not result.correct for result in results)
    missed = sum(result.missed or result.slower for result in results) + show_summaries(results)
    print(f"{len(results)} results, {wrong} wrong, {missed} short of their targets")
    if arguments.plot:
        from .plot import plot

        plot(results, title, arguments.plot)
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
