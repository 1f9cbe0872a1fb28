"""A figure to draw on, measured in points, and its SVG and PDF files.

Labels stay text. An SVG leaves the glyphs to the viewer's fonts. A PDF embeds an installed font
that has them, and where there is none it spells out their code points.
"""

import io
import warnings
from collections.abc import Callable, Mapping, Set
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font
from matplotlib.ft2font import LoadFlags
from matplotlib.lines import Line2D
from matplotlib.patches import BoxStyle, Circle, FancyBboxPatch, Polygon
from matplotlib.transforms import Affine2D
from numpy.typing import ArrayLike

INK, MUTED, FAINT = "#1c2127", "#5f6b78", "#d9dee4"
BLUE, ORANGE, PALE_BLUE, PALE_ORANGE = "#1f62a8", "#c2500a", "#e4eef9", "#fdebdc"
FONT, SIZE = "DejaVu Sans", 8.0
COLUMN, PAGE_WIDTH = 290.0, 590.0  # two columns fit a page, and one a telephone
MARGIN = 5.0

_STYLE: dict[str, Any] = {
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "grammarnn",
    "pdf.fonttype": 42,
    "font.size": SIZE,
    "font.sans-serif": [FONT, "Verdana"],
    "text.color": INK,
    "axes.edgecolor": MUTED,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-3, 9),
    "legend.frameon": False,
    "legend.handletextpad": 0.4,
    "legend.columnspacing": 1.2,
    "legend.handlelength": 1.2,
    **{f"{axis}tick.color": MUTED for axis in "xy"},
    **{f"{axis}tick.labelsize": SIZE - 0.5 for axis in "xy"},
    **{f"{axis}tick.major.width": 0.6 for axis in "xy"},
}


def visible(text: str, unwritable: Set[str] = frozenset()) -> str:
    """With a code point in place of each character that would not show."""
    return "".join(
        c if c.isprintable() and c not in unwritable else f"<U+{ord(c):04X}>" for c in text
    )


def _font(family: str) -> Any:
    return get_font(findfont(FontProperties(family=[family])))


@cache
def _advance(character: str) -> float:
    font = _font(FONT)
    if not font.get_char_index(ord(character)):
        return 1.0
    return float(font.load_char(ord(character), LoadFlags.NO_SCALE).horiAdvance / font.units_per_EM)


def width(text: str, size: float = SIZE) -> float:
    return size * sum(map(_advance, text))


@cache
def _family_with(character: str) -> str | None:
    plain = {font.name for font in fontManager.ttflist if font.weight == 400}
    families = [FONT, *sorted(name for name in plain if "Resort" not in name)]  # those draw boxes
    return next((name for name in families if _font(name).get_char_index(ord(character))), None)


class Sheet:
    """Either `panels` of axes, or a diagram. In a diagram y runs down, and the sheet fits it."""

    def __init__(self, unwritable: Set[str] = frozenset()) -> None:
        self.figure = Figure(dpi=72)
        self.characters: set[str] = set()
        self._unwritable = unwritable
        self._points = Affine2D()
        self._reached: list[np.ndarray] = []

    def label(self, text: str, most: int = 16) -> str:
        """A user's label as it is to be drawn; a long one loses its middle."""
        if len(text) > most:
            text = text[: most // 2] + "…" + text[-((most - 1) // 2) :]
        shown = visible(text, self._unwritable)
        self.characters.update(shown)
        return shown

    def panels(self, count: int, left: float, height: float, top: float = 18) -> list[Axes]:
        """Axes of this height, two to a row, with room for labels to their `left` and on `top`."""
        across, cell = min(count, 2), np.array([max(COLUMN, left + 140), top + height + 36])
        whole = cell * (across, -(-count // across))
        self.figure.set_size_inches(*whole / 72)
        size = np.array([cell[0] - left - 16, height]) / whole
        corners = (cell * (k % across, k // across) + (left, top + height) for k in range(count))
        return [self.figure.add_axes((x / whole[0], 1 - y / whole[1], *size)) for x, y in corners]

    def text(
        self, x: float, y: float, text: str, colour: str = INK, size: float = SIZE, at: float = 0.5
    ) -> None:
        """`at` says which point of the text is at x: 0 for its start, 1 for its end."""
        start, wide = x - at * width(text, size), width(text, size)
        self._reached.append(np.array([(start, y - size), (start + wide, y + size)]))
        side = {0: "left", 0.5: "center", 1: "right"}[at]
        self.figure.text(
            x, y + 0.36 * size, text, color=colour, size=size, ha=side, transform=self._points
        )

    def line(self, points: ArrayLike, colour: str = MUTED, thickness: float = 0.7) -> None:
        """A row of NaN breaks it."""
        self._reached.append(np.asarray(points, float))
        line = Line2D(*self._reached[-1].T, color=colour, linewidth=thickness, zorder=1)
        self._add(line)

    def shape(self, points: ArrayLike, colour: str) -> None:
        self._add(Polygon(points, color=colour, linewidth=0, zorder=1))

    def box(
        self, centre: ArrayLike, size: ArrayLike, fill: str, edge: str = "none", radius: float = 2
    ) -> None:
        corner, (wide, high) = np.asarray(centre) - np.asarray(size) / 2, np.asarray(size)
        self._reached.append(np.array([corner, corner + size]))
        rounded = BoxStyle("Round", pad=0, rounding_size=radius)
        self._add(
            FancyBboxPatch(corner, wide, high, boxstyle=rounded, fc=fill, ec=edge, lw=0.8, zorder=2)
        )

    def disc(self, centre: np.ndarray, radius: float, fill: str, edge: str) -> None:
        self._reached.append(centre + np.array([[-radius], [radius]]))
        self._add(Circle((centre[0], centre[1]), radius, fc=fill, ec=edge, lw=0.8, zorder=2))

    def _add(self, artist: Any) -> None:
        artist.set_transform(self._points)
        self.figure.add_artist(artist)

    def saved(self, format: str) -> bytes:
        if self._reached:
            points = np.concatenate(self._reached)
            low, high = np.nanmin(points, 0) - MARGIN, np.nanmax(points, 0) + MARGIN
            self.figure.set_size_inches(*(high - low) / 72)
            self._points.clear().translate(-low[0], -high[1]).scale(1, -1)
        stream, undated = io.BytesIO(), {"Date" if format == "svg" else "CreationDate": None}
        self.figure.savefig(stream, format=format, metadata=undated)
        return stream.getvalue()


Drawing = Callable[[Sheet], None]


class Drawn(NamedTuple):
    svg: bytes
    pdf: bytes
    width: float  # points
    height: float


def draw(drawings: Mapping[str, Drawing]) -> dict[str, Drawn]:
    """Under a style of the product's own, whatever the user has set for matplotlib."""
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        # The SVG's text is measured in a font that need not have its glyphs.
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently")
        return {name: _draw(drawing) for name, drawing in drawings.items()}


def _draw(drawing: Drawing) -> Drawn:
    drawing(sheet := Sheet())
    svg, size = sheet.saved("svg"), sheet.figure.get_size_inches() * 72
    families = {c: _family_with(c) for c in sheet.characters}
    if not (others := set(families.values()) - {FONT}):
        return Drawn(svg, sheet.saved("pdf"), *size)
    with style.context({"font.family": [FONT, *sorted(filter(None, others))]}):
        drawing(sheet := Sheet({c for c, family in families.items() if family is None}))
        return Drawn(svg, sheet.saved("pdf"), *size)
