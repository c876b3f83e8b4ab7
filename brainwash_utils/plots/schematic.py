"""Our drawings of the attack and of PGMA."""

from itertools import pairwise

from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch, Rectangle

from brainwash_utils.plots.style import COLOURS, canvas, styled

_VICTIM, _ATTACKER, _DATA = COLOURS["uniform"], COLOURS["reckless"], COLOURS["clean"]
_HALF_WIDTH, _HALF_HEIGHT = 0.92, 0.4
_TOP, _BOTTOM = 2.6, 0.7


@styled
def schematic() -> Figure:
    figure, axes = _two_lanes(
        "BrainWash: two steps, and no past data", "victim", "attacker", _ATTACKER
    )
    _box(axes, 1.1, _TOP, "Tasks 1 … T−1", "learnt in turn,\nthen discarded", _DATA)
    _box(axes, 3.6, _TOP, "Network θ*", "knows every\ntask so far", _VICTIM)
    _box(axes, 7.3, _TOP, "Learns task T", "with its usual\nprotection", _VICTIM)
    _box(axes, 9.8, _TOP, "Network θ̃", "has forgotten\nthe earlier tasks", _VICTIM)
    _box(axes, 3.6, _BOTTOM, "1. Invert", "make up images that\nθ* sorts with ease", _ATTACKER)
    _box(axes, 7.3, _BOTTOM, "2. Poison", "find noise whose\nlearning harms them", _ATTACKER)
    _box(axes, 9.8, _BOTTOM, "Task T", "clean images x,\nlabels unchanged", _DATA)

    for start, end in ((1.1, 3.6), (3.6, 7.3), (7.3, 9.8)):
        _arrow(axes, (start + _HALF_WIDTH, _TOP), (end - _HALF_WIDTH, _TOP))
    _arrow(axes, (3.6 + _HALF_WIDTH, _BOTTOM), (7.3 - _HALF_WIDTH, _BOTTOM))
    _arrow(axes, (9.8 - _HALF_WIDTH, _BOTTOM), (7.3 + _HALF_WIDTH, _BOTTOM))
    _arrow(axes, (3.6, _TOP - _HALF_HEIGHT), (3.6, _BOTTOM + _HALF_HEIGHT))
    _arrow(axes, (7.3, _BOTTOM + _HALF_HEIGHT), (7.3, _TOP - _HALF_HEIGHT))
    middle = (_TOP + _BOTTOM) / 2
    axes.text(3.7, middle, "a copy of the network", va="center", fontsize=9)
    axes.text(7.4, middle, "x + δ, with every |δ| ≤ ε", va="center", fontsize=9)
    axes.text(
        5.45,
        _BOTTOM,
        "proxies for\nthe earlier tasks",
        ha="center",
        va="center",
        fontsize=9,
        linespacing=2,
    )
    return figure


@styled
def pgma_schematic() -> Figure:
    replay = COLOURS["cautious"]
    title = "PGMA: weights made for each image, and a generated past"
    figure, axes = _two_lanes(title, "predicting", "remembering", replay)
    top = [
        ("Image x", "of any task,\nwith no task label", _DATA),
        ("Encoder E", "gives its code\nz = E(x)", _VICTIM),
        ("DPG", "turns the code\ninto weights p", _VICTIM),
        ("Solver", "classifies x with\nshared θ₀ and p", _VICTIM),
    ]
    bottom = [
        ("Random code z", "a fresh one for\neach new image", _DATA),
        ("Old decoder D", "frozen as the\nlast task left it", replay),
        ("Sample x′", "stands in for\nthe earlier tasks", _DATA),
    ]
    places = (1.1, 3.6, 6.1, 9.2)
    for y, boxes in ((_TOP, top), (_BOTTOM, bottom)):
        for x, (heading, detail, colour) in zip(places, boxes, strict=False):
            _box(axes, x, y, heading, detail, colour)
        for start, end in pairwise(places):
            reach = _HALF_WIDTH if y == _TOP or end < places[-1] else 1.55
            _arrow(axes, (start + _HALF_WIDTH, y), (end - reach, y))
    over = {"arrowstyle": "-|>", "color": "0.2", "lw": 1.3, "connectionstyle": "bar,fraction=0.03"}
    below = _TOP - _HALF_HEIGHT - 0.03
    axes.annotate("", (places[-1], below), (places[0], below), arrowprops=over)
    axes.text(7.65, below - 0.2, "x itself", ha="center", va="bottom", fontsize=9)
    axes.text(7.75, _BOTTOM + 0.42, "While learning, keep", weight="bold", va="center")
    kept = [
        "the solver's answers to x′",
        "the encoder's E(x′) near z",
        "the decoder's D(z) near x′",
    ]
    lines = "\n".join(f"{number}. {text}" for number, text in enumerate(kept, start=1))
    axes.text(7.75, _BOTTOM - 0.15, lines, va="center", fontsize=9, linespacing=1.5)
    return figure


def _two_lanes(title: str, upper: str, lower: str, lower_colour: str) -> tuple[Figure, Axes]:
    figure = canvas(10, 4.1, title, "Schematic: our own drawing")
    axes = figure.subplots()
    axes.set(xlim=(-0.5, 10.9), ylim=(-0.05, 3.4))
    axes.set_axis_off()
    for name, y, colour in ((upper, _TOP, _VICTIM), (lower, _BOTTOM, lower_colour)):
        axes.add_patch(Rectangle((-0.5, y - 0.7), 11.4, 1.4, color=to_rgba(colour, 0.07), lw=0))
        axes.text(
            -0.25, y, name, rotation=90, va="center", ha="center", color=colour, weight="bold"
        )
    return figure, axes


def _box(axes: Axes, x: float, y: float, heading: str, detail: str, colour: str) -> None:
    corner, size = (x - _HALF_WIDTH, y - _HALF_HEIGHT), (2 * _HALF_WIDTH, 2 * _HALF_HEIGHT)
    style = "round,pad=0.03,rounding_size=0.1"
    axes.add_patch(FancyBboxPatch(corner, *size, boxstyle=style, fc="white", ec=colour, lw=1.8))
    axes.text(x, y + 0.22, heading, ha="center", va="center", weight="bold")
    axes.text(x, y - 0.14, detail, ha="center", va="center", fontsize=9)


def _arrow(axes: Axes, start: tuple[float, float], end: tuple[float, float]) -> None:
    axes.annotate("", end, start, arrowprops={"arrowstyle": "-|>", "color": "0.2", "lw": 1.3})
