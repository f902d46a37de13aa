"""Figures for 01_advi."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import torch
from contourpy import contour_generator
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from torch import Tensor

from helpers.advi import funnel
from helpers.advi.drawing import ellipses
from helpers.kit.picture import Picture
from helpers.kit.randomness import seeded
from helpers.kit.strokes import histogram_outline
from helpers.kit.style import BASELINE, INK, MODEL, RIVAL, TROUBLE, TRUTH

LogDensity = Callable[[Tensor], Tensor]

X, Y = torch.linspace(-5, 5, 201), torch.linspace(-5, 4, 91)
DROPS = (0.5, 1.5, 2.5, 3.5, 4.5, 5.5)  # of the contours, in nats below the peak
COSTLY = -4.0  # a draw whose log p − log q is lower than this is marked


def _on_grid(log_density: LogDensity) -> Tensor:
    return log_density(torch.cartesian_prod(X, Y)).detach().view(len(X), len(Y)).T


def _contours(values: Tensor) -> list[np.ndarray]:
    generator = contour_generator(X.numpy(), Y.numpy(), (values - values.max()).numpy())
    return [np.asarray(line) for drop in DROPS for line in generator.lines(-drop)]


def _target_panel(axes: Axes, log_density: LogDensity | None) -> LineCollection:
    axes.set(xlim=(X[0], X[-1]), ylim=(Y[0], Y[-1]), xlabel="x", ylabel="y")
    lines = _contours(_on_grid(log_density)) if log_density else []
    contours = LineCollection(lines, colors=TRUTH, linewidths=0.9, label="target")
    axes.add_collection(contours, autolim=False)
    return contours


def _scatter(axes: Axes, z: Tensor) -> None:
    axes.plot(*z.T, ".", color=MODEL, markersize=4, label="draws from the fit")


def destination() -> Picture:
    picture = Picture(
        "Contours of a funnel, wide at the top and thin at the bottom, twice. Left: draws from the "
        "best Gaussian huddle in the middle. Right: draws after a change of coordinates fill it.",
        panels=2,
    )
    mean, log_std = funnel.best_gaussian()
    with seeded(0):
        draws = [torch.distributions.Normal(mean, log_std.exp()).sample((600,)), funnel.sample(600)]
    titles = ["The best Gaussian", "A Gaussian in better coordinates"]
    for axes, z, title in zip(picture.axes, draws, titles, strict=True):
        _target_panel(axes, None).set_segments(list(funnel.contours(DROPS).numpy()))
        _scatter(axes, z)
        axes.set_title(title)
    picture.legend()
    return picture


class _FitOverTarget(Picture):
    """The target and q on the left; subclasses fill the right."""

    def __init__(self, description: str, log_density: LogDensity | None) -> None:
        super().__init__(description, panels=2, size=(8.6, 3.8))
        left, self.right = self.axes
        self.contours = _target_panel(left, log_density)
        self.draws = self.moving(left.plot([], [], ".", color=INK, markersize=3)[0])
        self.fit = self.moving(left.plot([], [], color=MODEL, label="q", zorder=3)[0])

    def place(self, mean: Tensor, log_std: Tensor) -> None:
        self.fit.set_data(*ellipses(mean, log_std.exp().diag()))


class HandFit(_FitOverTarget):
    def __init__(self, log_density: LogDensity) -> None:
        super().__init__(
            "Left: the funnel with the ellipses and draws of q. Right: a histogram of log p − log q "
            "over the draws, with their mean, the ELBO, marked below log Z = 0.",
            log_density,
        )
        self.draws.set_label("draws")
        (costly,) = self.axes[0].plot(
            [], [], "x", color=TROUBLE, label=f"log p − log q < −{-COSTLY:g}"
        )
        self.costly = self.moving(costly)
        self.right.set(xlim=(-10, 4), ylim=(0, 1.8), ylabel="density of draws")
        self.right.set_xlabel("log p − log q (lower values pile up at −10)")
        self.right.axvline(0, color=TRUTH, linestyle=":", label="log Z")
        self.bars = self.moving(self.right.plot([], [], color=INK, linewidth=1)[0])
        self.mark = self.moving(self.right.axvline(0, color=MODEL, linestyle="--", label="ELBO"))
        self.number = self.readout(self.right)
        self.legend()

    def show(self, mean: Tensor, log_std: Tensor, z: Tensor, terms: Tensor, elbo: Tensor) -> None:
        self.place(mean, log_std)
        shown, costly = z[:300], terms[:300] < COSTLY
        self.draws.set_data(*shown[~costly].T)
        self.costly.set_data(*shown[costly].T)
        self.bars.set_data(*histogram_outline(terms.clamp(min=-10), -10, 4, bins=56))
        self.mark.set_xdata([max(elbo.item(), -9.9)] * 2)
        self.number.set_text(f"ELBO ≈ {elbo:.2f}")


class Optimisation(_FitOverTarget):
    def __init__(self, log_density: LogDensity, steps: int) -> None:
        super().__init__(
            "Left: the funnel with q and its current draws. Right: the estimated ELBO at each step "
            "so far, rising and then jittering below log Z = 0.",
            log_density,
        )
        self.draws.set(label="this step's draws", markersize=5)
        self.right.set(xlim=(0, steps), ylim=(-6.5, 0.5), xlabel="step", ylabel="estimated ELBO")
        self.right.axhline(0, color=TRUTH, linestyle=":", label="log Z")
        (curve,) = self.right.plot([], [], "o-", color=MODEL, linewidth=1, ms=4, markevery=[-1])
        self.curve = self.moving(curve)
        self.number = self.readout(self.right)
        self.legend()

    def show(self, mean: Tensor, log_std: Tensor, z: Tensor, elbos: Sequence[float]) -> Picture:
        self.place(mean, log_std)
        self.draws.set_data(*z.T)
        self.curve.set_data(range(1, len(elbos) + 1), elbos)
        self.number.set_text(f"Step {len(elbos)}: estimate {elbos[-1]:.2f}")
        return self


class Tempered(_FitOverTarget):
    def __init__(self) -> None:
        super().__init__(
            "Left: the tempered funnel, its peak, and the fitted Gaussian. Right: the density of y "
            "under the target and under the fit, which is narrower.",
            None,
        )
        self.moving(self.contours)
        peak = self.axes[0].plot(0, -(funnel.SIGMA**2), "x", color=INK, zorder=4, label="peak")
        self.moving(peak[0])
        self.right.set(xlim=(0, 1.0), ylim=(Y[0], Y[-1]), xlabel="density of y", ylabel="y")
        self.true_height = self.moving(self.right.plot([], [], color=TRUTH)[0])
        self.fitted_height = self.moving(self.right.plot([], [], color=MODEL)[0])
        self.legend()

    def show(self, log_density: LogDensity, mean: Tensor, log_std: Tensor) -> None:
        self.contours.set_segments(_contours(_on_grid(log_density)))
        self.place(mean, log_std)
        # Sum over x in units of e^y, since the mouth is far wider than the panel.
        y = torch.linspace(-9, 11, 201)
        scaled_x, height = torch.cartesian_prod(torch.linspace(-6, 6, 41), y).T
        values = log_density(torch.stack([scaled_x * height.exp(), height], dim=1)) + height
        shares = values.view(41, -1).logsumexp(0).softmax(0)
        self.true_height.set_data(shares / (y[1] - y[0]), y)
        fitted = torch.distributions.Normal(mean[1], log_std[1].exp())
        self.fitted_height.set_data(fitted.log_prob(y).exp(), y)


class GradientSpread(Picture):
    LIMITS = (-10, 10)

    def __init__(self) -> None:
        super().__init__(
            "Histograms of two estimators of one gradient. They share a centre; the "
            "reparameterised one is the narrower.",
            size=(7.0, 3.4),
        )
        (axes,) = self.axes
        axes.set(xlim=self.LIMITS, ylim=(0.007, 8), yscale="log", ylabel="density of estimates")
        axes.set_xlabel("estimated gradient of the ELBO in the mean of y")
        self.outlines = [
            self.moving(axes.plot([], [], color=colour, label=label)[0])
            for colour, label in [(RIVAL, "score function"), (MODEL, "reparameterised")]
        ]
        self.number = self.readout(axes)
        self.legend()

    def show(self, by_score: Tensor, reparameterised: Tensor) -> None:
        for outline, values in zip(self.outlines, (by_score, reparameterised), strict=True):
            edges, heights = histogram_outline(values, *self.LIMITS, bins=140)
            outline.set_data(edges, heights.clamp(min=1e-4))
        ratio = by_score.var() / reparameterised.var()
        outside = (by_score != by_score.clamp(*self.LIMITS)).float().mean()
        note = f" ({outside:.0%} of the wide one is off the axis)" if outside >= 0.01 else ""
        self.number.set_text(f"Ratio of variances: {ratio:,.0f}{note}")


def two_kinds_of_points(random: Tensor, sobol: Tensor) -> Picture:
    picture = Picture(
        "Two unit squares, each ruled into 64 cells. Random points clump and leave gaps; Sobol "
        "points put four in every cell.",
        panels=2,
        size=(7.0, 3.5),
    )
    for axes, u, title in zip(picture.axes, (random, sobol), ("Random", "Sobol"), strict=True):
        axes.plot(*u.T, ".", color=MODEL)
        for rule in (axes.hlines, axes.vlines):
            rule(np.linspace(0, 1, 9), 0, 1, color=BASELINE, linewidth=0.5)
        axes.set(xlim=(0, 1), ylim=(0, 1), xlabel="$u_1$", ylabel="$u_2$", aspect=1, title=title)
    return picture


def non_centring(in_w: LogDensity, in_z: LogDensity, w: Tensor, z: Tensor) -> Picture:
    picture = Picture(
        "Left: in non-centred coordinates the target's contours are ellipses, which the draws "
        "match. Right: mapped back, the same draws fill the funnel.",
        panels=2,
    )
    for axes, log_density, draws in zip(picture.axes, (in_w, in_z), (w, z), strict=True):
        _target_panel(axes, log_density)
        _scatter(axes, draws)
    picture.axes[0].set(xlabel=r"$\tilde x$", title="Where we fit")
    picture.axes[1].set_title("Mapped back")
    picture.legend()
    return picture


def optimiser_runs(runs: Mapping[str, Sequence[Tensor]]) -> Picture:
    picture = Picture(
        "The exact KL at each step of many runs, on a log scale. With momentum many runs shoot off "
        "the top. At a tenth of the rate, or with Adam, they come near the least possible KL.",
        panels=len(runs),
        sharey=True,
    )
    for axes, (name, paths) in zip(picture.axes, runs.items(), strict=True):
        for path in paths:
            kl = funnel.kl_along(path[:, 0], path[:, 1]).nan_to_num(1e9).clamp(max=1e9)
            colour, label = (
                (BASELINE, "ends below 3 nats")
                if kl[-1] < 3
                else (TROUBLE, "ends above, or in NaN")
            )
            axes.plot(kl, color=colour, linewidth=0.7, label=label)
        axes.axhline(funnel.LEAST_KL, color=TRUTH, linestyle=":", label="the best Gaussian")
        axes.set(yscale="log", ylim=(0.5, 1e4), xlim=(0, 100), xlabel="step")
        axes.set_title(name.capitalize())
    picture.axes[0].set_ylabel("exact KL (nats)")
    picture.legend()
    return picture
