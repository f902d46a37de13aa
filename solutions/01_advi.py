# %% [markdown]
# # 1. ADVI: inference by gradient ascent
#
# **We can evaluate a density, up to a constant. How do we draw from it?** This is the daily problem
# of Bayesian statistics. Given data $D$, what we should believe about some unknowns $z$ is the
# **posterior**
#
# $$p(z \mid D) = \frac{p(D \mid z)\, p(z)}{Z}, \qquad Z = \int p(D \mid z)\, p(z)\, dz .$$
#
# The numerator, likelihood times prior, is a few lines of code. The **evidence** $Z$ is an integral
# over every unknown at once, and is usually out of reach. *Automatic differentiation variational
# inference* (ADVI) goes around it: take a Gaussian, and move and stretch it by gradient ascent until
# it is as close to the posterior as it can get.
#
# In this lesson you will:
#
# - derive the ELBO, a measure of closeness that needs no $Z$, and maximise it;
# - measure why the way we differentiate a random draw matters;
# - see the fit come out too narrow, find out why, and cure it;
# - watch an ordinary optimiser blow up on this problem.
#
# **Module:** ADVI. **You have** a formula up to a constant, but no samples. **You get** a
# posterior. **Afterwards you can** derive and maximise the ELBO, and explain why the fit is too
# narrow.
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
        ["helpers.tools.colab", "01_advi"],
    ):
        pip = subprocess.run([sys.executable, "-m", *pip_step], capture_output=True)
        assert pip.returncode == 0, pip.stderr.decode()

# %%
import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor
from torch.distributions import Normal
from torch.quasirandom import SobolEngine

from helpers import check, confirm, hint, progress, reference, set_up, solution
from helpers.advi import diagrams, funnel, funnel_figures, inputs, units
from helpers.kit.bars import progress_bar
from helpers.kit.controls import slider, step_slider
from helpers.kit.errors import Diverged
from helpers.kit.explorer import explore
from helpers.kit.output import show_table
from helpers.kit.tables import with_digits
from helpers.kit.training import train

input_gradient = reference("input_gradient")  # from lesson 0

set_up()
funnel_figures.destination()

# %% [markdown]
# *Where we will end.* The blue contours are our target. On the left is the best Gaussian, which you
# will find. On the right is what the same method gives after one change of coordinates.
#
# ## The target: a funnel
#
# Suppose that we are unsure of a quantity $x$, and also unsure of its scale $e^y$:
#
# $$y \sim \mathcal N(0, \sigma^2), \qquad x \mid y \sim \mathcal N\big(0, (e^y)^2\big),
# \qquad \sigma = 1.35 .$$
#
# Where $y$ is large, $x$ spreads widely. Where $y$ is small, $x$ is squeezed into a thin neck. This
# is Neal's **funnel**, and it turns up in any model that learns a scale. It makes a good first target
# because it is hard for a Gaussian, and yet we know every answer exactly.
#
# ### Exercise 1.1: the funnel's log-density (7 minutes)
#
# A normal with mean $m$ and standard deviation $s$ has the log-density
#
# $$\log \mathcal N(v;\, m, s^2) = -\frac12 \Big(\frac{v - m}{s}\Big)^2 - \log s - \frac12 \log 2\pi ,$$
#
# and $\log p(x, y) = \log p(y) + \log p(x \mid y)$. Keep all the constants, so that $Z = 1$, and stay
# in log space. **Use torch operations on whole columns of `z`, with no loop over its rows.** We will
# differentiate your function at millions of points, and a loop would make this lesson run for up to an
# hour. In this and every exercise you may also use `torch.distributions`. Its `Normal`, imported above,
# takes $s$, whereas the notation $\mathcal N(m, s^2)$ shows the variance.

# %%
SIGMA = 1.35
LogDensity = Callable[[Tensor], Tensor]  # maps n points, shape (n, d), to n values, shape (n,)


# %%
def funnel_log_density(z: Tensor) -> Tensor:
    """Return log p(x, y), shape (n,), where x is `z[:, 0]` and y is `z[:, 1]`."""
    # BEGIN SOLUTION: about four lines
    x, y = z.unbind(1)
    scaled_x, scaled_y = x / y.exp(), y / SIGMA
    return -0.5 * (scaled_x * scaled_x + scaled_y * scaled_y) - y - math.log(2 * math.pi * SIGMA)
    # END SOLUTION


# %%
check(funnel_log_density)

# %% [markdown]
# From here on we pretend that this function is all we have. The method may evaluate it and
# differentiate it, and nothing else.
#
# ## The approximation: a Gaussian that we can move
#
# Our stand-in for the target is a Gaussian $q$ with independent coordinates, known as a **diagonal**
# or **mean-field** Gaussian. In $d$ dimensions it has a mean $m_j$ and a standard deviation $s_j$ for
# each coordinate $j$. We store $\log s$, so that no step of an optimiser can make $s$ negative.
#
# We will need to know how a draw from $q$ changes when $m$ and $s$ do. That sounds impossible, since a
# draw is random. The **reparameterisation trick** draws the randomness first, from a distribution
# with no parameters, and then shifts and scales it:
#
# $$\varepsilon \sim \mathcal N(0, I), \qquad z = m + s \odot \varepsilon ,$$
#
# where $\odot$ multiplies coordinate by coordinate. With $\varepsilon$ held still, $z$ is an ordinary
# function of $m$ and $s$, and autograd can differentiate it.
#
# ### Exercise 1.2: draws that carry gradients (5 minutes)
#
# Every draw and every coordinate needs noise of its own, and so does every call.


# %%
def diag_gaussian_sample(mean: Tensor, log_std: Tensor, n: int) -> Tensor:
    """Return n draws, shape (n, d), differentiable in `mean` and `log_std`, both of shape (d,)."""
    # BEGIN SOLUTION: two lines; `torch.randn(..., dtype=mean.dtype)` gives the noise
    noise = torch.randn(n, len(mean), dtype=mean.dtype)
    return mean + log_std.exp() * noise
    # END SOLUTION


# %%
check(diag_gaussian_sample)

# %% [markdown]
# ### Exercise 1.3: the density of $q$ (5 minutes)
#
# Independent coordinates multiply, so their log-densities add:
#
# $$\log q(z) = \sum_{j=1}^d \Big[ -\frac12 \Big(\frac{z_j - m_j}{s_j}\Big)^2
# - \log s_j - \frac12 \log 2\pi \Big] .$$
#
# Stay in log space, so that a point far from the mean gets a finite answer.


# %%
def diag_gaussian_log_prob(z: Tensor, mean: Tensor, log_std: Tensor) -> Tensor:
    """Return log q at each row of `z`: (n, d) to (n,), differentiable in all three arguments."""
    # BEGIN SOLUTION: two or three lines
    squared_distance = ((z - mean) / log_std.exp()).square().sum(1)
    return -0.5 * squared_distance - (log_std.sum() + 0.5 * len(mean) * math.log(2 * math.pi))
    # END SOLUTION


# %%
check(diag_gaussian_log_prob)

# %% [markdown]
# ## The objective: the ELBO
#
# Write $\tilde p$ for the function that we can evaluate, and $p = \tilde p / Z$ for the density that
# we want. We would like to minimise $\mathrm{KL}(q \,\|\, p)$. It seems to need $Z$, but look at
# where $Z$ goes:
#
# $$\begin{aligned}
# \mathrm{KL}(q \,\|\, p) &= \mathbb{E}_q\big[\log q(z) - \log \tilde p(z) + \log Z\big] \\
# &= \log Z - \underbrace{\mathbb{E}_q\big[\log \tilde p(z) - \log q(z)\big]}_{\mathrm{ELBO}(q)} .
# \end{aligned}$$
#
# This one line tells us two things.
#
# 1. $\log Z$ does not depend on $q$. So **raising the ELBO lowers the KL**, by the same amount.
# 2. A KL is never negative, so $\mathrm{ELBO} \le \log Z$. Hence the name: *evidence lower bound*.

# %%
diagrams.elbo_gap()

# %% [markdown]
# *The gap.* As $q$ slides along, the ELBO and the KL always add up to $\log Z$. We can measure only
# the ELBO. At its top a gap remains, because this $q$ is too narrow wherever it stands.
#
# We have met the ELBO before. $\log \tilde p - \log q$ is the log of an importance weight, and in lesson 0
# the mean of these **log-weights** fell short of $\log Z$ by a KL. The ELBO's two terms pull against
# each other. The first, $\mathbb{E}_q[\log \tilde p]$, wants all of $q$ on the highest peak. The
# second, $-\mathbb{E}_q[\log q]$, is the **entropy** of $q$, and wants it spread out.
#
# ### Exercise 1.4: estimate the ELBO (6 minutes)
#
# Use your last two functions, with one set of $n$ draws for both terms:
#
# $$\mathrm{ELBO} \approx \frac1n \sum_{i=1}^n \big[\log \tilde p(z_i) - \log q(z_i)\big],
# \qquad z_i \sim q .$$


# %%
def elbo(log_density: LogDensity, mean: Tensor, log_std: Tensor, n: int) -> Tensor:
    """Return a scalar estimate of the ELBO from n draws, differentiable in `mean` and `log_std`."""
    # BEGIN SOLUTION: two lines
    z = diag_gaussian_sample(mean, log_std, n)
    return (log_density(z) - diag_gaussian_log_prob(z, mean, log_std)).mean()
    # END SOLUTION


# %%
check(elbo)

# %% [markdown]
# ### Be the optimiser
#
# Our funnel has $\log Z = 0$, so its ELBO is exactly $-\mathrm{KL}$, and a perfect fit would score 0.
# Move the four sliders to get as high as you can. The orange ellipses lie one and two standard
# deviations from the mean of $q$. The histogram shows the log-weights of single draws, and red
# crosses mark the draws with the lowest. The score is an estimate, and while it is low it can be off by
# a nat or more.
#
# **Predict** first: the true standard deviation of $y$ is 1.35, and the slider starts there. Should
# it stay?

# %%
hand_picture = funnel_figures.HandFit(funnel_log_density)


@explore(
    hand_picture,
    mean_x=slider("mean of x", -2.0, 2.0, value=0.5, step=0.05),
    std_x=slider("std of x", 0.1, 2.5, value=0.8, step=0.05),
    mean_y=slider("mean of y", -2.0, 2.0, value=0.5, step=0.05),
    std_y=slider("std of y", 0.1, 1.5, value=1.35, step=0.05),
)
def fit_by_hand(mean_x: float, std_x: float, mean_y: float, std_y: float) -> None:
    mean, log_std = torch.tensor([mean_x, mean_y]), torch.tensor([std_x, std_y]).log()
    z = diag_gaussian_sample(mean, log_std, 2000)
    terms = funnel_log_density(z) - diag_gaussian_log_prob(z, mean, log_std)
    hand_picture.show(mean, log_std, z, terms, elbo(funnel_log_density, mean, log_std, 20_000))


# %% [markdown]
# <details><summary>What we saw</summary>
#
# Nobody gets past about $-0.77$, and the best standard deviation for $y$ is less than half the true
# one. At 1.35 the ELBO is far lower. Most draws are fine, but a few land low down,
# *beside* the neck, where $\log p$ is hugely negative. They are the lower red crosses, and they drag
# the mean far below the bulk of the histogram. Remember them: they explain most of this lesson.
#
# </details>
#
# ## Let the gradient do it
#
# Four sliders were hard enough, and a real model has thousands. But your `elbo` is differentiable, so
# we can hand it to an optimiser. We use Adam, and lower its learning rate to zero as we go: each
# gradient is noisy, and ever smaller steps average the noise away. `train` is the course's one
# training loop, the usual *loss, backward, step* with a live picture.
#
# Adam steps along a running average of the gradient, divided by the root of a running average of its
# square. `betas` says how much of each average survives a step. `fused=True` only makes it faster.


# %%
def maximise(
    objective: Callable[[], Tensor],
    parameters: list[Tensor],
    steps: int,
    learning_rate: float,
    **display: Any,
) -> list[float]:
    """Climb a noisy objective, and return its value at each step."""
    # A short run needs a short memory, to get over one unlucky gradient in time.
    memory = (0.5, steps / (steps + 16))
    optimizer = torch.optim.Adam(parameters, learning_rate, betas=memory, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: (1 - step / steps) ** 2)
    losses = train(lambda: -objective(), optimizer, steps, schedule=schedule, **display)
    return [-loss for loss in losses]


# %% [markdown]
# We start from a poor guess and use 40 draws a step. The fit takes a fraction of a second, so we slow
# it down to watch.

# %%
steps = 200
mean = torch.tensor([2.5, 2.0], requires_grad=True)
log_std = torch.tensor([-1.5, -1.5], requires_grad=True)
history: list[tuple[Tensor, Tensor, Tensor]] = []


def recorded_elbo() -> Tensor:
    """Return your estimate of the ELBO, and note this step's q and draws for the pictures."""
    draws = []

    def recorded_funnel(z: Tensor) -> Tensor:
        draws.append(z.detach())
        return funnel_log_density(z)

    estimate = elbo(recorded_funnel, mean, log_std, n=40)
    history.append((mean.detach().clone(), log_std.detach().clone(), torch.cat(draws)))
    return estimate


live_picture = funnel_figures.Optimisation(funnel_log_density, steps)
elbos = maximise(
    recorded_elbo,
    [mean, log_std],
    steps,
    learning_rate=0.1,
    watch=lambda losses: live_picture.show(*history[-1], [-loss for loss in losses]),
    slow_to=4.0,
)

# %% [markdown]
# The dots are the very draws that each step used. Now replay the fit at your own pace.
#
# **Predict:** the estimated ELBO on the right is sometimes above the best that you managed by hand.
# Has the optimiser beaten you there?

# %%
replay_picture = funnel_figures.Optimisation(funnel_log_density, steps=len(elbos))
replay_slider = step_slider("step", range(1, len(elbos) + 1), value=math.ceil(len(elbos) / 10))


@explore(replay_picture, step=replay_slider, play="step")
def replay(step: int) -> None:
    replay_picture.show(*history[step - 1], elbos[:step])


# %% [markdown]
# <details><summary>What we saw</summary>
#
# First $q$ widens and slides towards the middle. Then it jitters, less and less as the learning rate
# falls. The estimate goes on jumping even when $q$ has stopped, because it comes from just 40 draws.
# Its high points are lucky draws, not better fits. The bound holds for the expectation only: an
# estimate from very few draws can even exceed $\log Z$.
#
# </details>
#
# ## Why reparameterise?
#
# There is another way to differentiate an expectation, which leaves the draws alone and differentiates
# their probability. Since $\nabla q = q\, \nabla \log q$, the gradient with respect to the mean is
#
# $$\nabla_m \mathrm{ELBO} = \mathbb{E}_q\Big[\big(\log \tilde p(z) - \log q(z)\big)\,
# \nabla_m \log q(z)\Big],
# \qquad \nabla_m \log q(z) = \frac{z - m}{s^2} .$$
#
# (The product rule gives one more term, $-\mathbb{E}_q[\nabla_m \log q]$, which is zero because
# $z - m$ averages zero.) The factor $\nabla_m \log q$ is called the *score*, and this is the
# **score-function** estimator, or REINFORCE. It says: move towards the draws with a high log-weight.
# It never differentiates $\tilde p$, so it also works for discrete unknowns.
#
# The reparameterised estimator reads the slope of the target directly. Moving $m$ moves every draw
# with it and leaves the entropy alone, so
#
# $$\nabla_m \mathrm{ELBO} = \mathbb{E}_q\big[\nabla_z \log \tilde p(z)\big] .$$
#
# ### Exercise 1.5: the score-function gradient (8 minutes)
#
# For each draw, return its log-weight times its score: what stands inside the first expectation. Do
# not average, because we want to see the spread. You need no autograd. We will pass 400,000
# draws, so build no $n \times n$ matrix.


# %%
def score_function_gradient(
    log_density: LogDensity, z: Tensor, mean: Tensor, log_std: Tensor
) -> Tensor:
    """Return each draw's estimate of the ELBO's gradient in `mean`: z of shape (n, d) to (n, d)."""
    # BEGIN SOLUTION: three lines; `v[:, None]` turns shape (n,) into (n, 1)
    log_weight = log_density(z) - diag_gaussian_log_prob(z, mean, log_std)
    score = (z - mean) / (2 * log_std).exp()
    return log_weight[:, None] * score
    # END SOLUTION


# %%
check(score_function_gradient)

# %% [markdown]
# Both estimators are right on average. Below, each makes 2,000 estimates of the same gradient, from 40
# draws apiece. Our $q$ has the widths of the best Gaussian, and *is* the best Gaussian while its mean
# of $y$ is 0. In a real model $\log Z$ is not 0 but some large unknown number, so the other slider adds
# a constant to the log-density.
#
# **Predict:** a constant cannot change the true gradient. Can it change either histogram?


# %%
def both_gradients(log_z: float, mean_y: float, n: int) -> tuple[Tensor, Tensor]:
    """Return n single-draw estimates by each method, of the gradient in the mean of y."""

    def shifted_funnel(z: Tensor) -> Tensor:
        return funnel_log_density(z) + log_z

    mean, log_std = torch.tensor([0.0, mean_y]), funnel.best_gaussian()[1]
    z = diag_gaussian_sample(mean, log_std, n)
    by_score = score_function_gradient(shifted_funnel, z, mean, log_std)
    return by_score[:, 1], input_gradient(shifted_funnel, z)[:, 1]


gradient_picture = funnel_figures.GradientSpread()


@explore(
    gradient_picture,
    log_z=slider("log Z", -20.0, 20.0, value=-10.0, step=0.5),
    mean_y=slider("mean of y", 0.0, 2.0, value=0.0, step=0.1),
)
def explore_gradients(log_z: float, mean_y: float) -> None:
    by_score, reparameterised = both_gradients(log_z, mean_y, n=2000 * 40)
    gradient_picture.show(by_score.view(-1, 40).mean(1), reparameterised.view(-1, 40).mean(1))


# %% [markdown]
# People who use the score function first subtract the log-weights' mean, called a **baseline**, which
# cancels any constant. A fair race must allow that. The table shows how many times larger the score
# function's variance is than the reparameterised one, for the gradient in the mean of $y$, at the best
# Gaussian and on the way there.


# %%
def variance_ratios(mean_y: float) -> list[float]:
    """Return the ratio with a baseline, and then without one for log Z = 0, −10 and −100."""
    # Adding the KL makes the log-weights average 0, just as a perfect baseline would.
    kl = funnel.kl(torch.tensor([0.0, mean_y]), funnel.best_gaussian()[1])
    ratios = []
    for log_z in (kl, 0, -10, -100):
        with torch.random.fork_rng(devices=[]):  # every column gets the same draws
            by_score, reparameterised = both_gradients(log_z, mean_y, n=400_000)
        ratios.append((by_score.var() / reparameterised.var()).item())
    return ratios


at_best, on_the_way = variance_ratios(0.0), variance_ratios(1.0)
show_table(
    ["", "With a baseline", "log Z = 0", "log Z = −10", "log Z = −100"],
    [("the best Gaussian", *at_best), ("mean of y at 1", *on_the_way)],
    digits=1,
)
mean_by_score, mean_by_slope = (each.mean() for each in both_gradients(0, 1.0, n=400_000))
confirm(abs(mean_by_score - mean_by_slope) < 0.05, "the two estimators agree on average.")
confirm(1.2 < at_best[0] < 10, "at the best Gaussian, a baseline leaves only a small factor.")
confirm(on_the_way[0] > at_best[0], "the factor is larger on the way there.")
confirm(min(at_best[3], on_the_way[3]) > 500, "without a baseline, a large constant is ruinous.")

# %% [markdown]
# <details><summary>What we saw</summary>
#
# The reparameterised estimate ignores the constant, because a slope does. The score-function estimate
# multiplies the constant by a random number with mean zero, which adds nothing but noise. For a large
# constant its variance grows with the *square*, and a variance 1,000 times larger needs 1,000 times
# the draws.
#
# With a baseline the race is much closer. Reparameterising still wins, but at the best Gaussian, where
# a fit spends most of its steps, only by a factor of 2 or 3. There $q$ comes near the neck, whose
# steep slopes make the reparameterised estimate noisy too. The ratio is no constant of nature: it
# depends on the target and on $q$.
#
# </details>
#
# **A good place to stop.** You have built ADVI and fitted the funnel with it. The second half asks how
# good that fit is, and how to make it better.
#
# ## How close did we get?
#
# For this target the KL has a closed form:
#
# $$\mathrm{KL} = m_y + \frac{s_x^2 + m_x^2}{2}\, e^{2 s_y^2 - 2 m_y} + \frac{m_y^2 + s_y^2}{2\sigma^2}
# + \log \frac{\sigma}{s_x s_y} - 1 .$$
#
# Setting its derivatives to zero gives the best diagonal Gaussian:
#
# $$m = 0, \qquad s_y^2 = \frac{\sigma^2}{1 + 2\sigma^2}, \qquad s_x = e^{-s_y^2}, \qquad
# \mathrm{KL} = \tfrac12 \log(1 + 2\sigma^2) = 0.768 .$$
#
# <details><summary>Deriving the KL</summary>
#
# We need two facts about $v \sim \mathcal N(m, s^2)$. The first is $\mathbb{E}[v^2] = m^2 + s^2$. The
# second is the mean of a log-normal,
#
# $$\mathbb{E}[e^{tv}] = e^{tm + t^2 s^2 / 2} .$$
#
# To see it, write $v = m + s \varepsilon$ and complete the square:
# $ts\varepsilon - \varepsilon^2 / 2 = t^2 s^2 / 2 - (\varepsilon - ts)^2 / 2$. The last term is a
# shifted normal, which still integrates to 1.
#
# Now average each part of $\log q - \log p$. Under $q$, $x$ and $y$ are independent, so the mean of
# $x^2 e^{-2y}$ is a product of two means:
#
# $$\begin{aligned}
# \mathbb{E}_q[\log q] &= -1 - \log (s_x s_y) - \log 2\pi \\
# -\mathbb{E}_q[\log p(y)] &= \frac{m_y^2 + s_y^2}{2\sigma^2} + \log \sigma + \tfrac12 \log 2\pi \\
# -\mathbb{E}_q[\log p(x \mid y)] &= \tfrac12 (m_x^2 + s_x^2)\, e^{2 s_y^2 - 2 m_y} + m_y
# + \tfrac12 \log 2\pi .
# \end{aligned}$$
#
# The three lines add up to the KL.
#
# </details>
#
# <details><summary>Finding its minimum</summary>
#
# $m_x$ appears only as a square, so $m_x = 0$. Write $A = s_x^2\, e^{2 s_y^2 - 2 m_y}$, and take the
# other three in turn:
#
# | Derivative in | Set to zero | Gives |
# |:--|:--|:--|
# | $\log s_x$ | $A - 1 = 0$ | $A = 1$ |
# | $m_y$ | $1 - A + m_y / \sigma^2 = 0$ | $m_y = 0$ |
# | $\log s_y$ | $2 A s_y^2 + s_y^2 / \sigma^2 - 1 = 0$ | $s_y^2 = \sigma^2 / (1 + 2\sigma^2)$ |
#
# Then $A = 1$ means $s_x = e^{-s_y^2}$. Put these back, and everything cancels except
# $\log (\sigma / s_y) = \tfrac12 \log (1 + 2\sigma^2)$.
#
# </details>
#
# So there are two gaps. The **optimisation gap** lies between our fit and the best Gaussian, and the
# **approximation gap** of 0.768 nats between the best Gaussian and the target. We close them in turn.
#
# The first comes from noise. Random draws clump and leave holes. A **Sobol sequence** is a list of
# points in the unit cube built to do neither, and the normal's inverse cumulative distribution
# function $\Phi^{-1}$ turns each uniform coordinate $u$ into normal noise, $\varepsilon = \Phi^{-1}(u)$.

# %%
funnel_figures.two_kinds_of_points(torch.rand(256, 2), SobolEngine(2, scramble=True).draw(256))

# %% [markdown]
# Each of the 64 squares should hold four points. The Sobol points manage exactly that.
#
# ### Exercise 1.6: the ELBO from evenly spread points (6 minutes)
#
# Make the noise from `u`, and draw nothing yourself. Only the first term of the ELBO needs the points at
# all, because a Gaussian's entropy is known exactly:
#
# $$\mathrm{ELBO} \approx \frac1n \sum_{i=1}^n \log \tilde p(z_i)
# + \sum_{j=1}^d \log s_j + \frac d2 \log (2 \pi e) .$$
#
# `torch.special.ndtri` is $\Phi^{-1}$. It is infinite at 0 and 1, so first clamp `u` to
# $[10^{-6},\, 1 - 10^{-6}]$.


# %%
def elbo_from_uniforms(log_density: LogDensity, mean: Tensor, log_std: Tensor, u: Tensor) -> Tensor:
    """Return a differentiable scalar estimate of the ELBO from `u`, shape (n, d), in [0, 1]."""
    # BEGIN SOLUTION: three lines
    noise = torch.special.ndtri(u.clamp(1e-6, 1 - 1e-6))
    entropy = log_std.sum() + 0.5 * len(mean) * math.log(2 * math.pi * math.e)
    return log_density(mean + log_std.exp() * noise).mean() + entropy
    # END SOLUTION


# %%
check(elbo_from_uniforms)

# %% [markdown]
# Here is the whole method in one function, which we will use from now on. `scramble=True` shuffles
# the points at random in a way that keeps them even, so the estimate stays right on average. We then
# race it against random draws, with the same start, steps and number of points.


# %%
def fit_gaussian(
    log_density: LogDensity, d: int, steps: int = 25, n: int = 2048, learning_rate: float = 0.25
) -> tuple[Tensor, Tensor]:
    """Return the mean and log std of the diagonal Gaussian that ADVI fits in d dimensions."""
    mean = torch.zeros(d, requires_grad=True)
    log_std = torch.full((d,), -1.0, requires_grad=True)
    points = SobolEngine(d, scramble=True)
    maximise(
        lambda: elbo_from_uniforms(log_density, mean, log_std, points.draw(n)),
        [mean, log_std],
        steps,
        learning_rate,
    )
    return mean.detach(), log_std.detach()


# %%
def fit_with_random_draws() -> tuple[Tensor, Tensor]:
    """Do the same from the same start and on the same budget, with your first `elbo`."""
    start = [torch.zeros(2, requires_grad=True), torch.full((2,), -1.0, requires_grad=True)]
    maximise(lambda: elbo(funnel_log_density, start[0], start[1], 2048), start, 25, 0.25)
    return start[0].detach(), start[1].detach()


random_gap, sobol_gap = (
    torch.tensor([funnel.kl(*fit()) - funnel.LEAST_KL for _ in range(21)]).median()
    for fit in (fit_with_random_draws, lambda: fit_gaussian(funnel_log_density, d=2))
)
confirm(
    sobol_gap < 0.001 and sobol_gap < random_gap,
    f"over 21 fits, the median gap is {random_gap:.5f} with random draws, {sobol_gap:.5f} with Sobol.",
)

# %% [markdown]
# At the same cost, the evenly spread points end nearer the optimum. Here are our fits side by side.

# %%
fits = {
    f"40 random draws, {len(elbos)} steps": (mean.detach(), log_std.detach()),
    "2,048 Sobol points, 25 steps": fit_gaussian(funnel_log_density, d=2),
    "the best Gaussian": funnel.best_gaussian(),
}
show_table(
    ["", "mean x", "mean y", "std x", "std y", "KL"],
    [(name, *m.tolist(), *s.exp().tolist(), funnel.kl(m, s)) for name, (m, s) in fits.items()]
    + [("the funnel itself", 0.0, 0.0, math.exp(SIGMA**2), SIGMA, 0.0)],
    digits=4,
)

# %% [markdown]
# ## Where it fails: the fit is too narrow
#
# The optimisation gap is gone, so look at the last row. The best Gaussian has less than half the true
# spread in $y$, and a ninth of it in $x$. Reported as a posterior, it would be badly overconfident,
# and no amount of training would help.
#
# The cause is the direction of the KL. Ours, $\mathrm{KL}(q \,\|\, p)$, is called the **reverse KL**,
# and $\mathrm{KL}(p \,\|\, q)$ the **forward KL**. The reverse KL averages over $q$, so $q$ pays heavily
# for going where $p$ is small, and pays little for *missing* places where $p$ is large. One width in
# $x$ has to serve at every height. Reaching down the neck would need a tiny width, and filling the
# mouth a huge one. So $q$ stays in the middle and does neither. A tilted Gaussian would do no better,
# since the funnel is symmetric and has no correlation to capture.
#
# ### Turn up the temperature
#
# **Tempering** replaces $\tilde p$ by $\tilde p^{1/T}$, which divides the log-density by a temperature
# $T$. A high $T$ flattens the target, and is often used to help a search escape from a poor peak. We
# no longer know $Z$, and ADVI does not mind. Each move of this slider runs a whole new fit.
#
# **Predict:** dividing by $T$ cannot move the highest point, marked by a cross. Will the fit stay
# where it is, too?

# %%
tempered_picture = funnel_figures.Tempered()


@explore(tempered_picture, temperature=slider("temperature T", 0.2, 1.8, value=1.5, step=0.05))
def explore_temperature(temperature: float) -> None:
    def tempered(z: Tensor) -> Tensor:
        return funnel_log_density(z) / temperature

    tempered_picture.show(tempered, *fit_gaussian(tempered, d=2, steps=100, n=512))


# %%
hot_mean, _ = fit_gaussian(lambda z: funnel_log_density(z) / 1.5, d=2, steps=150)
confirm(abs(hot_mean[1] - SIGMA**2 / 2) < 0.05, f"at T = 1.5 the mean of y is {hot_mean[1]:.2f}.")

# %% [markdown]
# <details><summary>What we saw</summary>
#
# The fit climbs away from the peak. Mass is density times volume, and the volume is up in the mouth:
# once the density is flatter, the volume wins. Integrating $x$ out shows that $y$ is now
# $\mathcal N(\sigma^2 (T - 1),\, \sigma^2 T)$, whose mean is 0.91 at $T = 1.5$. As $T$ falls towards 0
# the fit shrinks onto the peak at $y = -\sigma^2$. Even at $T = 1$ the most probable point is not where
# most of the probability is. ADVI follows the mass, and at every temperature it is too narrow.
#
# </details>
#
# <details><summary>Integrating x out</summary>
#
# Divide your log-density by $T$, and drop the constants:
#
# $$\tilde p^{1/T} \propto \exp\Big(-\frac{y^2}{2\sigma^2 T} - \frac yT\Big)\,
# \exp\Big(-\frac{x^2}{2 T e^{2y}}\Big) .$$
#
# The second factor is a bell of width $\sqrt T e^y$, so its integral over $x$ is proportional to $e^y$.
# That is the volume. It adds $y$ to the first exponent, and we complete the square:
#
# $$-\frac{y^2}{2\sigma^2 T} + \frac{T - 1}{T}\, y
# = -\frac{\big(y - \sigma^2 (T - 1)\big)^2}{2\sigma^2 T} + \text{constant} .$$
#
# </details>
#
# ## The cure: change coordinates
#
# We cannot bend the Gaussian, but we can bend the space that it lives in. Measure $x$ in units of its
# own scale, $\tilde x = x / e^y$, and fit $q$ to $w = (\tilde x, y)$. This is called **non-centring**.
#
# A density is probability *per unit of volume*, so a change of coordinates changes it. The map back to
# $z = (\tilde x\, e^y,\ y)$ stretches a small patch by a factor $|\det J|$, where the **Jacobian** $J$
# is the matrix of derivatives $\partial z_i / \partial w_j$. The patch holds the same probability in
# both coordinates, so
#
# $$\log p_w(w) = \log p_z\big(z(w)\big) + \log |\det J|, \qquad
# J = \begin{pmatrix} e^y & \tilde x\, e^y \\ 0 & 1 \end{pmatrix} .$$
#
# ### Exercise 1.7: non-centre the funnel (7 minutes)
#
# Return $z$ and $\log |\det J|$ for each row of `w`. Both must be differentiable.


# %%
def from_non_centred(w: Tensor) -> tuple[Tensor, Tensor]:
    """Map rows (x̃, y) to rows (x, y), shape (n, 2), and also return log |det J|, shape (n,)."""
    # BEGIN SOLUTION: two or three lines; `torch.stack([a, b], dim=1)` makes two columns
    scaled_x, y = w.unbind(1)
    return torch.stack([scaled_x * y.exp(), y], dim=1), y
    # END SOLUTION


# %%
check(from_non_centred)

# %% [markdown]
# **Predict:** what shape will the target have in $w$, and how much of the 0.768 nats will be left?


# %%
def non_centred_log_density(w: Tensor) -> Tensor:
    z, log_jacobian = from_non_centred(w)
    return funnel_log_density(z) + log_jacobian


w_mean, w_log_std = fit_gaussian(non_centred_log_density, d=2, steps=60)
many_points = SobolEngine(2, scramble=True).draw(2**17)
remaining_kl = -elbo_from_uniforms(non_centred_log_density, w_mean, w_log_std, many_points)
confirm(abs(remaining_kl) < 0.001, f"the KL is now {abs(remaining_kl):.4f} nats.")

w = diag_gaussian_sample(w_mean, w_log_std, 600)
funnel_figures.non_centring(non_centred_log_density, funnel_log_density, w, from_non_centred(w)[0])

# %% [markdown]
# <details><summary>What we saw</summary>
#
# None of it. The log-Jacobian, $y$, cancels the $-y$ in $\log p(x \mid y)$, and what remains *is* a
# diagonal Gaussian, with standard deviations 1 and 1.35. The draws that we map back fill both the neck
# and the mouth. Real posteriors are seldom cured so completely. But the choice of coordinates is part of
# the method, and often matters more than the optimiser. In lesson 3 a neural network learns the change
# of coordinates for us.
#
# </details>
#
# ## Where it fails: plain momentum
#
# We chose Adam without saying why. The ADVI example in the JAX repository, on which this lesson's
# problem is based, fits the same funnel by gradient descent with momentum: learning rate 0.1, momentum
# 0.9, 40 draws a step, 100 steps, starting from a standard normal. Those are everyday settings. We run
# them 40 times, and Adam 40 times with the same rate, number of draws and start. Adam has a short
# memory, as in `maximise`; delete `betas` in the cell below to see whether that matters. One rate need
# not suit both, so momentum also gets 40 runs at a tenth of it. The 120 runs take several seconds.
#
# **Predict:** what share of the everyday momentum runs will go wrong: one in a hundred, one in ten,
# or most?


# %%
def one_run(make_optimizer: Callable[[list[Tensor]], torch.optim.Optimizer]) -> Tensor:
    """Return the mean and log std before each step, shape (steps, 2, 2), until the loss overflows."""
    mean, log_std = torch.zeros(2, requires_grad=True), torch.zeros(2, requires_grad=True)
    path = []

    def loss() -> Tensor:
        path.append(torch.stack([mean, log_std]).detach())
        return -elbo(funnel_log_density, mean, log_std, n=40)

    with suppress(Diverged, ValueError):  # torch.distributions refuses a NaN with a ValueError
        train(loss, make_optimizer([mean, log_std]), steps=100)
    return torch.stack(path)


optimisers = {
    "momentum": lambda p: torch.optim.SGD(p, 0.1, momentum=0.9),
    "momentum at 0.01": lambda p: torch.optim.SGD(p, 0.01, momentum=0.9),
    "Adam": lambda p: torch.optim.Adam(p, 0.1, betas=(0.5, 0.9)),
}
runs = {
    name: [one_run(make) for _ in progress_bar(range(40), name)]
    for name, make in optimisers.items()
}
lost = {name: sum(not funnel.kl(*path[-1]) < 3 for path in paths) for name, paths in runs.items()}
confirm(
    lost["momentum"] >= 16 and lost["Adam"] <= 1,
    f"{lost['momentum']} momentum runs and {lost['Adam']} Adam runs end above 3 nats, or in NaN.",
)
confirm(
    lost["momentum at 0.01"] <= 8,
    f"at the lower rate, momentum loses {lost['momentum at 0.01']}.",
)
funnel_figures.optimiser_runs(runs)

# %% [markdown]
# <details><summary>What we saw</summary>
#
# Most: about two runs in three go wrong, and the red crosses beside the neck are to blame. The slope
# of $\log p$ in $y$ contains $x^2 e^{-2y}$. For a draw at $(2, -3)$ that is about 1,600, which is 40
# even after averaging with 39 ordinary draws.
#
# A plain step is proportional to the gradient, and momentum of 0.9 repeats it until it has been applied
# $1 / (1 - 0.9) = 10$ times over. So that one draw alone would move the mean of $y$ by
# $0.1 \times 40 \times 10 = 40$, and shrink the widths by many powers of ten. Some runs are still
# crawling back at step 100. Others overshoot on the way back and land in the neck, where the next
# gradient is exponentially larger, and soon a float overflows.
#
# Adam divides each gradient by its own recent size, so a step is never much more than the learning
# rate. A wild draw costs it one bad step. Here Adam's rate stays at 0.1, so it goes on jittering above
# the optimum: the decay in `maximise` is what removes that. Momentum works too, at a rate ten times
# lower. Adam's advantage is that we did not have to search for that rate.
#
# </details>
#
# How wild can a gradient be? We take 5,000 of them at the starting point, from 40 draws each. A
# learning rate that suits the typical one is far too large for the worst.

# %%
slopes = input_gradient(funnel_log_density, torch.randn(5000 * 40, 2))[:, 1]
sizes = slopes.view(-1, 40).mean(1).abs()
confirm(
    sizes.max() > 20 * sizes.median(),
    f"of 5,000 gradients, the typical one is {sizes.median():.1f} and the worst {sizes.max():.0f}.",
)

# %% [markdown]
# ## Going further: ADVI with a pencil
#
# Some targets let us maximise the ELBO exactly, which makes them good tests of a program. Here is one.
# If a rate has a Gamma distribution with shape $a$ and mean $a / b$, then its logarithm $z$ has
#
# $$\log \tilde p(z) = a z - b\, e^z .$$
#
# ### Exercise 1.8: derive the best Gaussian (12 minutes)
#
# This time we give no formula. On paper, write the ELBO of $q = \mathcal N(m, s^2)$ for this target,
# with no expectation left in it, and find the $m$ and $s$ that maximise it. The folded derivations under
# *How close did we get?* have every tool that you need. Then code your result, with no optimiser.


# %%
def best_gaussian_for_log_rate(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """Return the best m and log s, each (d,), for d separate targets with positive `a` and `b`."""
    # BEGIN SOLUTION: one or two lines, after a few on paper
    return (a / b).log() - 0.5 / a, -0.5 * a.log()
    # END SOLUTION


# %%
check(best_gaussian_for_log_rate)

# %% [markdown]
# **Predict:** the target peaks at $z = \log (a / b)$, and falls more steeply on the right. On which side
# of the peak will the optimiser put $m$?

# %%
shapes = torch.tensor([1.0, 3.0, 10.0])
by_pencil = torch.stack(best_gaussian_for_log_rate(shapes, torch.ones(3)))
by_advi = torch.stack(fit_gaussian(lambda z: (shapes * z - z.exp()).sum(1), d=3, steps=200))
show_table(
    ["a (with b = 1)", "Peak", "Your m", "ADVI's m", "Your log s", "ADVI's log s"],
    torch.stack(
        [shapes, shapes.log(), by_pencil[0], by_advi[0], by_pencil[1], by_advi[1]]
    ).T.tolist(),
)
confirm((by_pencil - by_advi).abs().max() < 0.02, "the optimiser finds what you derived.")
confirm((by_advi[0] < shapes.log()).all(), "the fit stands left of the peak, away from the cliff.")

# %% [markdown]
# ## Recap
#
# - $\mathrm{ELBO} = \log Z - \mathrm{KL}(q \,\|\, p)$, so we can approach a density without knowing $Z$.
# - Writing a draw as $m + s \odot \varepsilon$ gives quieter gradients here than the score function
#   does, and needs no baseline. Evenly spread noise helps again.
# - The reverse KL prefers missing mass to covering empty space, so fits tend to be too narrow.
# - Better coordinates can close a gap that no optimiser can. Remember the log-Jacobian.
# - Gradients of the ELBO can have heavy tails. Use an optimiser whose steps are bounded.

# %% [markdown]
# ### Question 1.1
#
# A colleague's ELBO has been flat at $-312.4$ for thousands of steps. "It has converged," they say,
# "so the posterior is accurate." What does the flat curve show, and what does it not?

# %% [markdown]
# **Your answer:**

# %% [markdown]
# <details><summary>Model answer</summary>
#
# It suggests that the optimisation gap is small, at least around this local optimum. It says nothing
# about the approximation gap. The two add up to $\log Z - \mathrm{ELBO}$, and $\log Z$ is unknown: the KL
# could be 0.01 or 100. Our funnel's ELBO also went flat, with a spread nine times too small.
#
# </details>
#
# <details><summary>Rubric</summary>
#
# - **Full marks:** separates the two gaps: a flat curve suggests that the optimiser has finished,
#   but the KL stays unknown because $\log Z$ is.
# - **Half:** says that convergence is not accuracy, without the unknown $\log Z$.
# - **None:** agrees with the colleague, or reads $-312.4$ as a measure of the error.
#
# </details>

# %% [markdown]
# ### Question 1.2
#
# Minimising the other direction, $\mathrm{KL}(p \,\|\, q)$, gives the Gaussian with the true means and
# variances. Why do we not use it here?

# %% [markdown]
# **Your answer:**

# %% [markdown]
# <details><summary>Model answer</summary>
#
# It is an expectation under $p$, so estimating it needs draws from $p$, and those are what we lack.
# $\mathrm{KL}(q \,\|\, p)$ needs only draws from $q$ and values of $\tilde p$. When we do have samples
# and no formula, the other direction is the natural one: it is maximum likelihood, and lesson 3 uses it.
#
# </details>
#
# <details><summary>Rubric</summary>
#
# - **Full marks:** says that $\mathrm{KL}(p \,\|\, q)$ is an expectation under $p$, from which we
#   cannot draw, whereas ours needs only draws from $q$ and values of $\tilde p$.
# - **Half:** calls it intractable, without saying which draws are missing.
# - **None:** says only that the KL is not symmetric, or that its fit is too wide.
#
# </details>
#
# ## Your own density
#
# Replace this banana with any differentiable log-density on all of $\mathbb{R}^d$, and set `my_d`.
# Adam's steps have a fixed size, so we first find roughly where the mass lies and how wide it is, by
# a search on your ELBO that does not mind the units. Then we fit in those units: one more change of
# coordinates. The cell says so if the fit has not converged, or if its log-weights show that the density
# is far from a diagonal Gaussian. Our banana sets off that second warning, and rightly: the true
# standard deviations are 1 and 0.87.


# %%
def my_log_density(z: Tensor) -> Tensor:
    x, y = z[:, 0], z[:, 1]
    return -0.5 * x**2 - 2 * (y - x**2 / 2) ** 2


my_d = 2
inputs.require_usable(my_log_density, my_d)
my_centre, my_scale = units.centre_and_scale(elbo_from_uniforms, my_log_density, my_d)


def my_rescaled(w: Tensor) -> Tensor:
    return my_log_density(my_centre + my_scale * w) + my_scale.log().sum()


my_fit = fit_gaussian(my_rescaled, my_d, steps=500)
inputs.warn_if_unsettled(my_rescaled, *my_fit)
my_mean, my_std = my_centre + my_scale * my_fit[0], my_scale * my_fit[1].exp()
show_table(
    ["Coordinate", "Mean", "Standard deviation"],
    [
        (j, with_digits(m, s), with_digits(s, s))
        for j, (m, s) in enumerate(zip(my_mean.tolist(), my_std.tolist(), strict=True))
    ],
)
print(f"log Z is at least about {elbo(my_rescaled, *my_fit, 100_000):.3f}")

# %% [markdown]
# ## Challenge
#
# The banana's true $\log Z$ is $\log \pi$. Find a change of coordinates that makes it a diagonal
# Gaussian, and reach that value. Then rescue momentum on the funnel with `train(..., clip=...)`, which
# caps the size of the gradient. Clipping throws away just the draws that warn $q$ off the neck. Does
# the fit still settle on the best Gaussian?
#
# <details><summary>Rubric</summary>
#
# - **Full marks:** uses $w = (x,\ y - x^2/2)$ or an equivalent, with its log-Jacobian, and reaches
#   an ELBO within 0.01 of $\log \pi = 1.145$; and compares clipped momentum fits with the best
#   Gaussian, by their KL or widths.
# - **Half:** one of the two parts, with its numbers.
# - **None:** neither part is run.
#
# </details>

# %% [markdown]
# **Your answer:**

# %% [markdown]
# ## Reading
#
# - Kucukelbir, Tran, Ranganath, Gelman and Blei, [Automatic differentiation variational
#   inference](https://arxiv.org/abs/1603.00788) (2017).
# - Blei, Kucukelbir and McAuliffe, [Variational inference: a review for
#   statisticians](https://arxiv.org/abs/1601.00670) (2017).
# - Mohamed, Rosca, Figurnov and Mnih, [Monte Carlo gradient estimation in machine
#   learning](https://arxiv.org/abs/1906.10652) (2020).
# - Buchholz, Wenzel and Mandt, [Quasi-Monte Carlo variational
#   inference](https://arxiv.org/abs/1807.01604) (2018).
# - Neal, *Slice sampling* (Annals of Statistics, 2003), section 8, for the funnel. The version with
#   $\sigma = 1.35$ is that of `examples/advi.py` in the JAX repository.
#
# ## Where you stand

# %%
progress()
