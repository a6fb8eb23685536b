"""Both presets on the same posts and backbone: `python -m benchmarks.recipes DATA_FOLDER`."""

import random
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from ade_core.hub import fetch_backbone
from benchmarks.ablation import SMALL_BACKBONE
from trainer.data import load_data
from trainer.recipe import load_recipe
from trainer.shipped import print_progress
from trainer.stages import train

_POSTS = 800


def main(folder: Path) -> None:
    data = load_data([folder / "posts" / "psytar.csv"], load_recipe())
    data = replace(data, train=random.Random(0).sample(data.train, _POSTS))
    fetch_backbone(SMALL_BACKBONE)
    for name in ("default", "paper"):
        recipe = load_recipe(name, {"model": {"backbone": SMALL_BACKBONE}})
        with tempfile.TemporaryDirectory() as scratch:
            started = time.perf_counter()
            bundle = train(data, recipe, Path(scratch, name), progress=print_progress())
            taken = time.perf_counter() - started
        print(f"{name}: {taken:.0f} s, dev F1 {bundle.evaluation.pooled.f1}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
