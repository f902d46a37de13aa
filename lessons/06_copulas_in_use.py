# %% [markdown]
# # 6. Copulas in use: measure, inform, generate
#
# **We have a network that knows how variables depend on each other. What is it good for?** We will
# ask it three things: whether there is any dependence at all, how much one set of variables tells us
# about another, and what new data might look like.
#
# In this lesson you will:
#
# - measure dependence where the correlation is exactly zero;
# - estimate mutual information, and find out when that takes a network and when it does not;
# - turn a density into samples with thousands of Gibbs chains at once;
# - generate digits and clothes, and watch the method lose to a simple rival in high dimension.
#
# **Module:** Neural copulas. **Afterwards you can** estimate mutual information, and generate data
# by Gibbs sampling.
#
# **You need** lesson 5. We load our answers to its exercises, so yours need not be at hand. **Time:**
# 125 minutes, and 35 more to go further.

# %%
# On Colab this cell installs the course. Anywhere else it does nothing.
import subprocess
import sys

COURSE_URL = ""
if "google.colab" in sys.modules:
    assert COURSE_URL, "Not published yet: set COURSE_URL to git+https://..., your clone's address."
    for pip_step in (
        ["pip", "install", "--no-deps", COURSE_URL],
        ["helpers.tools.colab", "06_copulas_in_use"],
    ):
        pip = subprocess.run([sys.executable, "-m", *pip_step], capture_output=True)
        assert pip.returncode == 0, pip.stderr.decode()

# %%
import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.distributions import Categorical, MultivariateNormal
from torch.special import ndtr

from helpers import check, confirm, hint, progress, reference, set_up, solution
from helpers.copulas import datasets, image_figures, targets, use_figures
from helpers.copulas.comparison import sizes_won, smallest_lead, spotted
from helpers.copulas.estimates import Estimate, most_informative
from helpers.copulas.inputs import as_two_sides, split_columns
from helpers.copulas.mixtures import mixture_sample
from helpers.copulas.neighbours import neighbour_information
from helpers.copulas.ranks import lost_to_ranks, made_normal, untied
from helpers.kit.bars import progress_bar
from helpers.kit.controls import choice, slider, step_slider
from helpers.kit.explorer import explore
from helpers.kit.output import show_table
from helpers.kit.tables import read_table

pseudo_observations = reference("pseudo_observations")
normal_scores = reference("normal_scores")
gaussian_copula_log_density = reference("gaussian_copula_log_density")
fit_correlation = reference("fit_correlation", "05_copulas")
fit_copula = reference("fit_copula", "05_copulas")

Function = Callable[[Tensor], Tensor]

set_up()
image_figures.destination()

# %% [markdown]
# *Where we will end.* None of these pictures is in a data set. Each was decoded from five numbers
# drawn from a fitted copula.
#
# ## Dependence without correlation
#
# Pearson's correlation looks for a straight line. A better question is how far the copula is from
# independence. Let $C(a, b) = P(u_1 \le a,\; u_2 \le b)$ be the mass of the copula density below and
# to the left of the point $(a, b)$. Under independence it is $ab$. There are two classic ways to sum
# up the gap:
#
# $$\rho = 12 \iint \big(C(a, b) - ab\big)\, da\, db, \qquad
# \sigma = 12 \iint \big|C(a, b) - ab\big|\, da\, db .$$
#
# The first is **Spearman's** $\rho$, which equals the correlation of the ranks. The second is
# **Schweizer and Wolff's** $\sigma$. In $\rho$, gaps of opposite sign cancel. In $\sigma$ they cannot, so
# $\sigma = 0$ only under independence. (A third measure, **Kendall's** $\tau$, is the chance that two random
# points lie on a rising line, less the chance of a falling one. It cancels as $\rho$ does.)
#
# <details><summary>Why ρ is a correlation, and where the 12 comes from</summary>
#
# $C(a, b)$ is the mean of a variable that is 1 if $a \ge u_1$ and $b \ge u_2$, and 0 otherwise. For one
# point $u$, those $(a, b)$ fill a rectangle of area $(1 - u_1)(1 - u_2)$. So
#
# $$\iint \big(C(a, b) - ab\big)\, da\, db = \mathbb{E}\big[(1 - u_1)(1 - u_2)\big] - \tfrac14
# = \mathrm{Cov}(u_1, u_2) .$$
#
# A uniform variable has variance $1/12$, so multiplying by 12 turns this covariance into a correlation.
# If one variable is an increasing function of the other, then $u_1 = u_2$ and
# $C(a, b) = \min(a, b) \ge ab$. No gap is negative, and $\sigma = \rho = 1$.
#
# </details>
#
# ### Exercise 6.1: two measures from a density (8 minutes)
#
# `density` holds $\hat c$ in the cells of a $K \times K$ grid, with $u_1$ along the first axis.
#
# 1. Divide it by its sum, to get each cell's mass. (An estimate's total is never exactly 1.)
# 2. Running sums along both axes then give $C$ at each cell's upper corner.
# 3. An estimate's marginals are not exactly uniform either, and that must not count as dependence. So
#    in place of $ab$ use $C(a, 1)\, C(1, b)$, from the last column and the last row of your sums.
# 4. Replace each double integral by the mean over those $K^2$ corners.


# %%
def copula_dependence(density: Tensor) -> tuple[Tensor, Tensor]:
    """Return Spearman's ρ and Schweizer and Wolff's σ, two scalars, from a (K, K) grid."""
    # YOUR CODE: three lines; `cumsum` and `torch.outer` help
    raise NotImplementedError("copula_dependence")


# %%
check(copula_dependence)

# %% [markdown]
# We fit a copula to each of four clouds: a square of independent points, a parabola, a ring and a
# cross. By symmetry, all have a Pearson correlation of zero.
#
# **Predict:** will Spearman's $\rho$ notice any of the three shapes? Which will get the largest $\sigma$?

# %%
shapes = targets.uncorrelated_shapes(5000)
shape_critics = {name: fit_copula(pseudo_observations(x), steps=200) for name, x in shapes.items()}
measures = {}
for name, x in shapes.items():
    on_grid = shape_critics[name](targets.cell_centres(64)).exp().view(64, 64)
    measures[name] = (float(x.T.corrcoef()[0, 1]), *map(float, copula_dependence(on_grid)))
use_figures.shapes(shapes, shape_critics, measures)

# %%
pearson, spearman, sigma = torch.tensor(list(measures.values())).T
confirm(max(pearson.abs().max(), spearman.abs().max()) < 0.1, "both correlations stay near zero.")
confirm(
    sigma[0] < 0.07 and sigma[1:].min() > 0.13, "σ sets the three shapes apart from the square."
)
confirm(sigma[1] > 1.5 * sigma[2:].max(), "the parabola's σ is the largest by far.")

# %% [markdown]
# <details><summary>What we saw</summary>
#
# Spearman's $\rho$ is as blind as Pearson's correlation: it sees any rising or falling trend, but
# these shapes rise as much as they fall. $\sigma$ finds all three, and rates the parabola highest: there
# $x_1$ all but fixes $x_2$, where the ring and the cross leave it two choices. The square's $\sigma$ is
# near 0, but chance can only raise it, since the absolute value makes every error of the fit count. To
# judge a small $\sigma$, shuffle one column, fit again, and compare.
#
# </details>
#
# ## Mutual information
#
# The **mutual information** of $x$ and $y$ is the KL divergence from their joint density to the
# product of their marginals: how many nats we learn about one by seeing the other. For two scalars,
# Sklar's theorem says that this ratio is the copula density:
#
# $$I(x; y) = \mathbb{E}\left[\log \frac{p(x, y)}{p(x)\, p(y)}\right] = \mathbb{E}_c\big[\log c(u, v)\big] ,$$
#
# where $u$ and $v$ are the percentiles of $x$ and $y$. The marginals have dropped out altogether.
#
# Our test bench is the **Gaussian channel**, $y = x + \varepsilon / \sqrt\gamma$, in which $x$ and the
# noise $\varepsilon$ are standard normal in $d$ dimensions. The signal has $\gamma$ times the variance of
# the noise, so with the SNR in decibels, $\gamma = 10^{\mathrm{SNR}/10}$. Shannon's formula gives the
# truth: $I = \frac d2 \log(1 + \gamma)$. To make it harder, the CODINE paper also passes the data
# through $\mathrm{asinh}$, which squashes large values. That can be undone, so it loses no
# information, but the result is no longer Gaussian.
#
# **Predict:** for Gaussian data, $I = -\frac12 \log(1 - r^2)$ with $r$ Pearson's correlation. What will
# that shortcut say when $y$ is bent? What will a method that sees only ranks say?

# %%
bends: dict[str, Function] = {
    "asinh": torch.asinh,
    "none": lambda y: y,
    "cube": lambda y: y**3,
    "exp": torch.exp,
}
channel_picture = use_figures.ChannelPicture()


@explore(
    channel_picture,
    snr_db=slider("SNR (dB)", -5, 35, value=25),
    bend=choice("bend y with", list(bends)),
)
def explore_channel(snr_db: int, bend: str) -> None:
    x, y = targets.channel(800, 1, snr_db)
    pairs = torch.cat([x, bends[bend](y)], dim=1)
    shortcut = -0.5 * math.log(1 - pairs.T.corrcoef()[0, 1] ** 2)
    truth = targets.channel_information(1, snr_db)
    channel_picture.show(pairs, pseudo_observations(pairs), shortcut, truth)


# %%
plain = torch.cat(targets.channel(20_000, 5, snr_db=10), dim=1)
confirm(
    pseudo_observations(plain).equal(pseudo_observations(plain.asinh())),
    "asinh changes none of 200,000 pseudo-observations.",
)

# %% [markdown]
# <details><summary>What we saw</summary>
#
# The shortcut mistakes the bend for noise, and at a high SNR loses much of the information. The ranks
# do not move at all. Our critic will get exactly the same input with and without asinh, so it is
# immune by construction to any increasing function of single coordinates. A transform that *mixes*
# coordinates, such as a rotation, does change the ranks.
#
# </details>
#
# ### From scalars to vectors
#
# When $x$ and $y$ are vectors, the copula of all their coordinates also holds the dependence *inside*
# $x$ and inside $y$, which is no part of $I$. Write $c_x$ and $c_y$ for the copula densities of the two
# sides, and apply Sklar's theorem to each of $p(x, y)$, $p(x)$ and $p(y)$. Every marginal appears once
# above the line and once below, which leaves
#
# $$I(x; y) = \mathbb{E}\left[\log \frac{c(u, v)}{c_x(u)\, c_y(v)}\right] .$$
#
# This needs no new method. Draw the critic's reference points from any density $\pi$, in place of the
# uniform. At one point of the cube, the GAN loss then charges
# $c\; \mathrm{softplus}(-s) + \pi\; \mathrm{softplus}(s)$. Its derivative in $s$ is
# $(\pi e^s - c) / (1 + e^s)$, which is zero at $s = \log (c / \pi)$. So we need samples from
# $\pi = c_x c_y$, and we get them by pairing each $u$ with the $v$ of another row.
#
# ### Exercise 6.2: pairs that do not belong together (5 minutes)
#
# Leave the first `split` columns where they are. Move the rest to other rows, keeping each row's $v$ in
# one piece and using it once. **No row may keep its own partner.** A random permutation leaves one in
# place on average, and if one reference point in 1,000 is a true pair, the critic can never report a
# ratio above 1,000. The rows are already in random order, so your result need not be random.
# (Our batches can hold a row twice, so with $m$ training rows one pair in $m$ is still a true one.)


# %%
def mismatched_pairs(pairs: Tensor, split: int) -> Tensor:
    """Give every `pairs[i, :split]` the remaining columns of another row: (n, d) to (n, d)."""
    # YOUR CODE: one line; `roll` moves every row
    raise NotImplementedError("mismatched_pairs")


# %%
check(mismatched_pairs)

# %% [markdown]
# The mean of $s$ over true pairs estimates $I$, but a critic that is 0.3 too high everywhere would add
# 0.3 nats. The self-consistency test measures just that error, since $\mathbb{E}_\pi[e^s]$ should be 1.
# Subtracting its log gives the **Donsker–Varadhan bound**, which holds for every critic:
#
# $$I \;\ge\; \mathbb{E}_{\text{true pairs}}[s] - \log \mathbb{E}_{\text{mismatched}}\big[e^s\big] .$$
#
# To see why, call the last mean $M$. The critic's picture of the true pairs is $q = \pi e^s / M$, which
# is a density, since we divided by its mass. A KL divergence is never negative (lesson 0), so
#
# $$0 \;\le\; \mathbb{E}_c\left[\log \frac cq\right]
# = \mathbb{E}_c\left[\log \frac c\pi\right] - \mathbb{E}_c[s] + \log M ,$$
#
# and the first term on the right is $I$. The bound therefore falls short by exactly the KL divergence
# from $c$ to $q$. Training a network on this bound is known as **MINE** (*mutual information neural
# estimation*). We train on the steadier GAN loss, and use the bound only to score.
#
# ### Exercise 6.3: information from a critic (4 minutes)
#
# Estimate the right side. The batches differ in size, and $s$ may be too large for `exp`.


# %%
def information_bound(s_true: Tensor, s_mismatched: Tensor) -> Tensor:
    """Return a scalar, from the critic's outputs on true pairs, (n,), and mismatched ones, (m,)."""
    # YOUR CODE: one line; average in log space, with `torch.logsumexp`
    raise NotImplementedError("information_bound")


# %%
check(information_bound)

# %% [markdown]
# A critic flatters the pairs that it trained on, so we must score it on others. To waste no data we
# train on one half and score on the other, then swap. Mismatched pairs cost nothing, and few of them
# land where $e^s$ is large, so we make many. With few rows the critic soon learns them by heart, so we
# train it for fewer steps, and let the held-out rows turn its output down if it is too sure.


# %%
def critic_information(x: Tensor, y: Tensor, steps: int | None = None) -> Estimate:
    """Bound I(x; y) from below, from the paired rows of `x`, (n, d), and `y`, (n, e)."""
    u = untied(torch.cat([x, y], dim=1)).float()  # pseudo-observations, with ties broken at random
    halves = u[torch.randperm(len(u))].chunk(2)
    steps = steps or min(max(len(u) // 15, 40), 400)

    def mismatch(pairs: Tensor) -> Tensor:
        return mismatched_pairs(pairs, x.shape[1])

    nats = error = 0.0
    for training, held_out in (halves, halves[::-1]):
        critic = fit_copula(training, steps=steps, decay=0.3, draw_reference=mismatch)
        others = [critic(mismatch(held_out[torch.randperm(len(held_out))])) for _ in range(20)]
        s_true, s_other = critic(held_out), torch.cat(others)
        nats += max(float(information_bound(t * s_true, t * s_other)) for t in (0.5, 0.75, 1)) / 2
        error += float(s_true.std()) / math.sqrt(len(u)) / 2
    return Estimate("the critic", nats, error, is_lower_bound=True)


# %% [markdown]
# ### Two rivals
#
# A network has to earn its place. The first rival is the **Gaussian copula**. In exercise 5.3, the mean
# of $z^\top R^{-1} z$ and that of $z^\top z$ are both the number of columns, so
# $\mathbb{E}[\log c_R] = -\frac12 \log \det R$. Use that for $c$, $c_x$ and $c_y$:
#
# $$I = \tfrac12 \big(\log \det R_x + \log \det R_y - \log \det R\big) ,$$
#
# where $R_x$ and $R_y$ are the blocks of $R$ within each side. If $x$ has $d$ columns and $y$ has $e$,
# then between the sides lie $d \times e$ correlations. Chance gives each a square of about $1/n$, worth
# $1/(2n)$ nats, which we take off. Ranks blur a tight link a little, so we measure that loss on
# simulated tables and add it back.
#
# The second counts **nearest neighbours** (the KSG estimator, after Kraskov, Stögbauer and Grassberger).
# Draw a box round a point that just reaches its third neighbour, and count the points that are as near
# in $x$ alone and in $y$ alone. Those counts estimate $p(x, y)$, $p(x)$ and $p(y)$. Distances mean little
# in many dimensions, so our helper gives the neighbours **linear help**. It also tries them on what a
# straight line through the values leaves over, and on the most telling pair of columns. Last, it takes the
# Gaussian copula's answer and adds what they find in the most curved pair. It keeps the largest of these,
# so on vectors this rival contains the first.


# %%
def gaussian_information(x: Tensor, y: Tensor) -> Estimate:
    """Estimate I(x; y) as if the copula were Gaussian."""
    (n, d), e, table = x.shape, y.shape[1], torch.cat([x, y], dim=1)

    def from_scores(z: Tensor) -> float:
        r = z.T.corrcoef() + 1e-10 * torch.eye(d + e, dtype=z.dtype)  # two columns may be the same
        return float(r[:d, :d].logdet() + r[d:, d:].logdet() - r.logdet()) / 2

    nats = from_scores(made_normal(table)) + lost_to_ranks(table, from_scores)
    # Each of min(d, e) directions adds its squared correlation, over n, to the variance.
    squares = -min(d, e) * math.expm1(-2 * max(nats, 0) / min(d, e))
    error = math.sqrt(squares / n + d * e / n**2)
    return Estimate("the Gaussian copula", nats - d * e / (2 * n - d - e), error)


def three_estimates(x: Tensor, y: Tensor, steps: int | None = None) -> list[Estimate]:
    """Return the estimates of the Gaussian copula, nearest neighbours and the critic."""
    x, y = as_two_sides(x, y)
    linear = gaussian_information(x, y)
    return [linear, neighbour_information(x, y, linear), critic_information(x, y, steps)]


def mutual_information(x: Tensor, y: Tensor, steps: int | None = None) -> float:
    """Estimate I(x; y) in nats: the Gaussian copula's answer, unless another is clearly larger."""
    return most_informative(three_estimates(x, y, steps), len(x)).nats


# %% [markdown]
# We sweep the SNR with 4,000 rows each time, for scalars and for three dimensions a side. There the
# signals are correlated 0.5 with each other, so $c_x$ and $c_y$ matter. We bend $y$ with asinh.
# This cell trains 12 critics, and is the slowest in the lesson.
#
# **Predict:** the truth grows without limit as the noise vanishes. Which of the three methods will
# follow it furthest? Will the critic get further on scalars, or on vectors?

# %%
links = [(1, snr) for snr in (10, 45, 80)] + [(3, snr) for snr in (5, 15, 30)]
runs = []
for d, snr_db in progress_bar(links, "Channels"):
    x, y, nats = targets.correlated_channel(4000, d, snr_db)
    runs.append(use_figures.Run(d, snr_db, nats, three_estimates(x, y.asinh())))
use_figures.information(runs)

# %%
shortfall = torch.tensor([[run.truth - each.nats for each in run.estimates] for run in runs])
confirm(shortfall[[0, 3]].abs().max() < 0.25, "at about 1 or 2 nats, all three are close.")
confirm(
    shortfall[[2, 5], 2].min() > 1 and shortfall[5, 2] < shortfall[2, 2],
    "at the top the critic falls over a nat short, and further on scalars than on vectors.",
)
confirm(shortfall[5, 0] < 0.6, "on vectors, the Gaussian copula is still close at 10 nats.")
confirm(shortfall[2, 2] > shortfall[2, :2].max(), "on scalars, both rivals outlast the critic.")
confirm(shortfall[2].min() > 1, "on scalars, all three fall over a nat short at the top.")

# %% [markdown]
# <details><summary>What we saw</summary>
#
# Both rivals beat the critic. This channel's copula *is* Gaussian, so a few correlations say all that
# there is to say, until the link is finer than the ranks. The neighbours give out at about the same
# place, and on vectors the credit goes to their linear help. The critic follows for a few nats and
# then bends away. A mismatched pair passes for a true one about once in $e^I$ tries. At 7 nats that
# is once a batch, and the critic has little left to learn from. Scalars give out sooner, since all
# their information must fit into one ridge, sharper than this short training can draw.
#
# Longer training helps, but only so far. We take it on trust from McAllester and Stratos (see the
# reading) that a lower bound from $n$ samples, if it is to hold for every distribution, cannot much
# exceed $\log n$: here 8.3 nats. The rivals escape that limit by assuming a shape.
#
# </details>
#
# ### When the shape is wrong
#
# Now someone fits a switch to the channel. The input $x$ holds four correlated signals and the switch's
# position, and when that is negative the signals are sent upside down. Whoever knows $x$ can undo this, so
# the information is what it was without the switch.
#
# **Predict:** what will the Gaussian copula report?

# %%
switched_x, switched_y, switched_nats = targets.switched_channel(5000, 4, snr_db=5)
switched = {each.method: each.nats for each in three_estimates(switched_x, switched_y)}
show_table(["Method", "Nats"], [("the truth", switched_nats), *switched.items()], digits=2)

# %%
by_copula, by_neighbours, by_critic = switched.values()
confirm(abs(by_copula) < 0.05, "the Gaussian copula sees nothing.")
confirm(
    by_neighbours + 0.2 < by_critic and abs(by_critic / switched_nats - 1) < 0.15,
    "the critic is within 15% of the truth, and well ahead of nearest neighbours.",
)

# %% [markdown]
# <details><summary>What we saw</summary>
#
# Nothing at all. Half the rows rise and half fall, so every correlation between the sides is zero.
# Nearest neighbours find much of the information, but nine dimensions are too many for them. This is
# where the critic is needed: a link that involves several columns at once and is not linear. We seldom
# know which case we are in, so `mutual_information` runs all three. It keeps the Gaussian copula's
# answer unless another is larger by more than chance.
#
# </details>
#
# **A good place to stop.** We have measured dependence and information; the rest of the lesson makes
# new data.
#
# ## From a density to samples
#
# The critic can score a point, but it cannot produce one. **Gibbs sampling** turns the first ability
# into the second. Hold every coordinate but one still. Along that line the density is proportional to
# $\hat c$, and in one dimension we can draw from anything by cutting the line into cells. Redraw each
# coordinate in turn, and we have made one **sweep**.
#
# Why does this work? In two dimensions, $\hat c(u_1, u_2) = \hat c(u_2)\; \hat c(u_1 \mid u_2)$: one way to
# draw a point is to draw $u_2$, and then $u_1$ given $u_2$. If our point is already a draw from $\hat c$,
# its $u_2$ has done the first half and the redraw does the second, so it is still a draw from $\hat c$.
# From any other start, the sequence of points (a **chain**) drifts towards $\hat c$, provided that
# $\hat c$ is nowhere zero. That part we take on trust: Robert and Casella prove it in *Monte Carlo
# Statistical Methods*, chapter 10.
#
# A network scores thousands of points about as easily as one, so we run thousands of chains side by side
# and keep only the last point of each. Those are independent of each other, as the steps of one chain
# are not.
#
# ### Exercise 6.4: draw from a row of cells (6 minutes)
#
# Each row of `log_heights` describes a histogram on $[0, 1]$ with $K$ equal cells, up to a constant
# that may be huge. For each row, choose a cell $k \in \{0, \dots, K - 1\}$ with probability
# proportional to its height. Then return a uniform point *within* it, between $k / K$ and $(k + 1) / K$.


# %%
def draw_from_cells(log_heights: Tensor) -> Tensor:
    """Return one independent draw in [0, 1] for each row: (n, K) to (n,)."""
    # YOUR CODE: three lines; `Categorical(logits=...)` normalises for you
    raise NotImplementedError("draw_from_cells")


# %%
check(draw_from_cells)

# %% [markdown]
# ### Exercise 6.5: one sweep of every chain (10 minutes)
#
# For each coordinate $j$ in turn:
#
# 1. Make `cells` copies of every chain's *current* point, and set coordinate $j$ of the copies to the
#    cell centres $(k + \frac12) / K$.
# 2. Score them all in one call. `log_copula` takes a flat batch, of shape `(n * cells, d)`.
# 3. Redraw coordinate $j$ with `draw_from_cells`, before you go on to the next.


# %%
def gibbs_sweep(log_copula: Function, u: Tensor, cells: int) -> Tensor:
    """Return the chains `u`, (n, d), with every coordinate redrawn once."""
    # YOUR CODE: about eight lines, with one loop; start from `u.clone()`
    raise NotImplementedError("gibbs_sweep")


# %%
check(gibbs_sweep)

# %% [markdown]
# The early sweeps, during which a chain still remembers its start, are called the **burn-in**. To see
# it, we start 1,000 chains from the same bad spot. One target is a copula fitted to the toy of lesson 5,
# and the other is a Gaussian copula with correlation 0.98. A copula comes with a free diagnostic: each
# coordinate must end up uniform, with mean 0.5.
#
# **Predict:** which will take more sweeps, the winding ribbon or the straight band?

# %%
toy_x = targets.toy().sample(10_000)
tight = torch.tensor([[1.0, 0.98], [0.98, 1.0]])
log_copulas = {
    "toy": fit_copula(pseudo_observations(toy_x), steps=800, decay=0.02),
    "Gaussian, 0.98": lambda u: gaussian_copula_log_density(u, tight),
}
chains = {name: [torch.full((1000, 2), 0.03)] for name in log_copulas}
for name, states in chains.items():
    for _ in range(25):
        states.append(gibbs_sweep(log_copulas[name], states[-1], cells=64))
gibbs_picture = use_figures.GibbsPicture(sweeps=25)


@explore(
    gibbs_picture,
    sweep=step_slider("sweeps", range(26), value=2),
    target=choice("copula", list(chains)),
    play="sweep",
)
def explore_gibbs(sweep: int, target: str) -> None:
    gibbs_picture.show(torch.stack(chains[target][: sweep + 1]))


# %%
ribbon, band = (float(states[20].mean()) for states in chains.values())
confirm(
    abs(ribbon - 0.5) < 0.08 and band < 0.35,
    f"after 20 sweeps the mean is {ribbon:.2f} on the ribbon, and {band:.2f} on the band.",
)

# %% [markdown]
# <details><summary>What we saw</summary>
#
# The band, by far. Gibbs moves parallel to the axes. Such a line crosses the ribbon in several places,
# so a chain can jump between them; inside a thin diagonal band it can only shuffle along. After a
# single sweep, every point already sits where the density is high and looks plausible on its own. It
# takes the whole crowd to show that the chains have not yet spread out.
#
# </details>
#
# Our samples are percentiles. To return to the data's own units we apply each **inverse marginal**,
# $x_j = F_j^{-1}(u_j)$, which we estimate by the quantiles of the data.
#
# ### Exercise 6.6: back to the data's units (5 minutes)
#
# Sort a column's $m$ values and number them from 0. Its quantile at $u$ lies at position $u\,(m - 1)$,
# on the straight line between the two neighbouring values. `torch.quantile` follows this rule.


# %%
def inverse_marginals(u: Tensor, data: Tensor) -> Tensor:
    """Return the quantiles of each column of `data`, (m, d), at that column of `u`: (n, d)."""
    # YOUR CODE: two lines, a column at a time
    raise NotImplementedError("inverse_marginals")


# %%
check(inverse_marginals)

# %% [markdown]
# To judge samples with a number, we train a classifier (boosted trees) to tell them from fresh real
# data, and test it on points that it has not seen. `spotted` returns its accuracy: 50% means that it
# can only guess, and 100% that the samples fool nobody. Our rival is a **Gaussian mixture**: 20 normal
# bumps, which scikit-learn fits to the same data with no tuning.

# %%
fresh = targets.toy().sample(1000)
toy_samples = {
    "independent": inverse_marginals(torch.rand(1000, 2), toy_x),
    "CODINE": inverse_marginals(chains["toy"][-1], toy_x),
    "Gaussian mixture": mixture_sample(toy_x, 1000),
}
toy_spotted = {name: spotted(x, fresh) for name, x in toy_samples.items()}
use_figures.samples(fresh, toy_samples, toy_spotted)

# %%
confirm(
    max(toy_spotted["CODINE"], toy_spotted["Gaussian mixture"]) < 0.57
    and toy_spotted["independent"] > 0.65,
    "the classifier spots independent samples, and can hardly spot ours or the mixture's.",
)

# %% [markdown]
# Independent samples have the right marginals and no curve. Ours and the mixture's both have the curve,
# and it is a draw between them: chance alone moves these accuracies by a point or two.
#
# ## Generating pictures
#
# A picture of 28 × 28 pixels has 784 dimensions, which is far too many. So we use an **autoencoder**:
# one network squeezes each picture into a few numbers, its **latent code**, and a second network, the
# **decoder**, is trained to redraw the picture from them. We ship trained decoders for Fashion-MNIST and
# for MNIST digits, with the codes of real pictures. Here is the one for codes of size 5.

# %%
fashion = datasets.autoencoder("Fashion-MNIST", 5)
image_figures.architecture(fashion)

# %% [markdown]
# Nothing in that training gave the codes a simple distribution, so we must learn it. The plan is ranks,
# copula, Gibbs, inverse marginals, decoder. Independent uniform numbers in place of the copula's
# samples make one baseline. A Gaussian copula makes a stronger one, and needs no chains. The third is
# the Gaussian mixture, fitted straight to the codes.
#
# ### Exercise 6.7: sample a Gaussian copula (4 minutes)
#
# Draw $z \sim \mathcal N(0, R)$ and return $u = \Phi(z)$, in the floating-point type of $R$.


# %%
def gaussian_copula_sample(correlation: Tensor, n: int) -> Tensor:
    """Return (n, d) independent draws from the Gaussian copula with this (d, d) correlation."""
    # YOUR CODE: two lines; Φ is `ndtr`
    raise NotImplementedError("gaussian_copula_sample")


# %%
check(gaussian_copula_sample)

# %% [markdown]
# The next cell trains a critic and then runs its chains, which takes several seconds.
#
# **Predict:** how often will the classifier spot each of the four generators?


# %%
def codine_sample(u: Tensor, n: int, sweeps: int = 12, steps: int | None = None) -> Tensor:
    """Fit a copula to the pseudo-observations `u`, and return the last points of n chains."""
    # Few rows in many dimensions are soon learnt by heart, so they get fewer steps.
    steps = steps or min(max(len(u) ** 2 // (4000 * min(u.shape[1], 10)), 150), 2500)
    critic = fit_copula(u, steps=steps, decay=0.05)
    points = torch.rand(n, u.shape[1])
    for _ in progress_bar(range(sweeps), "Sweeps"):
        # A few hundred chains at a time keep the network's work in the processor's cache.
        points = torch.cat([gibbs_sweep(critic, some, cells=24) for some in points.split(250)])
    return points


def generate(training: Tensor, n: int) -> dict[str, Tensor]:
    """Fit four generators to the same rows, and return n new rows from each."""
    u = pseudo_observations(training)
    percentiles = {
        "independent": torch.rand(n, u.shape[1]),
        "Gaussian copula": gaussian_copula_sample(fit_correlation(u), n),
        "CODINE": codine_sample(u, n),
    }
    rows = {name: inverse_marginals(each, training) for name, each in percentiles.items()}
    return rows | {"Gaussian mixture": mixture_sample(training, n)}


codes = generate(fashion.training, len(fashion.held_out))
accuracy = {name: spotted(each, fashion.held_out) for name, each in codes.items()}
image_figures.gallery(fashion, codes, accuracy)

# %%
confirm(
    max(accuracy["CODINE"], accuracy["Gaussian mixture"]) < 0.58
    and min(accuracy["independent"], accuracy["Gaussian copula"]) > 0.68,
    "CODINE's and the mixture's codes are close to indistinguishable, and the other two are not.",
)

# %% [markdown]
# <details><summary>What we saw</summary>
#
# Independent codes often fall between the kinds of clothing, where the decoder draws a ghost of two
# things at once. The Gaussian copula helps less than one might hope, since the codes form clusters and
# it cannot. CODINE's are spotted little more often than by guessing, and so are the mixture's, for far
# less work. The blur is the decoder's: the top row, from real codes, has it too. It also makes poor codes
# look passable, which is why we want a number as well as pictures.
#
# </details>
#
# Now the same for handwritten digits, with your sampler and 4,000 training codes. Run the cell again
# for new ones.

# %%
digits = datasets.autoencoder("MNIST", 5)
digit_codes = generate(digits.training, len(digits.held_out))
digit_accuracy = {name: spotted(each, digits.held_out) for name, each in digit_codes.items()}
image_figures.gallery(digits, digit_codes, digit_accuracy)

# %%
confirm(
    max(digit_accuracy["CODINE"], digit_accuracy["Gaussian mixture"])
    < digit_accuracy["Gaussian copula"],
    "on digits too, CODINE and the mixture both beat the Gaussian copula.",
)

# %% [markdown]
# ## Where it fails: longer codes
#
# Longer codes hold more detail. We have run the same functions on both data sets at sizes 5, 10, 25
# and 50, and stored the accuracies and a few codes, which are decoded as you drag. The digits have 4,000
# training codes and the clothes 10,000.
#
# **Predict:** up to which size will CODINE keep its lead over the Gaussian copula? And its draw with
# the mixture?

# %%
gallery_picture = image_figures.GalleryPicture(list(codes))


@explore(
    gallery_picture,
    images=choice("data", ["MNIST", "Fashion-MNIST"]),
    size=step_slider("latent size", datasets.LATENT_SIZES, value=25),
)
def explore_gallery(images: str, size: int) -> None:
    gallery_picture.show(datasets.autoencoder(images, size), *datasets.stored_run(images, size))


# %% [markdown]
# To understand the larger sizes, let us train a critic on codes of size 25, and ask how it rates real codes
# and uniform points. An output above 0 means "more likely a real code".

# %%
large = datasets.autoencoder("Fashion-MNIST", 25)
large_u, large_held_out = pseudo_observations(large.training), pseudo_observations(large.held_out)
flat_critic = fit_copula(large_u)
ratings = {"uniform": (flat_critic(large_held_out), flat_critic(torch.rand(2000, 25)))}
use_figures.overlap(ratings)

# %%
mistaken = float((ratings["uniform"][1] > 0).float().mean())
confirm(mistaken < 0.01, "fewer than 1 uniform point in 100 passes for a real code.")
confirm(
    all(sizes_won("CODINE", images) == [5, 10] for images in datasets.IMAGE_SETS),
    "on both data sets, CODINE beats the Gaussian copula at sizes 5 and 10 only.",
)
confirm(
    smallest_lead("Gaussian mixture", "CODINE", [10, 25, 50]) > 0.05,
    "from size 10, the mixture beats CODINE by over five points.",
)

# %% [markdown]
# <details><summary>What we saw</summary>
#
# It leads the Gaussian copula up to size 10, and at 50 is about as easy to spot as independent codes.
# **The mixture wins**, from size 10 on, and hardly gets worse. So these codes are not hard to model: the
# fault is in our method. In 25 dimensions the real codes fill a tiny fraction of the cube, and uniform
# points almost never land among them. A crude boundary then separates the two perfectly, the loss is
# nearly zero, and nothing teaches the critic what lies *inside* the boundary. It is the same failure as
# with large mutual information: **a ratio can be learnt only where the two sets of samples overlap.**
# The mixture is fitted by maximum likelihood, and needs no second set.
#
# We have found no size at which CODINE is the generator to choose. Its use is in estimating a ratio, as
# on the switched channel. To make new rows, try a mixture first.
#
# </details>
#
# ## Going further: a better opponent
#
# If uniform points are too easy to tell from the data, let us use harder ones. The fitted Gaussian
# copula $c_R$ already knows which thin slab of the cube the codes lie in. With its samples as the
# reference, the critic learns $s = \log(c / c_R)$, only what the Gaussian copula got wrong. Our model is
# a **tilted Gaussian** copula:
#
# $$\hat c(u) = c_R(u)\, e^{s(u)} .$$


# %%
def fit_tilt(u: Tensor, correlation: Tensor, steps: int | None = None) -> Function:
    """Return a critic for log(c / c_R), trained on the pseudo-observations `u`."""
    return fit_copula(
        u,
        steps=steps or min(max(len(u) // 5, 50), 2000),
        decay=min(max(1e7 / len(u) ** 2, 0.1), 1.0),  # fewer rows need a smoother critic
        draw_reference=lambda batch: gaussian_copula_sample(correlation, len(batch)),
    )


large_correlation = fit_correlation(large_u)
large_tilt = fit_tilt(large_u, large_correlation, steps=700)  # the stored runs had 2,000
opponents = gaussian_copula_sample(large_correlation, 2000)
ratings["Gaussian copula"] = (large_tilt(large_held_out), large_tilt(opponents))
use_figures.overlap(ratings)

# %%
before, after = (int((real < 0).sum() + (other > 0).sum()) for real, other in ratings.values())
confirm(after > before + 10, f"{after} points lie on the wrong side of 0, where {before} did.")

# %% [markdown]
# The heaps have moved closer and now overlap, so the critic has something to learn from, if not much.
# Sampling is the other difficulty: one Gibbs sweep scores $24 \times 25 = 600$ points for each chain. We
# build a cheaper chain in two steps.
#
# **First, a move that suits the Gaussian copula.** From a point with normal scores $z$, and with a
# **stride** $\beta$ between 0 and 1, propose
#
# $$z' = \sqrt{1 - \beta^2}\; z + \beta\, \xi, \qquad \xi \sim \mathcal N(0, R) .$$
#
# If $z$ has covariance $R$, then $z'$ has $(1 - \beta^2) R + \beta^2 R = R$, so the move stays in the slab.
# And the pair $(z, z')$ is normal, with the same distribution as $(z', z)$. So in a crowd of chains drawn
# from $c_R$, as many move from any place A to a place B as from B to A.
#
# **Second, refuse some moves.** Suppose that $e^s$ is 3 at A and 1 at B. We want the crowd at A to be
# three times as dense as $c_R$ would make it. But then three times as many chains propose to go from A
# to B as from B to A, and the surplus drains away. So we allow only one in three of the moves from A,
# and all those from B. The two flows now cancel, and the crowd keeps its shape. In general, **accept** the
# new point $u' = \Phi(z')$ with probability
#
# $$\min\big(1,\, e^{s(u') - s(u)}\big) ,$$
#
# and otherwise stay where you are. The flow each way is then proportional to
# $\min(e^{s(u)}, e^{s(u')})$, a state called **detailed balance**. This is the **Metropolis** rule, with the
# *preconditioned Crank–Nicolson* proposal. It scores two points a step in any dimension, where a Gibbs
# sweep scores $d \times K$.
#
# ### Exercise 6.8: a step along the slab (10 minutes)
#
# Every chain gets its own $\xi$, and its own random number for the decision. As in exercise 6.7, work
# in the floating-point type of $R$.


# %%
def tilted_copula_step(tilt: Function, u: Tensor, correlation: Tensor, stride: float) -> Tensor:
    """Move the chains `u`, (n, d), by one step. `tilt` is s, and maps (n, d) to (n,)."""
    # YOUR CODE: about four lines; `torch.where` chooses between two tensors
    raise NotImplementedError("tilted_copula_step")


# %%
check(tilted_copula_step)

# %% [markdown]
# **Predict:** at size 25 the Gaussian copula is spotted nearly 90% of the time. How much of the way
# back to 50% will the tilt take us?


# %%
def tilted_sample(tilt: Function, correlation: Tensor, n: int, steps: int = 400) -> Tensor:
    """Return the last points of n chains that start from the Gaussian copula."""
    points = gaussian_copula_sample(correlation, n)
    for _ in range(steps):
        points = tilted_copula_step(tilt, points, correlation, stride=0.3)
    return points


drawn = {
    "Gaussian copula": opponents,
    "tilted Gaussian": tilted_sample(large_tilt, large_correlation, 2000),
}
large_codes = {name: inverse_marginals(u, large.training) for name, u in drawn.items()}
large_accuracy = {name: spotted(each, large.held_out) for name, each in large_codes.items()}
image_figures.gallery(large, large_codes, large_accuracy)

# %%
gaussian, tilted = large_accuracy.values()
confirm(0.6 < tilted < gaussian - 0.04, f"the tilt takes {gaussian:.0%} down to {tilted:.0%}.")
confirm(
    sizes_won("tilted Gaussian", "Fashion-MNIST") == [5, 10, 25, 50]
    and sizes_won("tilted Gaussian", "MNIST") == [5, 10],
    "in the stored runs, the tilt helps at every size on the clothes, and up to 10 on the digits.",
)
confirm(
    smallest_lead("Gaussian mixture", "tilted Gaussian", [10, 25, 50]) > 0.05,
    "from size 10, the mixture also beats the tilt by over five points.",
)
image_figures.accuracy_by_size()

# %% [markdown]
# <details><summary>What we saw</summary>
#
# About a quarter of the way. In the stored runs above, the tilt beats the Gaussian copula at every
# size on the clothes. On the digits it wins at sizes 5 and 10 only: at 25 and 50 the tilt, learnt from
# just 4,000 codes, makes the Gaussian copula *worse*. And from size 10 the mixture still wins. As the
# dimension grows, Gaussian samples too become easy to tell from real codes, and the overlap that the
# critic needs is lost again. The next step would be an opponent that improves as the critic does, which
# is the idea behind GANs and energy-based models.
#
# </details>
#
# ## Going further: hide a link from every pair
#
# A common first look at a table is to plot each column against each other one. Let us build data on
# which that fails.
#
# ### Exercise 6.9: a link that no pair shows (10 minutes)
#
# The two columns of `x` are independent standard normals. Make a column $y$ that is **independent of
# each of them alone**, and yet depends strongly on the two together. We test the first with a table of
# counts. For the second we pair each row with its nearest neighbour in `x`, and at least 80% of those
# pairs must lie on the same side of the median of $y$. You may use random numbers.


# %%
def hidden_partner(x: Tensor) -> Tensor:
    """Return a y that depends on the row of `x`, but on neither column alone: (n, 2) to (n,)."""
    # YOUR CODE: one line, once you have the idea
    raise NotImplementedError("hidden_partner")


# %%
check(hidden_partner)

# %%
parents = torch.randn(1000, 2)
child = hidden_partner(parents)
hidden = {"x₁": parents[:, :1], "x₂": parents[:, 1:], "both": parents}
hidden_nats = {name: mutual_information(x, child) for name, x in hidden.items()}
show_table(["Columns", "Information about y (nats)"], hidden_nats.items(), digits=2)

# %%
confirm(
    max(hidden_nats["x₁"], hidden_nats["x₂"]) < 0.15 < hidden_nats["both"],
    "neither column tells us about y, and the two together do.",
)

# %% [markdown]
# Information does not add up column by column. To keep only the columns that are informative on their
# own, a popular way to choose a model's inputs, would throw both of these away.
#
# ## Recap
#
# - Measures built on the whole copula, such as $\sigma$ and mutual information, see dependence that a
#   correlation cannot. Increasing transforms of single variables do not affect them.
# - A critic learns the log-ratio of the data to *whatever* reference we give it: uniform points for the
#   copula, mismatched pairs for information, a simpler model for its errors.
# - It learns that ratio only where the two overlap, so large information and high dimension defeat it.
# - Run the simple rivals too. The Gaussian copula and the neighbours beat the critic on linear links, and
#   the mixture won on long codes. The critic won on a link among several columns that was not linear.
# - Gibbs sampling and the inverse marginals turn a copula into new data. Check the burn-in, and judge the
#   samples with a classifier as well as by eye.
#
# Lesson 12, in Part II, turns to the risk of joint extremes, vines, and a sturdier estimate of information.

# %% [markdown]
# ### Question 6.1
#
# A paper reports 25 nats of mutual information between images and a network's features, estimated with
# the Donsker–Varadhan bound from 50,000 pairs. What would you ask the authors?

# %% [markdown]
# **Your answer:**

# %% [markdown]
# <details><summary>Model answer</summary>
#
# How they estimated the second term. At 25 nats, it is dominated by mismatched pairs that turn up once
# in $e^{25} \approx 7 \times 10^{10}$ tries, and they have at most $2.5 \times 10^9$. A sample that misses
# those pairs makes the term too small and the estimate too large, so it is no longer a lower bound. Ask
# too whether the critic was scored on its training pairs, and what the same code gives on a Gaussian
# channel that is known to carry 25 nats.
#
# </details>
#
# <details><summary>Rubric</summary>
#
# - **Full marks:** explains that 25 nats is far beyond $\log n$, since the second term rests on
#   pairs too rare to be sampled, and asks for a test such as scoring on held-out pairs or on a
#   channel of known information.
# - **Half:** doubts the figure by the limit of $\log n$ or asks for a fitting test, but not both.
# - **None:** accepts the figure because the estimator is a lower bound.
#
# </details>

# %% [markdown]
# ### Question 6.2
#
# A "generator" that returns randomly chosen training codes would be spotted 50% of the time. Why? What
# would you measure to catch it?

# %% [markdown]
# **Your answer:**

# %% [markdown]
# <details><summary>Model answer</summary>
#
# Training codes and held-out codes come from the same distribution, so no classifier can tell them apart.
# The test measures realism, and says nothing of novelty. Measure the distance from each sample to its
# nearest training code, and compare with the same distance for held-out codes. A generator that copies
# sits much closer.
#
# </details>
#
# <details><summary>Rubric</summary>
#
# - **Full marks:** says that training and held-out codes have one distribution, and proposes a test
#   of copying with a yardstick, such as the distances to the nearest training code for samples and
#   for held-out codes.
# - **Half:** explains the 50%, but the test is missing or has nothing to compare with.
# - **None:** proposes only a stronger classifier against held-out codes.
#
# </details>
#
# ## Your own data
#
# Put the path of a CSV file, a data frame or an array in place of ours, with at least 200 rows of
# continuous measurements. To use only some columns, pass `columns=["a", "b"]` to `read_table`. The
# cell estimates the information between some columns and the rest, and makes new rows. `my_split`
# is a list of their names, or a number to take that many from the left.
#
# The interval allows for chance, if the rows are independent; neighbouring days are not quite, so ours
# is too narrow. The cell says when a result is only a lower bound. A curve takes about 1,000 rows to
# measure, and a link like the switch takes thousands, so a zero means "none found".

# %%
my_data, my_split = datasets.seattle_table("day", "low", "high"), 1

my_table = read_table(my_data, min_rows=200, min_columns=2)
my_x, my_y = split_columns(my_table, my_split)
my_estimate = most_informative(three_estimates(my_x.values, my_y.values), len(my_table))
print(f"Between ({', '.join(my_x.names)}) and ({', '.join(my_y.names)}):")
print(f"Mutual information: {my_estimate}\nFive new rows:")
my_steps = min(max(len(my_table) // 8, 150), 2500)
my_u = codine_sample(pseudo_observations(my_table.values), 5, steps=my_steps)
my_rows = inverse_marginals(my_u.double(), my_table.values)
show_table(my_table.names, my_table.texts(my_rows))

# %% [markdown]
# ## Challenge
#
# Give the critic an opponent that improves. Draw 10,000 samples from the tilted Gaussian at size 25, and
# train a second critic to tell the real codes from *those*. The sum of the two critics is a new tilt. How
# near can a few such rounds come to the mixture's accuracy? Use question 6.2 to make sure that you are not
# just learning the training codes by heart.
#
# <details><summary>Rubric</summary>
#
# - **Full marks:** trains at least one more critic against the tilted samples, samples from the sum
#   of the critics, gives the held-out accuracy after each round, and tests for copying.
# - **Half:** the rounds run and their accuracies are given, but copying is not tested.
# - **None:** no run, or the accuracy is measured against the training codes.
#
# </details>

# %% [markdown]
# **Your answer:**

# %% [markdown]
# ## Reading
#
# - Letizia, Novello and Tonello, [Copula density neural estimation](https://arxiv.org/abs/2211.15353)
#   (2022): the channel and the generation experiments.
# - Belghazi and others, [Mutual information neural estimation](https://arxiv.org/abs/1801.04062)
#   (2018): MINE.
# - Kraskov, Stögbauer and Grassberger, [Estimating mutual
#   information](https://arxiv.org/abs/cond-mat/0305641) (2004): nearest neighbours. For two scalars,
#   scikit-learn has it as `mutual_info_regression`.
# - Czyż and others, [Beyond normal](https://arxiv.org/abs/2306.11078) (2023): 40 tasks on which to test an
#   estimator, in the package `benchmark-mi`.
# - Schweizer and Wolff, [On nonparametric measures of dependence for random
#   variables](https://doi.org/10.1214/aos/1176345528) (1981): the measure $\sigma$.
# - McAllester and Stratos, [Formal limitations on the measurement of mutual
#   information](https://arxiv.org/abs/1811.04251) (2020): the limit of $\log n$.
# - Rhodes, Xu and Gutmann, [Telescoping density-ratio estimation](https://arxiv.org/abs/2006.12204)
#   (2020): bridging two distributions that do not overlap.
# - Cotter, Roberts, Stuart and White, [MCMC methods for functions](https://arxiv.org/abs/1202.0709)
#   (2013): the Crank–Nicolson proposal.
# - Lopez-Paz and Oquab, [Revisiting classifier two-sample tests](https://arxiv.org/abs/1610.06545)
#   (2017): judging samples with a classifier.
#
# ## Where you stand

# %%
progress()
