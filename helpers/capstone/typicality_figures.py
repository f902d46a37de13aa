"""Figures on the difference between probable and typical."""

import math
from collections.abc import Mapping

import numpy as np
from torch import Tensor

from helpers.advi.drawing import histogram
from helpers.kit.picture import Picture
from helpers.kit.style import INK, TROUBLE, TRUTH
from helpers.odin import fashion
from helpers.odin.mosaic import mosaic


def shells(drops: Mapping[int, Tensor]) -> Picture:
    """Plot, for each dimension, how far the log-densities of draws lie below the peak."""
    means = ", ".join(f"{each.mean():.0f} nats for d = {d}" for d, each in drops.items())
    picture = Picture(
        f"Histograms of how far draws lie below the peak of their density. The means are {means}.",
        size=(8.6, 2.8),
    )
    (axes,) = picture.axes
    top = math.ceil(max(each.max().item() for each in drops.values()))
    for d, each in drops.items():
        edges, shares = histogram(each, 0, top, bins=top)
        axes.plot(edges, shares, linewidth=1.4)
        axes.text(each.mean().item() + 1, shares.max().item() + 0.015, f"d = {d}")
    axes.set(xlabel="log-density below the peak (nats)", ylabel="share of draws", ylim=(0, 0.72))
    return picture


class Fading(Picture):
    """Log-densities of real and faded clothes under a Gaussian, and some of the faded ones."""

    DEEPEST = -2.0

    def __init__(self, examples: Tensor, mean_pixels: Tensor) -> None:
        super().__init__(
            "Left: histograms of the log-densities of real clothes and of clothes with their contrast "
            "changed, with the model's peak marked. Right: twelve of the changed images.",
            panels=2,
            width_ratios=[3, 2],
        )
        self.examples, self.average = examples, mean_pixels.view_as(examples[0])
        left, right = self.axes
        left.set(xlim=(self.DEEPEST, 0.05), ylim=(0, 0.5), ylabel="share of images")
        left.set_xlabel("(log q − its peak) / d; lower values pile up at −2")
        left.axvline(0, color=INK, linestyle=":", label="the peak")
        self.outlines = [
            self.moving(left.plot([], [], color=TRUTH, linewidth=2.2, label="real clothes")[0]),
            self.moving(left.plot([], [], color=TROUBLE, linewidth=1.2, label="changed")[0]),
        ]
        self.areas = self.readout(left)
        self.images = self.moving(
            right.imshow(np.zeros((1, 1, 3)), extent=(0, 4, 0, 3), interpolation="nearest")
        )
        right.set_axis_off()
        self.legend()

    def show(
        self,
        contrast: float,
        d: int,
        real: Tensor,
        faded: Tensor,
        by_likelihood: float,
        by_typicality: float,
    ) -> None:
        for outline, log_q in zip(self.outlines, (real, faded), strict=True):
            below_peak = (log_q / d + 0.5 * math.log(2 * math.pi)).clamp(self.DEEPEST, 0)
            outline.set_data(*histogram(below_peak, self.DEEPEST, 0, bins=50))
        self.areas.set_text(
            f"AUROC: likelihood {by_likelihood:.2f}, typicality {by_typicality:.2f}"
        )
        self.images.set_data(
            mosaic([fashion.view(self.average.lerp(self.examples, contrast))], 4, 3)
        )
