"""An evaluation in words and Markdown tables, for the terminal, the page and the model card."""

from collections.abc import Iterable, Sequence

from ade_core.evaluation import Evaluation, Figures
from ade_core.language import language_name

COLUMNS = (
    *("Language", "TN", "FP", "FN", "TP", "Precision", "Recall", "F1"),
    *("Average precision", "Calibration error", "Flagged"),
)


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    cells = [list(header), *([str(cell) for cell in row] for row in rows)]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths, strict=True))} |" for row in cells)


def _row(name: str, figures: Figures) -> list[object]:
    on_ades = [figures.precision, figures.recall, figures.f1, f"{figures.average_precision:.3f}"]
    return [
        *(name, figures.tn, figures.fp, figures.fn, figures.tp),
        *(on_ades if figures.ades else ["–"] * len(on_ades)),
        *(f"{figures.calibration_error:.3f}", f"{figures.flagged:.1%}"),
    ]


def figure_rows(evaluation: Evaluation) -> list[list[object]]:
    rows = [_row(language_name(code), figures) for code, figures in evaluation.languages.items()]
    return [*rows, _row("Pooled", evaluation.pooled)]


def findings(evaluation: Evaluation) -> list[str]:
    tuned = ", tuned on these posts" if evaluation.tuned else ""
    lines = [f"Macro-F1 {evaluation.macro_f1} and pooled F1 {evaluation.pooled.f1}{tuned}."]
    if held_out := evaluation.cross_fitted:
        lines.append(
            f"Cross-fitted, so that no post sets its own threshold: macro-F1 {held_out.macro_f1}, "
            f"pooled F1 {held_out.pooled.f1}, calibration error "
            f"{held_out.pooled.calibration_error:.3f}."
        )
    folds = ", ".join(f"{f1:.3f}" for f1 in evaluation.fold_macro_f1)
    lines.append(
        f"Macro-F1 of each fold alone: {folds}; ensemble: {evaluation.macro_f1.value:.3f}."
    )
    if evaluation.share:
        lines.append(
            f"All but the counts are weighted as if {evaluation.share * 100:g}% of each "
            "language's posts were ADEs."
        )
    return [*lines, "Brackets hold 95% bootstrap intervals."]


def write_report(evaluation: Evaluation) -> str:
    table = markdown_table(COLUMNS, figure_rows(evaluation))
    return table + "\n\n" + "\n".join(f"- {line}" for line in findings(evaluation))
