"""Writes a comparison: one HTML page, and three CSV files beside it."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from perception.comparison.charts import REPORT_TEMPLATES, draw_curves, run_colours
from perception.comparison.records import RunRecord
from perception.comparison.tables import ScoreTable, launch_table, score_tables, settings_table
from perception_datasets.io.atomic import write_atomically

_JINJA = Environment(
    loader=FileSystemLoader([Path(__file__).with_name("templates"), REPORT_TEMPLATES]),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
Row = Sequence[object]


def csv_paths(page: Path) -> dict[str, Path]:
    return {kind: page.with_name(f"{page.stem}_{kind}.csv") for kind in ("settings", "scores", "curves")}


def write_comparison(records: Sequence[RunRecord], path: Path) -> None:
    names, paths = [record.name for record in records], csv_paths(path)
    launches, settings, scores = launch_table(records), settings_table(records), score_tables(records)
    page = _JINJA.get_template("comparison.html").render(
        records=records,
        colours=run_colours(len(records)),
        launches=launches,
        settings=settings,
        scores=scores,
        curves=draw_curves(records),
    )
    write_atomically(path, page)
    _write_csv(paths["settings"], ["setting", *names], ([key, *row] for key, row in (launches | settings).items()))
    _write_csv(paths["scores"], ["domain", "kind", "score", *names], _score_rows(scores))
    _write_csv(paths["curves"], ["run", "what", "stream", "step", "value"], _curve_rows(records))


def _score_rows(tables: Iterable[ScoreTable]) -> Iterator[Row]:
    for table in tables:
        yield from ([table.domain, table.kind, row.key, *row.values] for row in table.rows)
        yield [table.domain, table.kind, "scored_on", *table.sets]


def _curve_rows(records: Iterable[RunRecord]) -> Iterator[Row]:
    for record in records:
        for what, curves in record.log.items():
            for stream, (steps, values) in curves.items():
                for step, value in zip(steps.tolist(), values.tolist(), strict=True):
                    yield record.name, what, stream, step, value


def _write_csv(path: Path, header: Row, rows: Iterable[Row]) -> None:
    writer = csv.writer(text := io.StringIO())
    writer.writerow(map(_inert, header))
    writer.writerows(map(_inert, row) for row in rows)
    write_atomically(path, text.getvalue())


def _inert(cell: object) -> object:
    """A spreadsheet would run a text that begins like a formula."""
    is_risky = isinstance(cell, str) and (cell.lstrip().startswith(tuple("=+-@")) or cell.startswith(("\t", "\r")))
    return f"'{cell}" if is_risky else cell
