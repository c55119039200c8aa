"""Rendering self-contained HTML pages. Everything that a template prints is escaped."""

from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from .charts import Chart, Series
from .paper import p_text


def _positions(series: Series, chart: Chart, width: int, height: int) -> list[str]:
    return [
        f"{width * chart.x.share(x):.1f},{height * (1 - chart.y.share(y)):.1f}"
        for x, y in zip(series.x, series.y)
    ]


def number(value: float | None, digits: int = 3) -> str:
    if value is None:
        return ""
    if value and not 1e-3 <= abs(value) < 1e6:
        return f"{value:.{digits - 1}e}"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.{digits}f}"


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": number, "p_text": p_text, "positions": _positions}
    environment.globals["zip"] = zip
    return environment


def render(template: str, **values: Any) -> bytes:
    return _environment().get_template(template).render(values).encode()
