# SPDX-License-Identifier: MIT
"""Times atomicq beside PyTorch, NumPy and plain CUDA, and checks each of its results."""

import argparse
import json
import sys
from dataclasses import asdict
from fnmatch import fnmatch
from pathlib import Path

import numpy
import torch

from .cases import cpu_cases, gpu_cases
from .measure import Result, measure

QUICK = "add.f32/*,add.bf16/unordered"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python3 -m benchmark", description=__doc__)
    default_device = "cuda" if torch.cuda.is_available() else "cpu"
    parser.add_argument("--device", choices=("cuda", "cpu"), default=default_device)
    parser.add_argument("--suite", default="*", help="scatter, rows or sizes: globs, with commas")
    parser.add_argument("--work", default="*", help="likewise, such as 'add.f32/*'")
    parser.add_argument("--pattern", default="*", help="likewise, such as 'one,*1M'")
    parser.add_argument("--quick", action="store_true", help=f"--suite scatter --work '{QUICK}'")
    parser.add_argument("--log2", type=int, help="of the elements (default: 26; 24 on the CPU)")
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


def show(result: Result) -> None:
    target = f"{figures(result.target)}x" if result.target else ""
    notes = " WRONG" * (not result.correct) + " MISSED" * result.missed
    if result.peer_count != result.count:
        notes += f" (peer at 2^{result.peer_count.bit_length() - 1})"
    print(
        f"{result.suite:7} {result.work:22} {result.pattern:11} "
        f"2^{result.count.bit_length() - 1} {figures(result.rate):>7} "
        f"{figures(result.peer_rate):>8} {result.peer:10} {figures(result.ratio):>6}x "
        f"{target:>6}{notes}",
        flush=True,
    )


def show_heading(title: str) -> None:
    print(f"{title}; 64-bit indices; G elements a second")
    print(f"{'suite':7} {'work':22} {'pattern':10} count atomicq {'peer':>8} {'ratio':>18} target")


def run(arguments: argparse.Namespace) -> tuple[str, list[Result]]:
    if arguments.device == "cuda":
        title = f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}"
        cases = gpu_cases(1 << (arguments.log2 or 26))
    else:
        title = f"CPU, PyTorch {torch.__version__}, NumPy {numpy.__version__}"
        cases = cpu_cases(1 << (arguments.log2 or 24))

    show_heading(title)
    results = []
    for case in cases:
        filters = (arguments.suite, arguments.work, arguments.pattern)
        if all(map(matches, (case.suite, case.work, case.pattern), filters)):
            results.append(measure(case, arguments.device))
            show(results[-1])
            # After each, so that a run that is cut short keeps what it has.
            if arguments.json:
                saved = {"title": title, "results": [asdict(each) for each in results]}
                Path(arguments.json).write_text(json.dumps(saved, indent=1) + "\n")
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
    missed = sum(result.missed for result in results)
    print(f"{len(results)} results, {wrong} wrong, {missed} short of their targets")
    if arguments.plot:
        from .plot import plot

        plot(results, title, arguments.plot)
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
