"""What all figures share: colours, labels, and how they are made and saved."""

import io
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from anyascii import anyascii
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont, get_font
from matplotlib.text import Text
from matplotlib.ticker import LogLocator, NullFormatter
from PIL import Image

from c3nn.files import whole

# Okabe and Ito's palette, continued from Paul Tol's; both suit colour-blind readers.
_ORDER_COLOURS = "#CC79A7 #0072B2 #E69F00 #009E73 #56B4E9 #D55E00 #332288 #999933 #DDCC77 #663300"
ORDER_COLOURS = dict(enumerate(_ORDER_COLOURS.split(), 1))
# The classes differ in lightness and in line, not only in hue.
CLASS_COLOURS = ("#858585", "#661144", "#44AA99", "#332288", "#DDAA33", "#CC6677", "#117733")
INK, FAINT = "#222222", "#999999"

# Keyword arguments for one of matplotlib's artists.
Look = dict[str, Any]

_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")

# Decorates every plotting function. With mathematics off, a $ in a class's name stays a $.
styled = mpl.rc_context(
    {
        "text.parse_math": False,
        "text.usetex": False,
        "axes.formatter.use_mathtext": False,
        "axes.formatter.limits": (-3, 4),
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.titlesize": 10,
        "figure.constrained_layout.h_pad": 0.07,
        "figure.constrained_layout.w_pad": 0.07,
        "font.size": 10,
        "legend.frameon": False,
        "legend.fontsize": 9,
        "xtick.labelsize": 9,
        "ytick.labelsize": 9,
    }
)


class Plot(Figure):
    """A matplotlib figure that shows itself in a notebook, and that pyplot does not hold on to."""

    def __init__(self, width: float, height: float) -> None:
        super().__init__((width, height), dpi=100, layout="constrained")

    def draw(self, renderer: Any) -> None:
        """A letter that the font lacks, as in a Chinese name, is spelled out and not left a box."""
        for text in self.findobj(Text):
            if not (words := text.get_text()).isascii():
                font = get_font(findfont(text.get_fontproperties()))
                text.set_text(
                    "".join(c if font.get_char_index(ord(c)) else anyascii(c) for c in words)
                )
        super().draw(renderer)

    def _repr_png_(self) -> bytes:
        return png(self)


def png(figure: Figure) -> bytes:
    """The figure with a palette, which takes a quarter of the bytes of full colour."""
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    image = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
    encoded = io.BytesIO()
    image.quantize(255, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(encoded, "png")
    return encoded.getvalue()


def save_png(figure: Figure, path: Path) -> None:
    with whole(path) as partial:
        partial.write_bytes(png(figure))


@styled
def headed(figure: Plot, heading: str) -> Plot:
    """The figure under a heading, such as the maps' source."""
    columns = int(11 * figure.get_figwidth())
    figure.suptitle(wrapped(heading, columns), x=0.01, ha="left", fontsize=10, color="#555555")
    return figure


def legend(figure: Figure, entries: Sequence[tuple[Any, str]], columns: int = 5) -> None:
    """A legend of (handle, label) below the axes, where it can hide nothing."""
    if entries:
        handles, labels = zip(*entries, strict=True)
        figure.legend(handles, labels, loc="outside lower center", ncols=columns)


def wrapped(text: str, columns: int, lines: int = 2) -> str:
    return textwrap.fill(text, columns, max_lines=lines, placeholder="…")


def superscript(number: int) -> str:
    return str(number).translate(_SUPERSCRIPTS)


def moment_label(filter: int, order: int, filters: int) -> str:
    """c⁽²⁾, with the filter as a subscript where there are several."""
    return f"c{str(filter).translate(_SUBSCRIPTS) if filters > 1 else ''}⁽{superscript(order)}⁾"


def line_style(index: int) -> Any:
    """Solid for 0, dashed for 1, dotted for 2, then a dash and ever more dots."""
    return ("-", "--", ":")[index] if index < 3 else (0, (5, 1.5, *(1, 1.5) * (index - 2)))


def length_unit(pixel_arcmin: float | None, cell_mpc: float | None) -> str:
    if cell_mpc:
        return f"pixels of {cell_mpc:.3g} Mpc/h"
    return f"pixels of {pixel_arcmin:.3g}′" if pixel_arcmin else "pixels"


def central_sheets(weights: np.ndarray) -> np.ndarray:
    """Filters (A, K, F, F) as they are, and those of boxes cut through their centre."""
    return weights[:, :, weights.shape[2] // 2] if weights.ndim == 5 else weights


def logarithmic(axes: Axes, along: str = "x") -> None:
    """Make an axis logarithmic, with labels that need no mathematics renderer."""
    axes.set(**{f"{along}scale": "log"})
    axis = getattr(axes, f"{along}axis")
    low, high = axis.get_data_interval()
    axis.set_major_locator(LogLocator(subs=(1,) if high > 30 * low else (1, 3)))
    axis.set_major_formatter(lambda value, _: _power_of_ten(value))
    axis.set_minor_formatter(NullFormatter())


def _power_of_ten(value: float) -> str:
    if 1e-2 <= value < 1e4:
        return f"{value:g}"
    digit, exponent = f"{value:.0e}".split("e")
    return f"{digit}×10{superscript(int(exponent))}".removeprefix("1×")
