"""What the figures share: their size, colours and type, and how they become files."""

import io
import math
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

WIDTH = 7.0  # inches: a journal's two columns
# Okabe and Ito's colours. Each has a dash of its own, for grey print.
BLACK, BLUE, VERMILION, GREEN, ORANGE, PURPLE = (
    "#000000",
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#E69F00",
    "#CC79A7",
)
GREY = "#777777"
LINES: list[dict[str, Any]] = [
    {"color": BLACK, "linestyle": "-"},
    {"color": VERMILION, "linestyle": "--"},
    {"color": BLUE, "linestyle": "-."},
    {"color": GREEN, "linestyle": (0, (1, 1))},
    {"color": ORANGE, "linestyle": (0, (7, 2))},
    {"color": PURPLE, "linestyle": (0, (3, 1, 1, 1, 1, 1))},
]
_STYLE: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8,
    "figure.labelsize": 8,
    "figure.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "lines.linewidth": 1.2,
    "text.parse_math": False,  # a class name with two dollar signs is no formula
    "text.usetex": False,
    "pdf.fonttype": 42,  # journals refuse the default, Type 3
}


@dataclass(frozen=True)
class Drawing:
    stem: str
    title: str
    caption: str
    figure: Figure


@contextmanager
def print_style() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def render(figure: Figure) -> dict[str, bytes]:
    """The figure as a PNG and as a PDF."""
    png, pdf = io.BytesIO(), io.BytesIO()
    figure.savefig(png, format="png", dpi=300, pil_kwargs={"compress_level": 3})
    figure.set_layout_engine("none")  # it is laid out now
    figure.savefig(pdf, format="pdf", dpi=300, metadata={"CreationDate": None})
    return {"png": png.getvalue(), "pdf": pdf.getvalue()}


def wrapped(text: str, width: int, lines: int = 2) -> str:
    """Text that is too long loses its middle, since labels differ at their end."""
    text = " ".join(text.split()).replace("from scratch", "from\N{NO-BREAK SPACE}scratch")
    for kept in range(min(len(text), width * lines), 0, -1):
        short = text if kept == len(text) else f"{text[: kept // 3]}…{text[kept // 3 - kept :]}"
        if len(rows := textwrap.wrap(short, width, break_on_hyphens=False)) <= lines:
            return "\n".join(rows)
    return ""


def panels(
    count: int,
    columns: int,
    title: str,
    *,
    left: float = 0.6,
    bottom: float = 0.55,
    top: float = 0.72,
    gap: tuple[float, float] = (0.3, 0.6),
) -> tuple[Figure, list[Axes]]:
    """Square panels, each with room for a title of two lines. Lengths are in inches.

    An automatic layout would triple the time of a figure with many panels.
    """
    side = (WIDTH - left - 0.1 - gap[0] * (columns - 1)) / columns
    rows = math.ceil(count / columns)
    height = top + rows * side + (rows - 1) * gap[1] + bottom
    figure = Figure((WIDTH, height))
    figure.suptitle(wrapped(title, 100, 1), x=0.1 / WIDTH, y=1 - 0.08 / height, ha="left")
    axes = []
    for number in range(count):
        row, column = divmod(number, columns)
        x, y = left + column * (side + gap[0]), bottom + (rows - 1 - row) * (side + gap[1])
        axes.append(figure.add_axes((x / WIDTH, y / height, side / WIDTH, side / height)))
    return figure, axes


def show_slice(axes: Axes, pixels: NDArray[Any], title: str, stretch: bool = False) -> None:
    limits: dict[str, Any] = {} if stretch else {"vmin": 0, "vmax": 255}
    axes.imshow(pixels, cmap="gray", interpolation="none", **limits)
    axes.set_title(title, y=1, pad=3)
    axes.set_axis_off()
