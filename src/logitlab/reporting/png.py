"""Drawing charts into a PNG.

Laying out ticks and labels is most of matplotlib's work, and the trials of a sweep share few
frames. So a frame is drawn once, and each chart's lines are painted over a copy of it.
"""

import io
import math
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
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont, fontManager
from matplotlib.lines import Line2D
from matplotlib.transforms import Transform
from PIL import Image, ImageColor, ImageDraw, ImageFont

from .charts import COLOURS, Axis, Chart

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
_SLANTED: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
_LEVEL: dict[str, Any] = {"rotation": 0, "ha": "center", "rotation_mode": "default"}
_DARKEST_CELL = "#0d66a6"
_MOST_NUMBERED = 12  # rows of cells
_lock = threading.Lock()


def png_of(charts: Sequence[Chart]) -> bytes:
    """Two charts to a row."""
    columns = min(2, len(charts))
    sheet = Image.new("P", (columns * WIDTH, math.ceil(len(charts) / columns) * HEIGHT))
    sheet.putpalette(_palette().getpalette() or [])
    # A glyph that no installed font has is drawn as a box, and needs no warning as well.
    with _lock, matplotlib.rc_context(_style()), warnings.catch_warnings(action="ignore"):
        for position, chart in enumerate(charts):
            row, column = divmod(position, columns)
            drawn = _draw(chart).quantize(palette=_palette(), dither=Image.Dither.NONE)
            sheet.paste(drawn, (column * WIDTH, row * HEIGHT))
    file = io.BytesIO()
    sheet.save(file, "png", compress_level=1, compress_type=zlib.Z_RLE)
    return file.getvalue()


@cache
def _palette() -> Image.Image:
    """White, and the tints of each colour. Such a picture is saved six times as fast as RGB."""
    tints = {"black": 36, _DARKEST_CELL: 48} | dict.fromkeys(COLOURS, 17)
    ramps = (
        255 - np.outer(np.linspace(1, 0.06, count), np.subtract(255, ImageColor.getrgb(colour)))
        for colour, count in tints.items()
    )
    palette = Image.new("P", (1, 1))
    palette.putpalette(np.vstack([[255] * 3, *ramps]).astype(np.uint8).tobytes())
    return palette


@cache
def _font(pixels: int) -> ImageFont.FreeTypeFont:
    """For captions and counts, which Pillow writes far faster than matplotlib."""
    return ImageFont.truetype(findfont("DejaVu Sans"), pixels, layout_engine=ImageFont.Layout.BASIC)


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
) -> tuple[Any, Any]:
    """Its pixels, and the way from values to pixels."""
    canvas, axes = _canvas()
    slanted = _place(x, y)
    size = 9 if len(y.ticks) < 16 else 7
    axes.set_xticks(*zip(*x.ticks), size=size, **(_SLANTED if slanted else _LEVEL))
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
    return canvas.copy_from_bbox(canvas.figure.bbox), axes.transData.frozen()


def _draw(chart: Chart) -> Image.Image:
    canvas = _canvas()[0]
    frame, to_pixels = _frame(chart.title, chart.x, chart.y, chart.legend, not chart.counts)
    canvas.restore_region(frame)
    for series in chart.series:
        style = _STYLES[series.style]
        line = Line2D(series.x, series.y, color=series.colour, transform=to_pixels, **style)
        line.set_figure(canvas.figure)
        line.draw(canvas.get_renderer())
    image = Image.frombytes("RGB", (WIDTH, HEIGHT), canvas.buffer_rgba(), "raw", "RGBX")
    if chart.counts:
        _draw_cells(image, np.array(chart.counts), to_pixels)
    ImageDraw.Draw(image).text((0.96 * WIDTH, 0.05 * HEIGHT), chart.caption, 0, _font(13), "rs")
    return image


def _draw_cells(image: Image.Image, counts: np.ndarray, to_pixels: Transform) -> None:
    """Shaded by the share of the row, so that a rare class shows too."""

    def place(column: float, row: float) -> tuple[int, int]:
        x, y = to_pixels.transform((column, row))
        return round(x), round(HEIGHT - y)

    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    shades = 255 - np.sqrt(shares)[..., None] * np.subtract(255, ImageColor.getrgb(_DARKEST_CELL))
    (left, top), (right, bottom) = place(-0.5, -0.5), place(len(counts) - 0.5, len(counts) - 0.5)
    cells = Image.fromarray(shades.astype(np.uint8))
    image.paste(cells.resize((right - left, bottom - top), Image.Resampling.NEAREST), (left, top))
    if len(counts) <= _MOST_NUMBERED:
        pen, font = ImageDraw.Draw(image), _font(17 if len(counts) <= 4 else 11)
        for (row, column), count in np.ndenumerate(counts):
            ink = "white" if shares[row, column] > 0.45 else "black"
            pen.text(place(column, row), f"{count:,}", ink, font, "mm")
