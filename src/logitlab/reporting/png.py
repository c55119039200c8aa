"""Drawing charts into a PNG.

Laying out ticks and labels is most of matplotlib's work, and the trials of a sweep share few
frames. So a frame is drawn once, and each chart's lines are painted over a copy of it.
"""

import io
import threading
import warnings
import zlib
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import QuadMesh
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.lines import Line2D
from matplotlib.text import Text
from PIL import Image

from .charts import Axis, Chart

WIDTH, HEIGHT = 560, 400
_WIDE_FONTS = (
    "Noto Sans CJK JP", "Noto Sans CJK SC", "Microsoft YaHei", "Malgun Gothic", "Hiragino Sans",
    "Arial Unicode MS", "WenQuanYi Zen Hei",
)  # fmt: skip
_STYLES: dict[str, dict[str, Any]] = {
    "line": {"linewidth": 1.6},
    "thin": {"linewidth": 0.8, "alpha": 0.45},
    "dashed": {"linewidth": 1.1, "linestyle": "--"},
    "points": {"linestyle": "", "marker": "o", "markersize": 4, "alpha": 0.5, "markeredgewidth": 0},
    "marked": {"linewidth": 1.6, "marker": "o", "markersize": 4},
}
_lock = threading.Lock()


def png_of(charts: Sequence[Chart]) -> bytes:
    """Two charts to a row."""
    columns = min(2, len(charts))
    sheet = Image.new("RGB", (columns * WIDTH, -(-len(charts) // columns) * HEIGHT), "white")
    # A glyph that no installed font has is drawn as a box, and needs no warning as well.
    with _lock, matplotlib.rc_context(_style()), warnings.catch_warnings(action="ignore"):
        for position, chart in enumerate(charts):
            row, column = divmod(position, columns)
            sheet.paste(_draw(chart), (column * WIDTH, row * HEIGHT))
    file = io.BytesIO()
    sheet.save(file, "png", compress_level=1, compress_type=zlib.Z_RLE)
    return file.getvalue()


@cache
def _style() -> Any:
    installed = {font.name for font in fontManager.ttflist}
    return {
        "font.family": ["DejaVu Sans", *[name for name in _WIDE_FONTS if name in installed][:2]],
        "font.size": 9,
        "text.parse_math": False,  # a label such as $x^$ is not a formula
        "text.usetex": False,
    }


@cache
def _canvas() -> tuple[FigureCanvasAgg, Axes]:
    figure = Figure((WIDTH / 100, HEIGHT / 100), dpi=100, facecolor="white")
    axes = figure.add_axes((0, 0, 1, 1), facecolor="white")
    axes.spines[["top", "right"]].set_visible(False)
    return FigureCanvasAgg(figure), axes


def _place(x: Axis, y: Axis) -> bool:
    """Make room for the tick labels, and say whether those below have to slant."""
    widest_x, widest_y = (max(len(text) for _, text in axis.ticks) for axis in (x, y))
    slanted = widest_x * len(x.ticks) > 45
    left, bottom = 0.075 + 0.0125 * max(4, widest_y), 0.13 + (0.011 * widest_x if slanted else 0)
    axes = _canvas()[1]
    axes.set_position((left, bottom, 0.96 - left, 0.85 - bottom))
    axes.set_xlim(x.low, x.high)
    axes.set_ylim(y.low, y.high)
    return slanted


@lru_cache(maxsize=64)
def _frame(
    title: str, x: Axis, y: Axis, legend: tuple[tuple[str, str, str], ...], grid: bool
) -> Any:
    canvas, axes = _canvas()
    slanted = _place(x, y)
    size = 9 if len(y.ticks) < 16 else 7
    slant: dict[str, Any] = {"rotation": 40 * slanted, "ha": "right" if slanted else "center"}
    axes.set_xticks(
        *zip(*x.ticks), size=size, rotation_mode="anchor" if slanted else "default", **slant
    )
    axes.set_yticks(*zip(*y.ticks), size=size)
    axes.set(xlabel=x.label, ylabel=y.label)
    axes.grid(color="#e8e8e8" if grid else "none")
    extras: list[Any] = [canvas.figure.text(0.03, 0.95, title, size=11, weight="bold")]
    if legend:
        handles = [Line2D([], [], color=colour, **_STYLES[style]) for _, colour, style in legend]
        labels = [label for label, _, _ in legend]
        place: Any = {"loc": "upper left", "bbox_to_anchor": (0.02, 0.945), "ncols": len(legend)}
        extras.append(
            canvas.figure.legend(
                handles, labels, frameon=False, columnspacing=1, handlelength=1.5, **place
            )
        )
    canvas.draw()
    for extra in extras:
        extra.remove()
    return canvas.copy_from_bbox(canvas.figure.bbox)


def _draw(chart: Chart) -> Image.Image:
    canvas, axes = _canvas()
    canvas.restore_region(_frame(chart.title, chart.x, chart.y, chart.legend, not chart.counts))
    _place(chart.x, chart.y)
    artists: list[Any] = [
        Line2D(s.x, s.y, color=s.colour, **_STYLES[s.style]) for s in chart.series
    ]
    if chart.counts:
        artists += _cells(np.array(chart.counts))
    if chart.caption:
        artists.append(
            Text(0.96, 0.95, chart.caption, ha="right", transform=canvas.figure.transFigure)
        )
    for artist in artists:
        artist.set_figure(canvas.figure)
        if not artist.is_transform_set():
            artist.set_transform(axes.transData)
        artist.draw(canvas.get_renderer())
    return Image.frombuffer("RGBA", (WIDTH, HEIGHT), canvas.buffer_rgba())


def _cells(counts: np.ndarray) -> list[Any]:
    """Shaded by the share of the row, so that a rare class shows too."""
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    edges = np.arange(len(counts) + 1) - 0.5
    colours = 1 - np.sqrt(shares).reshape(-1, 1) * np.array([0.95, 0.6, 0.35])
    corners = np.dstack(np.meshgrid(edges, edges))
    cells: list[Any] = [QuadMesh(corners, facecolors=colours, linewidths=0, antialiased=False)]
    if len(counts) <= 12:
        size = 12 if len(counts) <= 4 else 8
        for (row, column), count in np.ndenumerate(counts):
            shade = "white" if shares[row, column] > 0.45 else "black"
            cells.append(
                Text(column, row, f"{count:,}", color=shade, ha="center", va="center", size=size)
            )
    return cells
