"""Taking turns, and printing the outcome."""

import gc
import statistics
import time

ROUNDS = 9


def race(contestants, rounds=ROUNDS):
    """Median microseconds for each item.

    A contestant is a pair of functions: one makes a round's items, untimed; one works through them.
    """
    times = {name: [] for name in contestants}
    for _ in range(rounds + 1):
        for name, (prepare, work) in contestants.items():
            items = prepare()
            gc.collect()
            gc.freeze()  # the harness's own objects are no cost of the contestant's
            began = time.perf_counter()
            work(items)
            times[name].append((time.perf_counter() - began) / len(items) * 1e6)
            gc.unfreeze()
    return {name: statistics.median(values[1:]) for name, values in times.items()}


def each(function):
    def work(items):
        for item in items:
            function(item)

    return work


def heading(title, *columns):
    print(f"\n{title}\n\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}", flush=True)


def row(*cells):
    shown = (
        f"{c:,.{0 if c >= 100 else 1 if c >= 10 else 2}f}" if type(c) is float else c for c in cells
    )
    print(f"| {' | '.join(map(str, shown))} |", flush=True)


def against(ratio, target, *, at_most=False):
    met = ratio <= target if at_most else ratio >= target
    shown = f"{ratio:,.0f}" if ratio >= 100 else f"{ratio:.{1 if ratio >= 10 else 2}f}"
    return f"{shown}x ({'at most ' * at_most}{target:g}x{'' if met else ': MISSED'})"
