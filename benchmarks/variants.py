"""Running the variants of an ablation so that a stopped run goes on where it was."""

import json
import time
from collections.abc import Callable, Mapping

from ade_core.report import markdown_table
from benchmarks.corpora import HERE


def run_variants(name: str, variants: Mapping[str, Callable[[], Mapping[str, float]]]) -> None:
    file = HERE / "results" / f"{name}.json"
    results = json.loads(file.read_text()) if file.exists() else {}
    for variant, run in variants.items():
        if variant not in results:
            started = time.monotonic()
            results[variant] = {part: round(figure, 3) for part, figure in run().items()}
            file.write_text(json.dumps(results, indent=1) + "\n")
            print(variant, results[variant], f"{time.monotonic() - started:.0f} s", flush=True)
    parts = list(next(iter(results.values())))
    figures = {variant: [results[variant][part] for part in parts] for variant in variants}
    rows = ([v, *(f"{x:.3f}" for x in (*own, sum(own) / len(own)))] for v, own in figures.items())
    print(markdown_table(["Variant", *parts, "Mean"], rows))
