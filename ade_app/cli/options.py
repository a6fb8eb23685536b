"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option


def _share(value: float | None) -> float | None:
    if value is not None and not 0 < value < 1:
        raise BadParameter("give a number between 0 and 1, such as 0.06 for 6%.")
    return value


Model = Annotated[
    str | None, Option(envvar="ADE_MODEL", help="A bundle's folder or Hub id. [default: active]")
]
Tagger = Annotated[
    str | None, Option(envvar="ADE_TAGGER", help="A tagger's folder or Hub id. [default: active]")
]
Output = Annotated[Path, Option("--output", "-o", help="Its extension gives its format.")]
Verbatim = Annotated[
    bool, Option("--verbatim", help="Put no apostrophe before a formula in CSV and TSV.")
]
Texts = Annotated[Path | None, Option(help="The .txt notes that a MultiCardioNER TSV points into.")]
Device = Annotated[str | None, Option(help="cuda, mps or cpu. [default: the best at hand]")]
Exact = Annotated[bool, Option("--exact", help="Run every fold on every post, in float32.")]
Language = Annotated[str | None, Option(help="The language of all posts. [default: detected]")]
Share = Annotated[
    float | None, Option(callback=_share, help="The share of ADEs among your posts, such as 0.06.")
]
Recall = Annotated[
    float | None, Option(help="Set thresholds to find this much of the ADEs, such as 0.95.")
]
Split = Annotated[str | None, Option(help="Use rows with this value in `split`, or `all`.")]
TextColumn = Annotated[str, Option(help="The column that holds the posts.")]
Encoding = Annotated[str | None, Option(help="A text file's encoding. [default: detected]")]
Sheet = Annotated[str | None, Option(help="A workbook's sheet. [default: the one with posts]")]
