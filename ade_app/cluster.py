"""`ade label --ray`: the same labeller, on a Ray cluster."""

import logging
import os
import pickle
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

from ade_app.labelling import CHUNK_ROWS, Labeller, open_answers
from ade_core.errors import UserError
from ade_core.tables import ReadOptions, Table, open_table


def _chunks(row: dict[str, Any], options: ReadOptions) -> Iterator[dict[str, Any]]:
    """A chunk is one value, since Arrow's columns would not let cells keep their types."""
    for table in open_table(Path(row["path"]), options).chunks(CHUNK_ROWS):
        yield {"path": row["path"], "table": pickle.dumps(table)}


class _Worker:
    def __init__(self, labeller: Labeller) -> None:
        self._labeller, self._known = labeller, open_answers("")  # a temporary file

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        try:
            labelled = self._labeller.label(pickle.loads(row["table"]), self._known)
        except UserError as error:
            # Raised here, it would reach the user inside Ray's traceback.
            return {"path": row["path"], "table": pickle.dumps(error)}
        return {"path": row["path"], "table": pickle.dumps(labelled)}


def _received(row: dict[str, Any]) -> Table:
    answer: Table | UserError = pickle.loads(row["table"])
    if isinstance(answer, UserError):
        raise answer
    return answer


def label_on_ray(
    files: Sequence[Path], labeller: Labeller, options: ReadOptions
) -> Generator[tuple[Path, Iterator[Table]]]:
    """Each file's labelled chunks, in order. Ray runs a lost worker's chunk again elsewhere."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray
    except ImportError as error:
        raise UserError(
            "--ray needs Ray; install it, on Python 3.14, with: pip install 'ade-workbench[ray]'"
        ) from error

    # A cluster that this starts is for this machine alone.
    own: dict[str, Any] = (
        {}
        if "RAY_ADDRESS" in os.environ
        else {"_node_ip_address": "127.0.0.1", "include_dashboard": False}
    )
    ray.init(logging_level=logging.ERROR, log_to_driver=False, **own)
    try:
        context = ray.data.DataContext.get_current()
        context.execution_options.preserve_order = True
        context.enable_progress_bars = False
        # Ray bundles rows by their size, and each chunk is to be a task of its own.
        context.target_max_block_size = context.target_min_block_size = 1
        resources = ray.cluster_resources()
        gpus = 0 if labeller.device == "cpu" else int(resources.get("GPU", 0))
        # Workers take no CPU slot, which leaves those free for reading.
        workers = ray.data.ActorPoolStrategy(size=gpus or int(resources["CPU"]))
        paths = [{"path": str(file.resolve())} for file in files]
        rows = (
            ray.data.from_items(paths, override_num_blocks=len(paths))
            .flat_map(partial(_chunks, options=options))
            .map(
                _Worker,
                fn_constructor_args=[labeller.portable()],
                compute=workers,
                num_cpus=0,
                num_gpus=min(gpus, 1),
                scheduling_strategy="SPREAD",
            )
            .iter_rows()
        )
        # An iterator that outlives Ray fails as it is collected.
        with closing(row for row in rows) as ordered:
            by_file = groupby(ordered, lambda row: row["path"])
            for file, (_, own_rows) in zip(files, by_file, strict=True):
                yield file, map(_received, own_rows)
    finally:
        ray.shutdown()
