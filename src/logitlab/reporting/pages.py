"""Rendering self-contained HTML pages. Everything that a template prints is escaped."""

from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from .charts import Chart, Series
from .text_table import LONGEST_WORD


def _positions(series: Series, chart: Chart, width: int, height: int) -> list[str]:
    return [
        f"{width * chart.x.share(x):.1f},{height * (1 - chart.y.share(y)):.1f}"
        for x, y in zip(series.x, series.y)
    ]


def _has_long_word(text: str, most: int = LONGEST_WORD) -> bool:
    return any(len(word) > most for word in text.split())


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["positions"] = _positions
    environment.tests["long"] = _has_long_word
    environment.globals["zip"] = zip
    return environment


def render(template: str, **values: Any) -> bytes:
    return _environment().get_template(template).render(values).encode()
