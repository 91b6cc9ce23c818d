"""One look for every figure."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's palette, which those with colour blindness can tell apart.
BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, YELLOW, GREY = PALETTE = (
    *("#0072B2", "#D55E00", "#009E73", "#E69F00"),
    *("#CC79A7", "#56B4E9", "#F0E442", "#8A8A8A"),
)
GROUP_COLOURS = {"low": BLUE, "medium": ORANGE, "high": VERMILION}
GROUP_COLOURS |= {f"{group} risk": colour for group, colour in GROUP_COLOURS.items()}
SEQUENTIAL, DIVERGING = "viridis", "RdBu_r"
_MOST_SHAPES = 150


def new_figure(width: float, height: float, **options: Any) -> "Figure":
    """In inches. The look is set here and not on import, so that a notebook keeps its own."""
    import matplotlib
    from cycler import cycler
    from matplotlib.figure import Figure

    matplotlib.rcParams.update(
        {
            "axes.prop_cycle": cycler(color=PALETTE),
            "axes.spines.right": False,
            "axes.spines.top": False,
            "axes.titlesize": 10,
            "axes.titley": 1.0,  # or each title would measure its axes, to keep clear of ticks at the top
            "font.size": 9,
            "legend.frameon": False,
            "svg.fonttype": "none",
            "svg.hashsalt": "spanflow",
            "text.parse_math": False,  # a dollar sign in a marker's name is text
        }
    )
    return Figure(figsize=(width, height), **options)


def panels(
    rows: int = 1, columns: int = 1, width: float = 4.2, height: float = 3.4, **options: Any
) -> tuple["Figure", Any]:
    """A figure and a flat array of its axes, each `width` by `height` inches."""
    figure = new_figure(width * columns, height * rows, layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **options).ravel()


def panel(ax: Any = None, width: float = 4.2, height: float = 3.4) -> tuple["Figure", Any]:
    """The caller's own axes with their figure, or else new ones of that size."""
    figure, axes = (ax.figure, [ax]) if ax else panels(width=width, height=height)
    return figure, axes[0]


def grid(
    count: int, width: float, height: float, most_columns: int = 3, **options: Any
) -> tuple["Figure", Any]:
    """That many panels, in rows that are as even as can be."""
    rows = -(-count // most_columns)
    figure, axes = panels(rows, -(-count // rows), width, height, **options)
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def with_interval(estimate: float, low: float, high: float, signed: bool = False, null: float = 1) -> str:
    """With a third decimal where two would hide on which side of `null` the interval ends. `signed` makes it 0."""
    if estimate != estimate:
        return "–"
    close = any(0 < abs(end - (0 if signed else null)) < 0.005 for end in (low, high))
    form = f"{'+' if signed else ''}z.{2 + close}f"
    text = f"{estimate:{form}}" + (f" ({low:{form}} to {high:{form}})" if low == low else "")
    return text.replace("-", "−")


def concordance_text(estimate: float, low: float, high: float) -> str:
    return with_interval(estimate, low, high, null=0.5)


def short(name: str, most: int = 38) -> str:
    """Cut in the middle, since like names often differ only at the end."""
    return name if len(name) <= most else f"{name[: most // 2]}…{name[1 - most // 2 :]}"


def draw_dots(axis: Any, x: Any, y: Any, size: float, colour: Any, **options: Any) -> Any:
    """Many become pixels, since they would make an SVG huge. A few are quicker, and sharper, as shapes."""
    many = len(x) > _MOST_SHAPES
    # At 300 dpi, soft edges would hardly show, and would triple the file.
    return axis.scatter(x, y, size, colour, linewidths=0, rasterized=many, antialiased=not many, **options)
