# %% [markdown]
# # 5. Copulas: dependence on its own
#
# **What is left of a joint distribution when we take away everything that its variables do
# separately?** We may know how often it pours and how often it blows, and still not whether storms
# bring both at once. That last piece is called the **copula**. In this lesson we isolate it, and then
# train a small network to estimate its density from samples alone. The method is CODINE (*copula
# density neural estimation*), by Letizia, Novello and Tonello.
#
# In this lesson you will:
#
# - split a joint density into its marginals and its copula, and put it together again;
# - see a kind of dependence that no correlation can measure;
# - derive a bound whose maximiser *is* the copula density, for three divergences;
# - train it, test it without knowing the answer, and try it on four years of weather.
#
# **Module:** Neural copulas. **You have** several variables. **You get** their dependence alone,
# mutual information and new data. **Afterwards you can** separate dependence from marginals, and
# estimate a copula density.
#
# **You need** lesson 0. **Time:** 135 minutes, and 20 more to go further.

# %%
# On Colab this cell installs the course. Anywhere else it does nothing.
import subprocess
import sys

COURSE_URL = ""
if "google.colab" in sys.modules:
    assert COURSE_URL, "Not published yet: set COURSE_URL to git+https://..., your clone's address."
    for pip_step in (
        ["pip", "install", "--no-deps", COURSE_URL],
        ["helpers.tools.colab", "05_copulas"],
    ):
        pip = subprocess.run([sys.executable, "-m", *pip_step], capture_output=True)
        assert pip.returncode == 0, pip.stderr.decode()

# %%
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.distributions import (
    Beta,
    Categorical,
    Distribution,
    MixtureSameFamily,
    MultivariateNormal,
    Normal,
)
from torch.nn.functional import softplus
from torch.quasirandom import SobolEngine
from torch.special import ndtr, ndtri

from helpers import check, confirm, hint, progress, set_up, solution
from helpers.copulas import datasets, fit_figures, sklar_figures, targets
from helpers.copulas.comparison import show_scores
from helpers.copulas.inputs import as_unit_cube, require_choice
from helpers.copulas.mixtures import mixture_copula
from helpers.kit.bars import progress_bar
from helpers.kit.controls import choice, slider
from helpers.kit.explorer import explore
from helpers.kit.output import show_table
from helpers.kit.picture import Picture
from helpers.kit.tables import as_table, read_table
from helpers.kit.training import train

set_up()
toy = targets.toy()
sklar_figures.destination(toy)

# %% [markdown]
# *Where we will end.* From the samples on the left, through the square in the middle, to the
# density on the right. This one is exact; by the end, yours will be hard to tell from it.
#
# ## Taking the marginals away
#
# The **marginal** distribution of a variable $x_j$ is what we see if we ignore all the others. Write
# $p_j$ for its density and $F_j(a) = P(x_j \le a)$ for its distribution function. Now replace each
# value by its percentile, $u_j = F_j(x_j)$. A tenth of all values lie below the tenth percentile, a
# half below the median, and so on. So $u_j$ is **uniform** between 0 and 1, whatever $p_j$ was. This is
# the **probability integral transform**.

# %%
sklar_figures.percentile_transform()

# %% [markdown]
# Each band holds a fifth of the probability. Where values crowd together, $F$ is steep and spreads them
# out; where they are sparse, it gathers them in.
#
# Each $u_j$ alone is now as dull as can be, but the $u_j$ still depend on each other. Their joint
# density $c(u)$, on the unit cube, is the **copula density**. The map from $x_j$ to $u_j$ stretches
# lengths by $F_j' = p_j$, so the rule for changing variables gives **Sklar's theorem**:
#
# $$p(x_1, \dots, x_d) = c\big(F_1(x_1), \dots, F_d(x_d)\big) \; \prod_{j=1}^d p_j(x_j) .$$
#
# The product is what the density would be if the variables were independent, and $c$ corrects it.
# Where $c = 3$, that combination of values is three times as common as independence would make it.
# Independence itself is $c = 1$ everywhere.
#
# We seldom know $F_j$, but $n$ samples estimate it by counting. The **rank** of a value is its place
# in its sorted column, from 1 to $n$, and the **pseudo-observations** are
#
# $$u_{ij} = \frac{\text{rank of } x_{ij} \text{ in column } j}{n + 1} .$$
#
# Dividing by $n + 1$ keeps them off the edge of the cube, where a copula density can be infinite.
#
# ### Exercise 5.1: pseudo-observations (8 minutes)
#
# Real measurements are rounded, so they tie. Tied values share the *average* of their ranks: the
# column (7, 3, 7, 9) has ranks (2.5, 1, 2.5, 4). Breaking ties by row would invent a dependence
# between any two columns that have them. If $a$ values in the column are smaller than $x_{ij}$, and
# $b$ are smaller or equal, the average rank is $(a + 1 + b) / 2$.
#
# We will rank 300,000 rows, so sort them instead of comparing every pair.
# `torch.searchsorted(in_order, values)` counts the sorted entries below each value, or with
# `right=True` those at or below it. It works along the last axis, so give it `x.T.contiguous()`.
# Give the result the type `dtype`, which is floating point even if `x` holds integers.


# %%
def pseudo_observations(x: Tensor) -> Tensor:
    """Return rank / (n + 1) within each column, with ties averaged: (n, d) to (n, d)."""
    dtype = x.dtype if x.is_floating_point() else torch.float32
    # BEGIN SOLUTION: about five lines; `torch.searchsorted` counts along the last axis
    columns = x.T.contiguous()
    in_order = columns.sort(dim=1).values
    smaller = torch.searchsorted(in_order, columns)
    smaller_or_equal = torch.searchsorted(in_order, columns, right=True)
    return (smaller + 1 + smaller_or_equal).T.to(dtype) / (2 * (len(x) + 1))
    # END SOLUTION


# %%
check(pseudo_observations)

# %% [markdown]
# Below are 800 points of a correlated pair. Two sliders bend the marginals, each with an increasing
# function: one gives $x_1$ a long tail, and one pulls $x_2$ apart into two humps. The third changes
# how the two are coupled.
#
# **Predict:** which sliders will change Pearson's correlation? Which will move the right panel?

# %%
white = torch.randn(800, 2, dtype=torch.float64)


def bent_pair(skew: float, split: float, coupling: float) -> Tensor:
    first, second = white[:, 0], coupling * white[:, 0] + math.sqrt(1 - coupling**2) * white[:, 1]
    return torch.stack([(skew * first).exp(), second + split * (3 * second).tanh()], dim=1)


sklar_picture = sklar_figures.SklarPicture()


@explore(
    sklar_picture,
    skew=slider("skew of x₁", 0.05, 1.5, value=0.6, step=0.05),
    split=slider("split of x₂", 0.0, 3.0, value=1.0, step=0.1),
    coupling=slider("coupling", -0.95, 0.95, value=0.8, step=0.05),
)
def explore_sklar(skew: float, split: float, coupling: float) -> None:
    x = bent_pair(skew, split, coupling)
    sklar_picture.show(x, pseudo_observations(x))


# %%
mild, wild = bent_pair(0.05, 0.0, 0.8), bent_pair(1.5, 3.0, 0.8)
pearson = [float(each.T.corrcoef()[0, 1]) for each in (mild, wild)]
confirm(
    pearson[1] < pearson[0] - 0.2 and pseudo_observations(mild).equal(pseudo_observations(wild)),
    f"bending takes the correlation from {pearson[0]:.2f} to {pearson[1]:.2f}, and moves no rank.",
)

# %% [markdown]
# <details><summary>What we saw</summary>
#
# All three sliders change Pearson's correlation, which mixes dependence up with the shapes of the
# marginals. Only the coupling moves the right panel. An increasing function keeps the values in
# order, so it cannot change a rank. The copula is the same whether we measure in metres, in feet or
# on a log scale.
#
# </details>
#
# ## The Gaussian copula
#
# Sklar's theorem can be read backwards: divide any joint density by its marginals, and out comes a
# copula. Let us do that to a normal distribution with zero means, unit variances and correlation
# matrix $R$. Its marginal distribution functions are all $\Phi$, that of the standard normal, so the
# point behind $u$ is $z_j = \Phi^{-1}(u_j)$. These are called the **normal scores** of $u$.
#
# ### Exercise 5.2: normal scores (3 minutes)
#
# PyTorch calls $\Phi$ `ndtr` and its inverse `ndtri`. Random numbers do sometimes land on 0 or 1
# exactly, where $\Phi^{-1}$ is infinite. So first move any $u$ that is nearer to an edge than `EDGE`
# back to that distance.

# %%
EDGE = 1e-6


def normal_scores(u: Tensor) -> Tensor:
    """Return Φ⁻¹(u), entry by entry, for u clamped between EDGE and 1 − EDGE."""
    # BEGIN SOLUTION: one line
    return ndtri(u.clamp(EDGE, 1 - EDGE))
    # END SOLUTION


# %%
check(normal_scores)

# %% [markdown]
# ### Exercise 5.3: the Gaussian copula's density (6 minutes)
#
# With $z$ the normal scores of $u$, the joint density over the product of its marginals is
#
# $$\begin{aligned}
# \log c_R(u) &= \log \mathcal N(z;\, 0, R) - \sum_j \log \mathcal N(z_j;\, 0, 1) \\
# &= -\tfrac12 \log \det R - \tfrac12\, z^\top (R^{-1} - I)\, z .
# \end{aligned}$$
#
# Use either line, for any number of dimensions.


# %%
def gaussian_copula_log_density(u: Tensor, correlation: Tensor) -> Tensor:
    """Return log c at each row of `u`, (n, d) to (n,), for a (d, d) correlation matrix."""
    # BEGIN SOLUTION: three lines; `MultivariateNormal` and `Normal` have `log_prob`
    z = normal_scores(u)
    joint = MultivariateNormal(torch.zeros_like(correlation[0]), correlation)
    return joint.log_prob(z) - Normal(0.0, 1.0).log_prob(z).sum(1)
    # END SOLUTION


# %%
check(gaussian_copula_log_density)

# %% [markdown]
# The first experiment in the CODINE paper is a noisy radio link. Two independent standard normal
# signals $x$ are received as $y = x + \sigma \varepsilon$, and the two noises $\varepsilon$ have unit
# variance and correlation $\rho$. Engineers give the noise level as a **signal-to-noise ratio** (SNR) in
# decibels: $\sigma^2 = 10^{-\mathrm{SNR}/10}$. Each $y_j$ has variance $1 + \sigma^2$ and their
# covariance is $\sigma^2 \rho$, so $y$ has a Gaussian copula with correlation
#
# $$r = \frac{\sigma^2 \rho}{1 + \sigma^2} .$$
#
# **Predict:** does a *cleaner* link make the two outputs more dependent, or less?


# %%
def link_correlation(rho: float, snr_db: float) -> Tensor:
    noise_variance = 10 ** (-snr_db / 10)
    r = noise_variance * rho / (1 + noise_variance)
    return torch.tensor([[1.0, r], [r, 1.0]])


square = targets.cell_centres(60)
gaussian_picture = sklar_figures.GaussianPicture()


@explore(
    gaussian_picture,
    rho=slider("noise correlation ρ", -0.95, 0.95, value=0.8, step=0.05),
    snr_db=slider("SNR (dB)", -20, 20, value=-5),
)
def explore_gaussian(rho: float, snr_db: int) -> None:
    correlation = link_correlation(rho, snr_db)
    z = MultivariateNormal(torch.zeros(2), correlation).sample((800,))
    gaussian_picture.show(ndtr(z), gaussian_copula_log_density(square, correlation), correlation)


# %% [markdown]
# <details><summary>What we saw</summary>
#
# Less. Only the noise ties the outputs together, so as the SNR rises the density flattens towards
# $c = 1$. At a low SNR it gathers along a diagonal and peaks in two corners, where it has no upper
# limit. The paper's default ($\rho = 0.5$ at 0 dB) has $r = 0.25$, a gentle slope.
#
# </details>
#
# ## What a correlation misses
#
# To fit a Gaussian copula to data, we take the correlation of the normal scores. It is so easy that
# it became the standard model for pricing bundles of mortgages, until 2008. The question that
# mattered there was: *if one variable has one of its worst days, how likely is the other to have one
# too?*
#
# $$\lambda(q) = P(u_2 \le q \mid u_1 \le q) .$$
#
# Here $q$ is a level, such as 0.01 for the worst day in a hundred, and not a density. Independence gives
# $\lambda(q) = q$. The limit as $q \to 0$ is called the **tail dependence**.
#
# ### Exercise 5.4: extremes that come together (4 minutes)
#
# Estimate $\lambda(q)$ by counting. You may assume that at least one row has $u_1 \le q$.


# %%
def lower_tail_share(u: Tensor, q: float) -> Tensor:
    """Of the rows of `u`, (n, 2), with u₁ ≤ q, return the share with u₂ ≤ q: a scalar tensor."""
    # BEGIN SOLUTION: two lines
    first_is_low = u[:, 0] <= q
    return (u[first_is_low, 1] <= q).to(u.dtype).mean()
    # END SOLUTION


# %%
check(lower_tail_share)

# %% [markdown]
# Here are three well-known families of copulas: the Gaussian, Student's t and Clayton's. We have tuned
# them so that their normal scores, which we plot, have nearly the same correlation. A fitted Gaussian
# copula could not tell them apart. (They have exactly the same **Kendall's** $\tau$, a measure of
# dependence that lesson 6 defines.)
#
# **Predict:** for the worst day in a thousand, $q = 0.001$, will their $\lambda(q)$ differ by a few per
# cent, or by a factor of several?


# %%
def fit_correlation(u: Tensor) -> Tensor:
    """Return the (d, d) correlation matrix of the Gaussian copula fitted to `u`."""
    correlation = normal_scores(u).T.corrcoef()
    # A trace of the identity keeps it invertible, even when two columns are the same.
    return correlation.lerp(torch.eye(len(correlation), dtype=u.dtype), 1e-4)


families = {name: pseudo_observations(x) for name, x in targets.tail_examples(300_000).items()}
levels = [0.3, 0.1, 0.03, 0.01, 0.003, 0.001]
shares = {name: [float(lower_tail_share(u, q)) for q in levels] for name, u in families.items()}
correlations = {name: float(fit_correlation(u)[0, 1]) for name, u in families.items()}
sklar_figures.tails(families, correlations, levels, shares)

# %%
confirm(all(abs(r - 0.6) < 0.04 for r in correlations.values()), "all correlations are near 0.6.")
rarest = {name: share[-1] for name, share in shares.items()}
confirm(
    rarest["Gaussian"] < 0.2 and rarest["Student t"] > 0.25 and rarest["Clayton"] > 0.45,
    "at q = 0.001 the share is "
    + ", ".join(f"{p:.0%} ({name})" for name, p in rarest.items())
    + ".",
)

# %% [markdown]
# <details><summary>What we saw</summary>
#
# By a factor of several. In a Gaussian copula, rare events drift apart: $\lambda(q)$ falls to 0 for
# every correlation short of 1. In the other two it levels off, so one disaster keeps bringing
# another. Choosing a family of copulas is a strong assumption about the very events for which we
# have least data. We would like to learn $c$ without choosing one.
#
# </details>
#
# <details><summary>Why one tail fades and the other does not</summary>
#
# In a Gaussian copula with correlation $r$, suppose that $z_1 = -t$. Then $z_2$ is normal, with mean $-rt$
# and variance $1 - r^2$. To be as extreme as $z_1$, it must fall a further $(1 - r)\,t$, and that gap grows
# with $t$ while its spread does not. For $r = 0.6$ the chance is $\Phi(-0.4\,t / 0.8)$: 16% at $t = 2$, 2%
# at $t = 4$, and 0 in the limit.
#
# Clayton's copula is defined by $P(u_1 \le a,\, u_2 \le b) = (a^{-\theta} + b^{-\theta} - 1)^{-1/\theta}$.
# Put $a = b = q$ and divide by $q$, to get $\lambda(q) = (2 - q^\theta)^{-1/\theta}$. Ours has
# $\theta = 1.39$, so $\lambda$ levels off at $2^{-1/\theta} = 0.61$. The limit for Student's t we take on
# trust from Demarta and McNeil, *The t copula and related copulas* (2005).
#
# </details>
#
# ## A bound whose maximiser is the density
#
# We could let a network output $c(u)$ and maximise the likelihood, but it would cheat by making $c$
# large everywhere. We need an objective that keeps it honest without doing an integral.
#
# The way in is to ask how far $c$ is from the uniform density $\pi(u) = 1$. Any convex function $f$
# with $f(1) = 0$ gives such a measure, called an **f-divergence**:
#
# $$D_f = \mathbb{E}_{\pi}\big[f(c(u))\big] .$$
#
# The choice $f(c) = c \log c$ gives the KL divergence of lesson 0. We cannot compute $D_f$, since it
# needs the $c$ that we are looking for. One fact about convex functions gets us round that.
#
# ### A primer: the convex conjugate
#
# A convex curve lies above all its tangent lines. Write the tangent of slope $T$ as
# $T c - f^*(T)$. The function $f^*$, which says how far below the origin that tangent passes, is the
# **convex conjugate** of $f$. So for every $c$ and $T$,
#
# $$f(c) \;\ge\; T c - f^*(T), \qquad \text{with equality when } T = f'(c) .$$
#
# To find $f^*$ takes two steps. Solve $f'(c) = T$ for the point of contact $c$. The line meets the curve
# there, so $f^*(T) = T c - f(c)$. Let us try $f(c) = c \log c$:
#
# 1. Its slope is $\log c + 1$, so the line of slope $T$ touches at $c = e^{T-1}$.
# 2. There $\log c = T - 1$, so $f^*(T) = T c - c\,(T - 1) = c = e^{T-1}$.
#
# For instance, the tangent of slope 1 is the line $c - 1$. It touches at $c = 1$, and at $c = 2$ it has
# reached 1, below the curve's $2 \log 2 = 1.39$.
#
# We will also need the way back, from $f^*$ to the point of contact. Write that point as $c(T)$, and
# differentiate $f^*(T) = T\, c(T) - f(c(T))$ by the product and chain rules:
#
# $$(f^*)'(T) = c(T) + \big[\,T - f'(c(T))\,\big]\; c'(T) = c(T) .$$
#
# The bracket is zero, because $T$ *is* the curve's slope at the point of contact. So **the conjugate's
# derivative tells us where the line touches**, a case of the *envelope theorem*. In our example it is
# $e^{T-1}$, just as step 1 found.
#
# ### The bound
#
# Choose a slope $T(u)$ at each point of the cube, and average the inequality over $\pi$. The first
# term becomes $\int T(u)\, c(u)\, du$, which is an expectation under $c$:
#
# $$D_f \;\ge\; J_f(T) = \mathbb{E}_{c}\big[T(u)\big] - \mathbb{E}_{\pi}\big[f^*(T(u))\big] .$$
#
# The unknown density has gone from the formula. For the first term we average over our
# pseudo-observations, and for the second over `torch.rand`. We let a network, the **critic**, choose
# $T(u)$, and we train it to push $J_f$ up. It can do no better than to touch the curve at every $u$,
# and then we **read the density back** from it:
#
# $$\hat c(u) = (f^*)'\big(T(u)\big) .$$
#
# CODINE offers three choices of $f$. Two of them allow only some slopes, so we let the network output
# any real number $s$, and use the slope of $f$ at $e^s$. Here $\mathrm{softplus}(s) = \log(1 + e^s)$.
#
# | Divergence | $f(c)$ | $f^*(T)$ | $T = f'(e^s)$ |
# |:--|:--|:--|:--|
# | KL | $c \log c$ | $e^{T-1}$ | $s + 1$ |
# | GAN | $c \log c - (c+1) \log(c+1)$ | $-\log(1 - e^T)$ | $-\mathrm{softplus}(-s)$ |
# | Hellinger | $(\sqrt c - 1)^2$ | $T / (1 - T)$ | $1 - e^{-s/2}$ |
#
# The second is named after *generative adversarial networks*, which train on it. Its $f(1)$ is
# $-2 \log 2$ and not 0. That shifts $D_f$ and $J_f$ alike, and leaves the best critic as it is.
#
# <details><summary>The other two rows, by the same two steps</summary>
#
# **GAN.** The slope is $T = \log \frac{c}{c + 1}$, so $1 - e^T = \frac1{c + 1}$. Then
# $f^* = T c - f(c) = \log(c + 1) = -\log(1 - e^T)$. At $c = e^s$ the slope is $-\log(1 + e^{-s})$.
#
# **Hellinger.** The slope is $T = 1 - 1/\sqrt c$, so $\sqrt c = \frac1{1 - T}$. Then
# $f^* = (c - \sqrt c) - (c - 2 \sqrt c + 1)$, which is $\sqrt c - 1 = \frac{T}{1 - T}$. At $c = e^s$ the
# slope is $1 - e^{-s/2}$.
#
# </details>

# %%
Function = Callable[[Tensor], Tensor]


class Divergence(NamedTuple):
    f: Function
    conjugate: Function
    slope: Function  # from the network's output s to T


DIVERGENCES = {
    "KL": Divergence(lambda c: c * c.log(), lambda t: (t - 1).exp(), lambda s: s + 1),
    "GAN": Divergence(
        lambda c: c * c.log() - (c + 1) * c.log1p(),
        lambda t: -(1 - t.exp()).log(),
        lambda s: -softplus(-s),
    ),
    "Hellinger": Divergence(
        lambda c: (c.sqrt() - 1) ** 2, lambda t: t / (1 - t), lambda s: 1 - (-s / 2).exp()
    ),
}

# %% [markdown]
# ### Exercise 5.5: read the density back (4 minutes)
#
# Return $(f^*)'(T)$ for any conjugate, by letting autograd differentiate it as in lesson 0. The
# caller's `t` does not record gradients, and must not start to.


# %%
def density_from_slope(conjugate: Function, t: Tensor) -> Tensor:
    """Return the derivative of `conjugate`, which works entry by entry, at `t`: (n,) to (n,)."""
    # BEGIN SOLUTION: three lines
    t = t.detach().requires_grad_()
    (density,) = torch.autograd.grad(conjugate(t).sum(), t)
    return density
    # END SOLUTION


# %%
check(density_from_slope)

# %% [markdown]
# Now play the critic, at one point $u$ of the cube. The true density there is $c$. Your output $s$
# sets the slope of a line, and you lose the gap between the curve and the line at $c$.
#
# **Predict:** for $c = 2$, which $s$ closes the gap? Does it depend on the divergence?

# %%
tangent_picture = sklar_figures.TangentPicture()


@explore(
    tangent_picture,
    name=choice("divergence", list(DIVERGENCES)),
    s=slider("critic's output s", -1.5, 1.3, value=-0.5, step=0.02),
    c=slider("true density c", 0.25, 3.5, value=2.0, step=0.05),
)
def explore_tangent(name: str, s: float, c: float) -> None:
    f, conjugate, slope = DIVERGENCES[name]
    t = slope(torch.tensor([s]))
    tangent_picture.show(f, t, conjugate(t), density_from_slope(conjugate, t), c)


# %%
outputs = torch.linspace(-3, 3, 13)
read_back = [density_from_slope(d.conjugate, d.slope(outputs)) for d in DIVERGENCES.values()]
confirm(
    all(torch.allclose(density, outputs.exp(), rtol=1e-3) for density in read_back),
    "for all three divergences, the density read back is exp(s).",
)

# %% [markdown]
# <details><summary>What we saw</summary>
#
# The gap closes at $s = \log 2 = 0.69$ for all three. They agree on the right answer, and differ only
# in what they charge for each kind of error: the valley on the right is steepest for the KL and
# flattest for the GAN. A gap can never be negative, so no critic can push the bound above $D_f$.
#
# </details>
#
# From here on, then, the critic's output $s(u)$ is our estimate of $\log c(u)$. We minimise
# $-J_f = \mathbb{E}_c[-T] + \mathbb{E}_\pi[f^*(T)]$. For the KL, $T = s + 1$ makes the first term
# $\mathbb{E}_c[-s] - 1$, and $f^*(T) = e^{T-1} = e^s$. For the other two, the box under the table
# of conjugates found $f^* = \log(c + 1)$ and $\sqrt c - 1$, which at $c = e^s$ are
# $\mathrm{softplus}(s)$ and $e^{s/2} - 1$. Constants do not move a minimum, so we drop them, and have
# three losses:
#
# | Loss | On the data | On uniform points |
# |:--|:--|:--|
# | KL | $\mathbb{E}_c[-s]$ | $+\; \mathbb{E}_\pi[e^s]$ |
# | GAN | $\mathbb{E}_c[\mathrm{softplus}(-s)]$ | $+\; \mathbb{E}_\pi[\mathrm{softplus}(s)]$ |
# | Hellinger | $\mathbb{E}_c[e^{-s/2}]$ | $+\; \mathbb{E}_\pi[e^{s/2}]$ |
#
# Each pulls $s$ up where there is data and pushes it down everywhere. The KL loss is maximum
# likelihood with a fine for the total mass. The GAN loss is the cross-entropy of a classifier that
# tells data from uniform points, with $s$ as its log-odds for "data". Learning a density by
# telling data from noise is known as **noise-contrastive estimation**.
#
# ### Exercise 5.6: the three losses (7 minutes)
#
# Use this last table, with `divergence` one of `"KL"`, `"GAN"` and `"Hellinger"`. The two batches may
# differ in size. The GAN loss must stay finite for $s = \pm 200$, which `softplus` sees to.


# %%
def codine_loss(s_data: Tensor, s_uniform: Tensor, divergence: str) -> Tensor:
    """Return the scalar loss, from the critic's outputs on data, (n,), and uniform points, (m,)."""
    # BEGIN SOLUTION: one line for each divergence
    if divergence == "KL":
        return -s_data.mean() + s_uniform.exp().mean()
    if divergence == "GAN":
        return softplus(-s_data).mean() + softplus(s_uniform).mean()
    return (-s_data / 2).exp().mean() + (s_uniform / 2).exp().mean()
    # END SOLUTION


# %%
check(codine_loss)

# %% [markdown]
# **A good place to stop.** We know what a copula is, and have a loss whose minimiser is its density.
# What remains is to train on it.
#
# ## Training the critic
#
# The critic is a small network, with two choices that suit copulas. It reads **normal scores** in
# place of $u$, which opens out the corners where $c$ changes fastest. And its layers are **gated**:
# `nn.GLU` multiplies one half of a layer's outputs by the sigmoid of the other half. Dependence is
# about products of variables, as $z^\top R^{-1} z$ was, and such a layer can form them directly.
#
# The last layer gives the log-heights of one or more `pieces`, and `logsumexp` adds the heights up.
# One piece is enough for most of what follows.


# %%
class CopulaCritic(nn.Module):
    """Maps points of the unit cube, (n, d), to their estimated log-density s, (n,)."""

    def __init__(self, d: int, width: int = 32, depth: int = 3, pieces: int = 1) -> None:
        super().__init__()
        self.gain = 4 / math.sqrt(d)  # inputs of length about 4 let it learn sharp ridges early
        self.layers = nn.Sequential()
        for inputs in [d] + [width] * (depth - 1):
            self.layers.extend([nn.Linear(inputs, 2 * width), nn.GLU()])
        self.layers.append(nn.Linear(width, pieces))

    def forward(self, u: Tensor) -> Tensor:
        return self.layers(self.gain * normal_scores(u).float()).logsumexp(1)


# %% [markdown]
# Each step draws a batch of pseudo-observations and as many fresh uniform points. The learning rate
# rises and then falls to zero, so that the last steps average out the noise of the batches. Weight
# decay keeps the estimate smooth, as a wider kernel would in a kernel density estimate.


# %%
def fit_copula(
    u: Tensor,
    divergence: str = "GAN",
    steps: int = 600,
    decay: float = 0.1,
    draw_reference: Function = torch.rand_like,
    watch: Callable[[Function, Sequence[float]], Picture] | None = None,
    critic: CopulaCritic | None = None,
) -> CopulaCritic:
    """Train a critic on pseudo-observations `u`, (n, d), against `draw_reference(batch)`."""
    u = as_unit_cube(u)
    require_choice(divergence, DIVERGENCES)
    critic = critic or CopulaCritic(u.shape[1])

    def loss() -> Tensor:
        batch = u[torch.randint(len(u), (1024,))]
        s_data, s_reference = critic(torch.cat([batch, draw_reference(batch)])).chunk(2)
        return codine_loss(s_data, s_reference, divergence)

    adam = torch.optim.AdamW(critic.parameters(), betas=(0.9, 0.99), weight_decay=decay, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(adam, max_lr=0.03, total_steps=steps)
    show = (lambda losses: watch(critic, losses)) if watch else None
    train(loss, adam, steps, schedule=schedule, clip=1.0, watch=show, advice="Try the GAN loss.")
    return critic.requires_grad_(False)


# %% [markdown]
# Our first data is the paper's **toy**, from the opening picture: the curve $(\sin t,\; t \cos t)$ for
# a standard normal $t$, plus noise of width 0.1. Its copula is a thin ribbon with branches and sharp
# ends, so it calls for a finer recipe. Besides training for longer, we make three changes.
#
# 1. **A richer critic.** It gets a fourth layer and eight pieces, so that branches need not share one.
# 2. **Even reference points.** Random points clump, which adds noise to every step. A *Sobol sequence*
#    is built to cover the square evenly.
# 3. **Blurred ranks.** A rank only estimates a percentile. The true percentile of the $r$-th of $n$
#    values is the $r$-th smallest of $n$ uniform numbers. That has the law
#    $\mathrm{Beta}(r,\, n + 1 - r)$, which we take on trust from Segers and others (see the reading). Its
#    mean is our $u$, and its standard deviation about $\sqrt{u (1 - u) / n}$: for $n = 10{,}000$, that is
#    0.005 at the median. We train on draws from it, known as the *empirical beta copula*, so that the
#    critic makes no edge sharper than the ranks can place it.


# %%
FINE_STEPS = 2000


def blurred_ranks(u: Tensor, copies: int) -> Tensor:
    """Return plausible true percentiles for the pseudo-observations `u`: (n, d) to (copies · n, d)."""
    ranks = u * (len(u) + 1)
    return Beta(ranks, len(u) + 1 - ranks).sample((copies,)).flatten(0, 1)


def fit_finely(
    u: Tensor,
    divergence: str = "GAN",
    steps: int = FINE_STEPS,
    watch: Callable[[Function, Sequence[float]], Picture] | None = None,
) -> CopulaCritic:
    """Train a critic for a copula with fine detail, on thousands of pseudo-observations `u`."""
    u = as_unit_cube(u)
    even = SobolEngine(u.shape[1], scramble=True)
    return fit_copula(
        blurred_ranks(u, copies=30),
        divergence,
        steps,
        draw_reference=lambda batch: even.draw(len(batch)),
        watch=watch,
        critic=CopulaCritic(u.shape[1], depth=4, pieces=8),
    )


# %% [markdown]
# The critic sees 10,000 ranks and nothing else. Allow several seconds.

# %%
toy_x = toy.sample(10_000)
toy_u = pseudo_observations(toy_x)
watch = fit_figures.TrainingPicture(toy_u, FINE_STEPS).show
toy_critic = fit_finely(toy_u, watch=watch)

# %% [markdown]
# A classifier that guesses scores $2 \log 2 = 1.39$. Ours starts above that, since its eight pieces add
# up to a density of about 8. It levels off far above zero, as it should: uniform points land on the
# ribbon too.
#
# ## A test that needs no answer key
#
# With real data there is no exact copula to compare with. But every density integrates to 1, and
# nothing in the network's design forces that. It happens only if training has found the balance
# between the two terms of the loss. The cube has volume 1, so the integral is an average over uniform
# points, and the **self-consistency test** is
#
# $$\int \hat c(u)\, du = \mathbb{E}_\pi\big[e^{s(u)}\big] \overset{?}{=} 1 .$$
#
# ### Exercise 5.7: the mass of an estimate (4 minutes)


# %%
def copula_mass(log_copula: Function, d: int, n: int = 200_000) -> Tensor:
    """Estimate the mass from n uniform points: a scalar. `log_copula` maps (n, d) to (n,)."""
    # BEGIN SOLUTION: one line
    return log_copula(torch.rand(n, d)).exp().mean()
    # END SOLUTION


# %%
check(copula_mass)

# %% [markdown]
# Now we train with each of the three losses, for a third as long. For the toy we do know the exact
# copula, so we can also report the KL divergence from it to each estimate, scaled to a mass of 1. As a
# control, we add a "model" that ignores the data and answers $c = 1$.
#
# **Predict:** will one divergence win clearly? Will the control pass the self-consistency test?

# %%
toy_critics = {
    name: fit_finely(toy_u, name, FINE_STEPS // 3) for name in progress_bar(DIVERGENCES, "Fits")
}

toy_score = targets.ExactScore(toy)
candidates: dict[str, Function] = {**toy_critics, "control: c = 1": lambda u: 0 * u[:, 0]}
results = {name: (float(copula_mass(s, 2)), toy_score.kl(s)) for name, s in candidates.items()}
show_table(["Loss", "Mass", "KL from the truth (nats)"], [(k, *v) for k, v in results.items()])
fit_figures.estimates(toy_critics)

# %%
confirm(all(abs(mass - 1) < 0.04 for mass, _ in results.values()), "every mass is within 4% of 1.")
confirm(all(results[name][1] < 0.08 for name in toy_critics), "each loss gets within 0.08 nats.")
confirm(abs(results["control: c = 1"][1] - 0.81) < 0.02, "the control is 0.81 nats from the truth.")

# %% [markdown]
# <details><summary>What we saw</summary>
#
# All three remove over 90% of the control's error, usually 97% or more. Hellinger's loss tends to
# trail, and which of the others is best changes with the seed. We will keep the GAN loss. Its slope
# in $s$ is at most 1, whereas one uniform point with a large $s$ can swamp the other two through
# their exponentials. That matters once $c$ runs into the thousands.
#
# The control passes the test perfectly while being 0.81 nats wrong. A mass far from 1 proves that
# something is broken; a mass of 1 proves very little.
#
# </details>
#
# ## Three settings
#
# The paper has two more: the **Gaussian** radio link at its default, and a **mixture** of three
# Gaussians of different widths. The default recipe will do for the first. The second has sharp
# borders, so it gets a short run of the finer one.
#
# A network has to earn its place, so we give the same ranks to a simple rival. It fits a **Gaussian
# mixture** to their normal scores, and chooses the number of bumps, up to 32, on a quarter of the rows
# that it holds out.
#
# **Predict:** where in the square will the errors be largest? In which settings will the rival win?

# %%
link, mixture = targets.gaussian(), targets.mixture()
ranks = {each: pseudo_observations(each.sample(10_000)) for each in (link, mixture)}
fits = {
    link: fit_copula(ranks[link]),
    toy: toy_critic,
    mixture: fit_finely(ranks[mixture], steps=FINE_STEPS // 3),
}
errors, rival_errors = {}, {}
for setting, u in (ranks | {toy: toy_u}).items():
    score = toy_score if setting is toy else targets.ExactScore(setting)
    errors[setting] = score.kl(fits[setting])
    rival_errors[setting] = score.kl(mixture_copula(u, normal_scores))
contest = [(each.name, errors[each], rival_errors[each]) for each in (link, toy, mixture)]
show_table(["KL from the truth (nats)", "CODINE", "Gaussian mixture"], contest, digits=4)
fit_figures.beside_the_truth([link, toy, mixture], fits, errors)

# %%
confirm(errors[link] < 0.004, f"the Gaussian is within {errors[link]:.4f} nats of the truth.")
confirm(errors[mixture] < 0.03, f"the mixture is within {errors[mixture]:.3f} nats.")
ratios = [errors[each] / rival_errors[each] for each in (toy, mixture)]
confirm(
    all(0.1 < ratio < 1.2 for ratio in ratios),
    f"CODINE has {ratios[0]:.0%} of the rival's error on the toy, and {ratios[1]:.0%} on the mixture.",
)
confirm(rival_errors[link] < 0.001, "on the Gaussian, the rival is all but exact.")

# %% [markdown]
# <details><summary>What we saw</summary>
#
# The errors are largest where the density is high and changes quickly: along narrow ridges, at the
# borders between the mixture's blocks, and against the edges of the square. The network rounds off what
# is too sharp for it. Some of the error is not its fault, since a rank from 10,000 samples can miss the
# true percentile by about 0.01, which shifts a whole ridge sideways.
#
# The rival needs only one bump for the Gaussian, where a network has nothing to add. CODINE
# usually wins the other two, by about a hundredth of a nat or less, with a recipe that we tuned on the
# toy. That the rival does not win on the mixture may surprise you, but taking normal scores bends those
# three bumps out of shape.
#
# </details>
#
# ## Putting the marginals back
#
# A copula and $d$ one-dimensional densities make a joint density. In logs, Sklar's theorem is
#
# $$\log p(x) = \log c\big(F_1(x_1), \dots, F_d(x_d)\big) + \sum_j \log p_j(x_j) .$$
#
# ### Exercise 5.8: rebuild the joint density (4 minutes)
#
# `marginals` holds all $d$ distributions at once. `marginals.cdf(x)` gives every $F_j(x_j)$ and
# `marginals.log_prob(x)` every $\log p_j(x_j)$, both with the shape of `x`.


# %%
def sklar_log_density(x: Tensor, log_copula: Function, marginals: Distribution) -> Tensor:
    """Return log p at each row of `x`: (n, d) to (n,). `log_copula` maps (n, d) to (n,)."""
    # BEGIN SOLUTION: one line
    return log_copula(marginals.cdf(x)) + marginals.log_prob(x).sum(1)
    # END SOLUTION


# %%
check(sklar_log_density)

# %% [markdown]
# One dimension at a time is the easy part. We cut each column into bins that hold equal shares of the
# data, and replace each bin by a normal bump of about its width. Any other estimate could be swapped
# in without retraining the copula.


# %%
def fit_marginals(x: Tensor) -> Distribution:
    """Return a smooth estimate of the distribution of each column of `x`, (n, d)."""
    x = as_table(x, dtype=x.dtype if x.is_floating_point() else torch.float32)
    bins = math.ceil(math.sqrt(len(x)))
    quantiles = x.quantile(torch.linspace(0, 1, 2 * bins + 1, dtype=x.dtype), dim=0).T
    centres, edges = quantiles[:, 1::2], quantiles[:, ::2]
    widths = (0.6 * edges.diff()).maximum(0.01 * x.std(0)[:, None])  # ties make bins of no width
    return MixtureSameFamily(Categorical(torch.ones_like(centres)), Normal(centres, widths))


toy_marginals = fit_marginals(toy_x)
densities: dict[str, Function] = {
    "marginals alone": lambda x: toy_marginals.log_prob(x).sum(1),
    "marginals × your copula": lambda x: sklar_log_density(x, toy_critic, toy_marginals),
    "exact": toy.log_prob,
}
fit_figures.joint_densities(densities)

# %%
fresh = toy.sample(10_000)
alone, rebuilt, exact = (float(density(fresh).mean()) for density in densities.values())
confirm(
    exact - rebuilt < 0.07 and exact - alone > 0.7,
    f"on fresh points the marginals alone are {exact - alone:.2f} nats short of the truth, "
    f"and with the copula {exact - rebuilt:.2f}.",
)

# %% [markdown]
# The marginals alone put mass wherever a common $x_1$ meets a common $x_2$. The copula carves the curve
# out of that. The faint stripes are noise in the bins of our marginals: they are in the left panel too.
#
# ## Real data: Seattle's weather
#
# We fit on the days of 2012 to 2014, only 1,096 of them, and test on 2015. With so few rows a long
# training would learn the individual days, so we stop early. The score is the **held-out
# log-likelihood**, the mean of $\log \hat c$ over days that the model never saw. Independence scores 0.
# We divide by the mass first, or an estimate could win just by being too large. The days of 2015 are
# ranked among themselves, so a warm year costs nothing: only the dependence is on trial.


# %%
def held_out_scores(u: Tensor, held_out: Tensor) -> tuple[dict[str, Function], dict[str, float]]:
    """Fit CODINE and its two rivals to `u`; return their log-densities and their scores."""
    correlation = fit_correlation(u)
    critic = fit_copula(u, steps=min(max(len(u) // 6, 50), 2000))
    log_mass = copula_mass(critic, u.shape[1]).log()
    models: dict[str, Function] = {
        "Gaussian copula": lambda v: gaussian_copula_log_density(v, correlation),
        "Gaussian mixture": mixture_copula(u, normal_scores),
        "CODINE": lambda v: critic(v) - log_mass,
    }
    return models, {name: float(model(held_out).mean()) for name, model in models.items()}


# %% [markdown]
# We try two pairs: the day of the year with the day's highest temperature, and the day's lowest
# temperature with its highest. The thermometer was read to about half a degree, so ties abound.
#
# **Predict:** for which pair will the network beat the Gaussian copula by more? Will it beat the
# mixture?

# %%
weather = {}
for pair in [("day", "high"), ("low", "high")]:
    past, last_year = map(pseudo_observations, datasets.seattle_weather(*pair))
    weather[pair] = (last_year, *held_out_scores(past, last_year))
fit_figures.weather(weather)

# %%
seasons, nights = (scores["CODINE"] - scores["Gaussian copula"] for *_, scores in weather.values())
confirm(seasons > 0.4, f"on the seasons, CODINE gains {seasons:.2f} nats a day.")
confirm(abs(nights) < 0.15, f"on low against high, they differ by only {abs(nights):.2f} nats.")
leads = [scores["CODINE"] - scores["Gaussian mixture"] for *_, scores in weather.values()]
confirm(max(map(abs, leads)) < 0.2, "on both pairs, CODINE and the mixture are close.")

# %% [markdown]
# <details><summary>What we saw</summary>
#
# Temperature rises and then falls through the year. A Gaussian copula can only tilt one way or the
# other, so it scores no better than independence, while the network finds the arch. Low against
# high is a single diagonal band, and there one correlation does about as well as four thousand
# weights. On neither pair has the network a clear lead over the mixture. Always fit the two rivals: they
# cost next to nothing, and with few rows they can win.
#
# </details>
#
# ## Going further: where it fails, in the far tail
#
# We began with tail dependence, so let us ask whether the critic has learnt it. We train on 10,000
# points from the Clayton copula, and integrate $\hat c$ over the corner $[0, q]^2$. That is the chance
# that both variables are low, and dividing by $q$ gives $\lambda(q)$.
#
# **Predict:** down to which $q$ will the estimate hold?

# %%
clayton_critic = fit_copula(pseudo_observations(families["Clayton"][:10_000]))
corners = [0.1, 0.01, 0.001, 0.0001]
learnt = [q * float(clayton_critic(q * square).exp().mean()) for q in corners]
rows = [(f"{q:g}", f"{10_000 * q:g}", targets.clayton_tail_share(q)) for q in corners]
header = ["q", "Training points with u₁ ≤ q", "Exact λ(q)", "From the critic"]
show_table(header, [(*row, share) for row, share in zip(rows, learnt, strict=True)], digits=2)
confirm(abs(learnt[0] - rows[0][2]) < 0.22, "at q = 0.1 the critic is roughly right.")
confirm(learnt[-1] < 0.8 * learnt[1], "below q = 0.01 its λ falls away, while the exact one holds.")

# %% [markdown]
# <details><summary>What we saw</summary>
#
# It is roughly right at $q = 0.1$. Further in it is a guess, which changes widely if you run the cell
# again, and by $q = 0.0001$ it has usually lost most of the risk. The critic learns by contrast, and a
# uniform point lands in the corner only once in $1/q^2$ draws. At $q = 0.001$ that is less than once in
# our whole training, so nothing there tells the critic how high to go.
#
# A flexible model frees us from assumptions only where there is evidence. For events rarer than the
# data, someone has to assume something, and a family chosen with care is the honest way to do it.
#
# </details>
#
# ## Going further: what more training cannot buy
#
# Our ranks miss the true percentiles a little, so even the exact copula is wrong if we draw it where they
# put it. Against that, only more rows will help, or more knowledge. Here is some. Changing the sign of $t$
# changes the signs of both $\sin t$ and $t \cos t$, so the toy looks the same upside down:
# $c(u) = c(1 - u)$. This is called **radial symmetry**, and it lets every row count twice.
#
# **Predict:** by what factor will the KL fall?

# %%
mirrored_kl = toy_score.kl(fit_finely(torch.cat([toy_u, 1 - toy_u])))
kls = {
    "the exact copula, where our ranks put it": toy_score.kl(toy.as_ranked(toy_x)),
    "the critic": errors[toy],
    "the critic, with mirrored rows": mirrored_kl,
}
show_table(["", "KL from the truth (nats)"], kls.items(), digits=4)
confirm(mirrored_kl < errors[toy], f"mirroring divides the KL by {errors[toy] / mirrored_kl:.1f}.")

# %% [markdown]
# <details><summary>What we saw</summary>
#
# By about one and a half, and by more if the sample is a lopsided one. Chance errors in one half of
# the ribbon are averaged with those in the other, and the network's own rounding stays. But the
# symmetry has to come from what we know, since a sample can never prove it. Clayton's copula has
# none: mirroring it would halve the risk in its lower tail, and invent one in the upper.
#
# </details>
#
# ## Going further: a fourth divergence
#
# ### Exercise 5.9: derive a bound of your own (12 minutes)
#
# Pearson's $\chi^2$ divergence has $f(c) = (c - 1)^2$. This time there is no formula to copy. On paper,
# find the slope $T$ at $c = e^s$, then $f^*(T)$, and put both into $J_f$. Return the estimate of $J_f$
# itself: the bound and not the loss, with every constant kept. The two batches may differ in size.


# %%
def chi_squared_bound(s_data: Tensor, s_uniform: Tensor) -> Tensor:
    """Return J, a scalar, from the critic's outputs on data, (n,), and uniform points, (m,)."""
    # BEGIN SOLUTION: one line; a critic that answers s = 0 everywhere must score 0
    return 2 * s_data.exp().mean() - (2 * s_uniform).exp().mean() - 1
    # END SOLUTION


# %%
check(chi_squared_bound)

# %% [markdown]
# We try it on the radio link, whose copula is Gaussian with $r = 0.25$. As critics we use Gaussian copulas
# with other correlations. The bound should be highest for the right one.

# %%
link_u, uniform = link.cdf(link.sample(100_000)), torch.rand(100_000, 2)
bounds = {}
for guess in (-0.25, 0.0, 0.1, 0.25, 0.45):
    matrix = torch.tensor([[1.0, guess], [guess, 1.0]])
    on_both = (gaussian_copula_log_density(points, matrix) for points in (link_u, uniform))
    bounds[guess] = float(chi_squared_bound(*on_both))
show_table(["The critic's r", "Bound"], bounds.items())
confirm(max(bounds, key=bounds.__getitem__) == 0.25, "the bound is highest at the true r.")

# %% [markdown]
# ## Recap
#
# - A joint density is its marginals times its copula density. Ranks remove the marginals.
# - The Gaussian copula has one number for each pair. It cannot bend, and has no tail dependence.
# - Tangent lines turn an f-divergence into a bound $J_f$ that needs only samples. The critic that
#   maximises it gives the density, as $(f^*)'(T) = e^s$.
# - A mass of 1 is necessary, but it is the held-out likelihood that compares models.
# - Fit the simple rivals too: a Gaussian copula, and a Gaussian mixture.

# %% [markdown]
# ### Question 5.1
#
# A colleague converts one column from dollars to log-dollars, and another from a profit to a loss by
# changing its sign. What happens to the pseudo-observations, and to the copula density?

# %% [markdown]
# **Your answer:**

# %% [markdown]
# <details><summary>Model answer</summary>
#
# The logarithm is increasing, so it changes nothing. The change of sign reverses the order, so that
# column's $u$ becomes $1 - u$ and the density is mirrored along that axis. The dependence is as strong
# as before, but a correlation changes its sign, and a lower tail becomes an upper one.
#
# </details>
#
# <details><summary>Rubric</summary>
#
# - **Full marks:** says that the logarithm changes nothing because it keeps the order, and that the
#   change of sign turns $u$ into $1 - u$ and mirrors the density along that axis.
# - **Half:** gets one of the two changes right, with its reason.
# - **None:** says that the copula survives both unchanged, or neither.
#
# </details>

# %% [markdown]
# ### Question 5.2
#
# Take any critic $s$ and add a constant $k$ to it. Which $k$ minimises the KL loss, and what is the
# mass then? What does that say about the self-consistency test for this loss?

# %% [markdown]
# **Your answer:**

# %% [markdown]
# <details><summary>Model answer</summary>
#
# With $M = \mathbb{E}_\pi[e^s]$, the loss is $-\mathbb{E}_c[s] - k + e^k M$. Its derivative in $k$
# vanishes when $e^k M = 1$, so the new mass is exactly 1, however bad the shape of $s$. The bias of
# the last layer is such a constant. For the KL loss, the test therefore shows only that this one
# parameter has converged.
#
# </details>
#
# <details><summary>Rubric</summary>
#
# - **Full marks:** finds $k = -\log M$, where $M$ is the mass before, and a new mass of exactly 1,
#   and concludes that the test says nothing about the shape of $s$ for this loss.
# - **Half:** finds $k$ and the mass but draws no conclusion, or concludes without the working.
# - **None:** takes a mass of 1 as evidence of a good fit.
#
# </details>
#
# ## Your own data
#
# Put the path of a CSV file, a data frame or an array in place of ours, with one row for each
# observation and at least 100 rows. Two to five columns work well, and `columns=["a", "b"]` tells
# `read_table` which; the next lesson shows what happens with more. If a column takes only a few
# values, the network could score well just by learning where the ties sit, which is no sign of
# dependence. So here we break ties at random, in each column separately. Each score comes with
# its standard error, and a gap of less than two of those may be chance.

# %%
my_data = datasets.seattle_table("day", "high", "wind")

my_table = read_table(my_data, min_rows=100, min_columns=2)
print(my_table)
my_u = pseudo_observations(my_table.values)
my_u = pseudo_observations(my_u + torch.rand_like(my_u) / (2 * len(my_u)))  # reorders only ties
my_training, my_held_out = my_u[torch.randperm(len(my_u))].tensor_split([len(my_u) * 4 // 5])
my_models, my_scores = held_out_scores(my_training, my_held_out)
show_scores(my_models, my_held_out)

# %% [markdown]
# ## Challenge
#
# A true copula density has uniform marginals: every row and every column of the square averages to 1.
# Our critic was never told so. Measure how far the toy's estimate is from that on a grid, then repair
# it by rescaling the rows and the columns in turn (Sinkhorn's algorithm). Does the KL fall? Can you
# get the same effect from a term in the loss?
#
# <details><summary>Rubric</summary>
#
# - **Full marks:** measures the error of the marginals on a grid before and after Sinkhorn's
#   rescaling, gives the KL for both, and reports what a term in the loss does to the same two
#   numbers.
# - **Half:** the rescaling works and is measured, but the KL or the term in the loss is missing.
# - **None:** no run, or only the total mass is rescaled.
#
# </details>

# %% [markdown]
# **Your answer:**

# %% [markdown]
# ## Reading
#
# - Letizia, Novello and Tonello, [Copula density neural estimation](https://arxiv.org/abs/2211.15353)
#   (2022): the method and the three settings. The critic and its training here are our own.
# - Nguyen, Wainwright and Jordan, [Estimating divergence functionals and the likelihood ratio by convex
#   risk minimization](https://arxiv.org/abs/0809.0853) (2010): the bound.
# - Nowozin, Cseke and Tomioka, [f-GAN](https://arxiv.org/abs/1606.00709) (2016): many more conjugates.
# - Nelsen, *An Introduction to Copulas* (second edition, 2006), chapters 2 and 5.
# - Segers, Sibuya and Tsukahara, [The empirical beta copula](https://arxiv.org/abs/1607.04430) (2017):
#   blurred ranks.
# - Gutmann and Hyvärinen, *Noise-contrastive estimation* (2010): densities from a classifier.
# - For more than a few columns, the field's usual tool is a **vine copula**, which builds the whole
#   from copulas of pairs: Czado, *Analyzing Dependent Data with Vine Copulas* (2019). The library
#   `pyvinecopulib` fits them, and `statsmodels` has the classic families.
#
# ## Where you stand

# %%
progress()
