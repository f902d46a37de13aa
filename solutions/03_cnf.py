# %% [markdown]
# # 3. Continuous normalizing flows: a density from samples
#
# **We have samples and no formula. Can we recover the density that they came from?** We want a
# model that can do two things: say exactly how probable any point is, and draw new points. A
# **continuous normalizing flow** (CNF) does both with one idea. It learns a current that carries
# the data, like specks in a stream, until they look like Gaussian noise. Follow a point downstream
# and we can compute its density. Carry noise upstream and we get new data.
#
# In this lesson you will:
#
# - see why maximum likelihood minimises a KL divergence;
# - go from one change of variables, to many, to a differential equation;
# - sample the electron of a hydrogen atom by rejection;
# - write a flow's log-likelihood and sampler, train it in seconds, and play it like a film.
#
# **Module:** Continuous flows. **You have** samples, but no formula. **You get** an exact density
# and a sampler. **Afterwards you can** derive, train and sample a continuous flow.
#
# **You need** lesson 0, and determinants. We explain Jacobians and differential equations on the way.
# **Time:** 155 minutes, and 15 more to go further.

# %%
# On Colab this cell installs the course. Anywhere else it does nothing.
import subprocess
import sys

COURSE_URL = ""
if "google.colab" in sys.modules:
    assert COURSE_URL, "Not published yet: set COURSE_URL to git+https://..., your clone's address."
    for pip_step in (
        ["pip", "install", "--no-deps", COURSE_URL],
        ["helpers.tools.colab", "03_cnf"],
    ):
        pip = subprocess.run([sys.executable, "-m", *pip_step], capture_output=True)
        assert pip.returncode == 0, pip.stderr.decode()

# %%
import math
from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.distributions import MultivariateNormal, Normal, kl_divergence
from torch.optim.lr_scheduler import LambdaLR
from torchdiffeq import odeint

from helpers import check, confirm, hint, progress, reference, set_up, solution
from helpers.cnf import figures, flow_figures, tables
from helpers.cnf.grids import Grid, mesh_lines
from helpers.cnf.inputs import warn_if_no_density
from helpers.cnf.mixture import Mixture
from helpers.cnf.solving import Field, Solver, jacobians_along, solver_advice
from helpers.cnf.targets import ISLANDS, ORBITAL, orbital_diagonal, swirl
from helpers.cnf.verdict import show_verdict, winner
from helpers.kit.controls import slider, step_slider
from helpers.kit.explorer import explore
from helpers.kit.output import show_table
from helpers.kit.picture import Picture
from helpers.kit.tables import read_table
from helpers.kit.training import Watch, train

set_up()
flow_figures.destination(ORBITAL)

# %% [markdown]
# *Where we will end.* From the points on the left alone, we will learn a flow that links the plain
# Gaussian in the middle to the eight lobes on the right. In our pictures of densities, the colour
# follows the square root of the density, so that faint parts show.
#
# ## What should we minimise?
#
# There are no labels here, so there is no prediction error. Call the data's unknown density $p$,
# and our model's $q_\theta$, with parameters $\theta$. We would like the KL divergence from $p$ to
# $q_\theta$ to be small. We take this direction, which averages over $p$, because draws from $p$
# are what we have:
#
# $$\mathrm{KL}(p \,\|\, q_\theta)
# = \underbrace{\mathbb{E}_p[\log p(x)]}_{\text{no } \theta \text{ in it}}
# - \mathbb{E}_p[\log q_\theta(x)]
# \;\approx\; \text{constant} - \frac1n \sum_{i=1}^n \log q_\theta(x_i) .$$
#
# We cannot compute the first term, and need not. The second is a Monte Carlo mean over the data
# $x_1, \dots, x_n$. It has no factor $p(x_i)$: probable places already count for more, by turning
# up more often. So to minimise the KL, we minimise the mean **negative log-likelihood** (NLL). This
# is **maximum likelihood**. The lowest NLL that any model can expect is $-\mathbb{E}_p[\log p]$,
# the data's **entropy**.
#
# ### Exercise 3.1: the NLL of a Gaussian (4 minutes)
#
# Start with the simplest model, a normal density with mean $\mu$ and standard deviation $\sigma$:
#
# $$-\log q(x) = \frac{(x - \mu)^2}{2\sigma^2} + \log \sigma + \tfrac12 \log 2\pi .$$
#
# Return its mean over the data. Stay in log space, so that a far-away point does no harm. `mean`
# and `std` are plain numbers, so their log is `math.log`.


# %%
def gaussian_nll(x: Tensor, mean: float, std: float) -> Tensor:
    """Return the mean negative log-likelihood of `x`, shape (n,), as a scalar tensor."""
    # BEGIN SOLUTION: one or two lines
    squares = ((x - mean) / std).square()
    return 0.5 * squares.mean() + math.log(std) + 0.5 * math.log(2 * math.pi)
    # END SOLUTION


# %%
check(gaussian_nll)

# %% [markdown]
# Now fit the curve by hand: move the sliders until the NLL is as low as you can get it.
#
# **Predict:** with the mean right, which costs more, a curve half as wide as the data or one twice
# as wide?

# %%
truth = Normal(1.0, 0.8)
readings = truth.sample((300,))
likelihood_picture = figures.LikelihoodPicture(readings, gaussian_nll)


@explore(
    likelihood_picture,
    mean=slider("mean", -2.0, 3.0, value=-0.5, step=0.05),
    std=slider("std", 0.3, 2.5, value=1.5, step=0.05),
)
def explore_likelihood(mean: float, std: float) -> None:
    likelihood_picture.show(mean, std, gaussian_nll(readings, mean, std))


# %%
many = truth.sample((500_000,))
excess = {std: gaussian_nll(many, 1.0, std) - gaussian_nll(many, 1.0, 0.8) for std in (0.4, 1.6)}
confirm(
    all(abs(nll - kl_divergence(truth, Normal(1.0, std))) < 0.02 for std, nll in excess.items()),
    "at both widths, the NLL exceeds the true density's NLL by KL(p ‖ q).",
)

# %% [markdown]
# <details><summary>What we saw</summary>
#
# The best curve has the data's own mean and standard deviation. Half that width costs 0.81 nats,
# and twice the width only 0.32. Maximum likelihood punishes a model hardest for missing a place
# where there are data, so a model in doubt spreads out. Lesson 0 measured
# $\mathrm{KL}(q \,\|\, p)$, the *reverse* KL, which has the opposite taste. Ours is the *forward* KL.
#
# </details>
#
# ## Bending a Gaussian
#
# No Gaussian has eight lobes. We could let a network output any positive function, but then we
# would have to integrate it to make it a density. A flow avoids the integral. It takes an
# invertible map $z = g(x)$ and declares that $z$ follows a simple **base** density, the standard
# normal. We write it $\pi(z)$, which is a function and not the number.
#
# The map moves probability about, and neither makes nor destroys any. A short interval $dx$ lands
# on an interval $dz$, and both hold the same probability: $q(x)\,|dx| = \pi(z)\,|dz|$. So
# $q(x) = \pi(g(x))\,|g'(x)|$. Where the map stretches, a small interval of $x$ collects the
# probability of a large interval of $z$, and the density is high.
#
# In $d$ dimensions the slope becomes the **Jacobian**, the matrix
# $J_{ij} = \partial g_i / \partial x_j$. It is the linear map that $g$ resembles near $x$, and it
# turns a tiny cube into a slanted box with $|\det J|$ times the volume. That gives the **change of
# variables** formula:
#
# $$\log q(x) = \log \pi(g(x)) + \log |\det J(x)| .$$
#
# ### Exercise 3.2: change of variables (5 minutes)
#
# You are given $z = g(x)$ and the Jacobian at each point. A determinant may be negative, since a
# map may be a mirror. (`slogdet` returns a pair: the sign, and the log of the absolute value.)


# %%
def base_log_prob(z: Tensor) -> Tensor:
    """Return the log-density of the standard normal: (n, d) to (n,)."""
    return -0.5 * (z.square() + math.log(2 * math.pi)).sum(1)


# %%
def change_of_variables(z: Tensor, jacobian: Tensor) -> Tensor:
    """Return log q(x), shape (n,), from z = g(x), (n, d), and g's Jacobians at x, (n, d, d)."""
    # BEGIN SOLUTION: one line, with `base_log_prob` and `torch.linalg.det` or `slogdet`
    return base_log_prob(z) + torch.linalg.slogdet(jacobian).logabsdet
    # END SOLUTION


# %%
check(change_of_variables)

# %% [markdown]
# Try it on the map $g(x) = x - a \tanh x$, whose slope is $1 - a\,(1 - \tanh^2 x)$. The shaded
# bands show an interval of $x$ and where it lands.
#
# **Predict:** what happens to the density at $x = 0$ as $a$ approaches 1? And to the area under it
# when $a$ passes 1?

# %%
line = torch.linspace(-6, 6, 601)[:, None]
bend_picture = figures.BendPicture(line)


def bend(a: float) -> tuple[Tensor, Tensor]:
    """Return g and the density that it defines, at each point of `line`."""
    z, slope = line - a * line.tanh(), 1 - a * (1 - line.tanh().square())
    return z, change_of_variables(z, slope[:, :, None]).exp()


@explore(bend_picture, a=slider("a", -1.5, 2.0, value=0.7, step=0.05))
def explore_bend(a: float) -> None:
    bend_picture.show(*bend(a))


# %%
areas = {a: torch.trapezoid(bend(a)[1], line[:, 0]) for a in (-1.5, 0.5, 0.95, 2.0)}
confirm(
    all((abs(area - 1) < 0.001) == (a < 1) for a, area in areas.items()),
    "the area is 1 at a = −1.5, 0.5 and 0.95, but not at a = 2.",
)

# %% [markdown]
# <details><summary>What we saw</summary>
#
# The map flattens at 0, so the density there drains away and one bump becomes two. The area stays
# at 1, although we never normalised anything. Past $a = 1$ the map folds: three values of $x$ claim
# the same $z$, its probability is counted three times, and the area exceeds 1. A model that can
# fold can raise its "likelihood" without learning anything. **The map must be invertible.**
#
# </details>
#
# ## From many maps to a flow
#
# One simple map cannot do much, so we chain $K$ of them: $z^{(k+1)} = g_k(z^{(k)})$, from $z^{(0)} = x$ to
# $z^{(K)}$. A chain of invertible maps is invertible. Its Jacobian is the product of theirs, so the
# log-determinants add up:
#
# $$\log q(x) = \log \pi(z^{(K)}) + \sum_{k=0}^{K-1} \log |\det J_k| .$$
#
# This is a **normalizing flow**: it makes the data normal. But how do we keep a neural network
# invertible, and afford its determinant? One way is to restrict it. A **coupling layer**, as in
# **RealNVP**, leaves half of the coordinates alone, and scales and shifts the others by amounts
# that a network computes from that half. Its Jacobian is triangular, so the determinant is the
# product of the scales.
#
# We take another way, for both troubles also vanish if each map does very little. Let it
# move a point for a short time $h = 1/K$ along a **field** $f$, which gives a velocity for each
# time and place:
#
# $$z^{(k+1)} = z^{(k)} + h\, f(t_k, z^{(k)}), \qquad t_k = k h .$$
#
# ### Exercise 3.3: a chain of small maps (6 minutes)
#
# Return every stop on the way, from $z^{(0)} = x$ to $z^{(K)}$. A `Field` is a function that you call as
# `velocity(t, z)`, where `t` must be a scalar tensor such as `x.new_tensor(0.25)`.


# %%
def euler_path(velocity: Field, x: Tensor, steps: int) -> Tensor:
    """Carry `x`, shape (n, d), from t = 0 to 1. Return the path, shape (steps + 1, n, d)."""
    # BEGIN SOLUTION: a list, a loop and `torch.stack`
    path = [x]
    for k in range(steps):
        path.append(path[-1] + velocity(x.new_tensor(k / steps), path[-1]) / steps)
    return torch.stack(path)
    # END SOLUTION


# %%
check(euler_path)

# %% [markdown]
# Each step has the Jacobian $I + hA$, where $A = \partial f / \partial z$. In two dimensions,
#
# $$\det(I + hA) = (1 + hA_{11})(1 + hA_{22}) - h^2 A_{12} A_{21} = 1 + h\,(A_{11} + A_{22}) + O(h^2) .$$
#
# The same holds in any dimension: a term that uses one entry off the diagonal must use a second,
# and so carries $h^2$. Since $\log(1 + \delta) \approx \delta$ for small $\delta$, we get
# $\log \det(I + hA) \approx h\, \mathrm{tr}\, A$. For small steps, the determinant gives way to the
# **trace**, the sum of the diagonal.
#
# Below, your chain bends a sheet of graph paper along a field that we call the swirl. The right
# panel sets the exact sum of log-determinants against the sum of traces, for points all over the
# sheet.
#
# **Predict:** with one big step, can the paper fold over itself? With many small ones?

# %%
paper = mesh_lines(2.0, lines=11, points=40)
chain_picture = figures.ChainPicture()


def volume_changes(path: Tensor) -> tuple[Tensor, Tensor]:
    """Return each point's sum of log-determinants, and its sum of traces."""
    h_times_a = jacobians_along(swirl, path) / (len(path) - 1)
    log_dets = torch.linalg.det(torch.eye(2) + h_times_a).abs().log()
    return log_dets.sum(0), h_times_a.diagonal(dim1=2, dim2=3).sum((0, 2))


@explore(chain_picture, steps=step_slider("maps, K", [1, 2, 3, 4, 6, 8, 12, 16, 32, 64], value=6))
def explore_chain(steps: int) -> None:
    path = euler_path(swirl, paper.flatten(0, 1), steps)
    chain_picture.show(path[-1].view_as(paper), *volume_changes(path[:, ::7]))


# %%
sums = {steps: volume_changes(euler_path(swirl, paper[5], steps)) for steps in (16, 160)}
gaps = {steps: (log_dets - traces).abs().mean() for steps, (log_dets, traces) in sums.items()}
confirm(8 < gaps[16] / gaps[160] < 12, "ten times the steps leave a tenth of the gap.")

# %% [markdown]
# <details><summary>What we saw</summary>
#
# One big step can fold the paper, and the trace is then a poor guide. With small steps the lines
# bend but never cross, the picture stops changing, and the points settle on the diagonal.
#
# </details>
#
# As $K \to \infty$ the chain becomes an **ordinary differential equation** (ODE): a rule that gives
# a point's velocity, and leaves us to find its path. Your function is the oldest way to solve one,
# **Euler's method**. Let $q_t$ be the density of the whole cloud at time $t$. For one step, the
# change of variables says
#
# $$\log q_t(z^{(k)}) \approx \log q_{t+h}(z^{(k+1)}) + h\, \mathrm{tr}\, A ,$$
#
# so a stretch leaves the density lower after the step than before it. We take the difference of the
# logs, divide by $h$ and let $h$ shrink, and have the two equations of a CNF:
#
# $$\begin{aligned}
# \frac{dz}{dt} &= f(t, z), \\
# \frac{d}{dt} \log q_t(z(t)) &= -\mathrm{tr}\, \frac{\partial f}{\partial z} = -\nabla \cdot f .
# \end{aligned}$$
#
# **The data sit at $t = 0$ and the
# Gaussian at $t = 1$**, so $q_0$ is our model and $q_1 = \pi$. The derivative in the second
# equation is a *total* one: it is the change felt by a speck that moves with the current, not the
# change at a fixed place.
#
# Invertibility now comes free. If $f$ has bounded slope, exactly one path runs through each point
# at each time. (We take this on trust. It is the Picard–Lindelöf theorem, which any textbook on
# ODEs proves.) So paths never merge, and to undo the map we run the clock backwards.
#
# ## The divergence
#
# The trace $\nabla \cdot f = \sum_i \partial f_i / \partial z_i$ is called the **divergence** of
# the field (no relation of the KL). It is the rate at which a small blob's volume grows. Where the
# blob swells, its density falls: hence the minus sign.
#
# ### Exercise 3.4: the divergence by autograd (10 minutes)
#
# As in lesson 0, the gradient of `v[:, i].sum()` with respect to `z` is row $i$ of every point's
# Jacobian. Keep its entry $i$, and add over $i$. Here `velocity` takes `z` alone.
#
# We train *through* this number, so it must itself be differentiable: in the field's weights, and
# in `z` if `z` records gradients. Two things follow.
#
# - Pass `create_graph=True` to `torch.autograd.grad`.
# - Do not detach `z`. It may be a plain tensor, which must stay plain, or the result of earlier
#   steps. `z.clone().requires_grad_()` serves for both.


# %%
@torch.enable_grad()  # so that it also works inside `torch.no_grad()`
def exact_divergence(velocity: Callable[[Tensor], Tensor], z: Tensor) -> Tensor:
    """Return the divergence at each row of `z`, shape (n,). `velocity` maps (n, d) to (n, d)."""
    # BEGIN SOLUTION: one call of `velocity`, then one gradient for each of the d coordinates
    z = z.clone().requires_grad_()
    v = velocity(z)
    divergence = z.new_zeros(len(z))
    for i in range(z.shape[1]):
        (row,) = torch.autograd.grad(v[:, i].sum(), z, create_graph=True)
        divergence = divergence + row[:, i]
    return divergence
    # END SOLUTION


# %%
check(exact_divergence)

# %% [markdown]
# **Predict** the sign of the divergence for a field that points outwards, $f = (z_1, z_2) / 2$, and
# for one that turns, $f = (-z_2, z_1)$. The third panel shows the swirl that bent the paper.

# %%
examples: dict[str, Callable[[Tensor], Tensor]] = {
    "Outwards": lambda z: z / 2,
    "Turning": lambda z: torch.stack([-z[:, 1], z[:, 0]], dim=1),
    "The swirl at t = 0": partial(swirl, torch.tensor(0.0)),
}
figures.divergences(examples, exact_divergence)

# %% [markdown]
# <details><summary>What we saw</summary>
#
# The outward field has divergence 1 everywhere, and thins any cloud. The turning field has none: it
# moves points fast, yet changes no volume. The swirl thins some places and crowds others, which is
# how a flow carves lobes out of a Gaussian.
#
# </details>
#
# **A good place to stop.** You have derived the two equations of a flow, and can compute the
# divergence that links them. Next we make them into a likelihood, and train on it.
#
# ## The log-likelihood
#
# A solver can follow both equations at once if we give each point one more coordinate. The
# **state** is $(z, \Delta)$, where $\Delta(t) = \log q_t(z(t)) - \log q_0(x)$ is the change in
# log-density so far. It starts at 0, and $d\Delta/dt = -\nabla \cdot f$.
#
# ### Exercise 3.5: the joint dynamics (6 minutes)
#
# The first $d$ columns of `state` hold $z$ and the last holds $\Delta$. Return their rates of
# change in the same layout, and keep them differentiable. `exact_divergence` wants a function of
# $z$ alone, and `partial(velocity, t)` is one. With it, your code also works inside
# `torch.no_grad()`, as it must.


# %%
def joint_dynamics(velocity: Field, t: Tensor, state: Tensor) -> Tensor:
    """Return d(state)/dt. Both have shape (n, d + 1); `velocity(t, z)` has shape (n, d)."""
    # BEGIN SOLUTION: three lines, ending in `torch.cat`
    z = state[:, :-1]
    divergence = exact_divergence(partial(velocity, t), z)
    return torch.cat([velocity(t, z), -divergence[:, None]], dim=1)
    # END SOLUTION


# %%
check(joint_dynamics)

# %% [markdown]
# Euler's method is too crude to use in earnest, so we take two solvers from `torchdiffeq`. Each is
# a `Solver`: you call it as `solve(field, first_state, times)`, and it returns the state at each of
# the `times`, stacked. Lesson 4 opens them up.


# %%
def rk4(field: Field, state: Tensor, times: Tensor) -> Tensor:
    """Take one Runge–Kutta step from each time to the next: quick, at a fixed cost."""
    return odeint(field, state, times, method="rk4")


def dopri5(field: Field, state: Tensor, times: Tensor, tolerance: float = 1e-5) -> Tensor:
    """Take as many steps as it needs to keep each one's error within `tolerance`."""
    with solver_advice():
        limit = {"max_num_steps": 300}
        return odeint(field, state, times, rtol=tolerance, atol=tolerance, options=limit)


WHOLE_WAY = torch.tensor([0.0, 1.0])

# %% [markdown]
# ### Exercise 3.6: the log-likelihood of a flow (8 minutes)
#
# At the end of the path we know the density, for it is $\pi$. Rearranging the definition of
# $\Delta$,
#
# $$\log q_0(x) = \log \pi(z(1)) - \Delta(1) = \log \pi(z(1)) + \int_0^1 \nabla \cdot f \; dt .$$
#
# Append a column of zeros to `x`, call `solve` on `dynamics` and all the `times`, and read the
# answer off the last state. Keep it differentiable. Do not assume that `times` starts at 0: started
# at $t$, the same code gives $q_t$, and we will want that.


# %%
def flow_log_prob(dynamics: Field, x: Tensor, times: Tensor, solve: Solver) -> Tensor:
    """Return the log-density at times[0] of `x`: (n, d) to (n,). The base is at times[-1]."""
    # BEGIN SOLUTION: three lines; `base_log_prob` is log π
    start = torch.cat([x, x.new_zeros(len(x), 1)], dim=1)
    end = solve(dynamics, start, times)[-1]
    return base_log_prob(end[:, :-1]) - end[:, -1]
    # END SOLUTION


# %%
check(flow_log_prob)

# %% [markdown]
# ### Exercise 3.7: sampling (4 minutes)
#
# To sample, start from standard normal noise at $t = 1$ and follow the *same* field back to
# $t = 0$. A solver runs backwards when its `times` decrease, so no sign needs changing. We need no
# divergence either. Draw `n` points with the dtype of `times`, and return where they are at every
# time.


# %%
def flow_sample(velocity: Field, n: int, dimension: int, times: Tensor, solve: Solver) -> Tensor:
    """Start n draws from the base at times[0]. Return their paths, (len(times), n, dimension)."""
    # BEGIN SOLUTION: two lines
    noise = torch.randn(n, dimension, dtype=times.dtype)
    return solve(velocity, noise, times)
    # END SOLUTION


# %%
check(flow_sample)

# %% [markdown]
# Before we trust this machinery with a network, we test it where we know the answer: the linear
# field $f = Az$. An Euler step multiplies $z$ by $I + A/K$, so $K$ of them multiply it by
# $(I + A/K)^K$. For a number $a$, $(1 + a/K)^K$ tends to $e^a$. The limit for a matrix is called the
# **matrix exponential**, $e^A$, and so $z(1) = e^A x$. Running the clock backwards gives
# $x = B z(1)$, with $B = e^{-A}$. A linear map of a standard normal is normal, with mean 0 and
# covariance
#
# $$\mathbb{E}[x x^\top] = B\, \mathbb{E}[z z^\top]\, B^\top = B B^\top .$$
#
# In one dimension with $A = \log 2$, say, the flow doubles every point, so the data must have had a
# standard deviation of $\frac12$.

# %%
matrix = torch.tensor([[0.1, -0.6], [-0.3, 0.5]])
known = MultivariateNormal(torch.zeros(2), (-matrix).matrix_exp() @ (-matrix).matrix_exp().T)


def linear(t: Tensor, z: Tensor) -> Tensor:
    return z @ matrix.T


plane = Grid(reach=4.0, side=50)
ours = flow_log_prob(partial(joint_dynamics, linear), plane.points, WHOLE_WAY, dopri5).detach()
draws = flow_sample(linear, 50_000, 2, WHOLE_WAY.flip(0), dopri5)[-1]

confirm(torch.allclose(ours, known.log_prob(plane.points), rtol=1e-3), "the densities agree.")
confirm(torch.allclose(draws.T.cov(), known.covariance_matrix, atol=0.1), "so do the covariances.")
figures.linear_flow(plane, known.log_prob(plane.points), ours, draws)

# %% [markdown]
# The contours coincide and the samples fill them. A wrong sign or a clock run the wrong way would
# show here at once, whereas in training it would only look like a model that learns badly.
#
# ## The target: an electron in hydrogen
#
# An electron has no fixed position. It has a wave function $\psi$, and is found at $x$ with density
# $|\psi(x)|^2$. We take a flat slice through the nucleus of hydrogen in one of its states, the
# $4d_{xy}$ **orbital**. At the angle $\varphi$ and the distance $r$ from the nucleus, in Bohr radii
# (the atom's natural length),
#
# $$\psi \propto \Big(1 - \frac{r}{12}\Big)\, r^2\, e^{-r/4} \sin 2\varphi .$$
#
# It vanishes on both axes and on the circle $r = 12$, which cut it into eight lobes. Our unit of
# length is 13 Bohr radii, which gives the data a variance near 1, like the base, and we cut off the
# faint tails beyond about 3 units along each axis. The flow will see only samples. We keep the
# formula to make them, and to mark the result.
#
# How do we sample from a formula? Put a box around its graph and throw darts at the box, uniformly.
# **Keep those that land under the curve.** The chance of keeping a dart at $x$ is in proportion to
# the curve's height there, so the positions of the kept darts follow the density, normalised or
# not. This is **rejection sampling**.
#
# ### Exercise 3.8: rejection sampling (10 minutes)
#
# A dart is a position, uniform between the corners `low` and `high`, and a height, uniform between
# 0 and `ceiling`. Throw thousands at a time, since one call of `density` for each dart would take
# minutes. Go on until you have kept at least `n`, and return exactly `n`, with the dtype of `low`.


# %%
def rejection_sample(
    density: Callable[[Tensor], Tensor], low: Tensor, high: Tensor, ceiling: float, n: int
) -> Tensor:
    """Return n independent draws, shape (n, d), from the box between `low` and `high`, each (d,).

    `density` maps (m, d) to (m,), and is nowhere above `ceiling`.
    """
    # BEGIN SOLUTION: a `while` loop around a batch of darts and a boolean mask
    kept, darts = low.new_empty(0, len(low)), max(n, 4096)
    while len(kept) < n:
        positions = low + (high - low) * torch.rand(darts, len(low), dtype=low.dtype)
        heights = ceiling * torch.rand(darts, dtype=low.dtype)
        kept = torch.cat([kept, positions[heights < density(positions)]])
    return kept[:n]
    # END SOLUTION


# %%
check(rejection_sample)

# %% [markdown]
# Here it is in one dimension, along the orbital's diagonal, scaled so that the peak is about 1.
#
# **Predict:** what does a ceiling that is too high cost us? And one that is too low?

# %%
darts_picture = figures.DartsPicture(orbital_diagonal, reach=3.0)


@explore(darts_picture, ceiling=slider("ceiling", 0.1, 3.0, value=0.6, step=0.05))
def explore_darts(ceiling: float) -> None:
    def within_reach(x: Tensor) -> Tensor:
        return orbital_diagonal(x).clamp(max=ceiling)  # no dart lands above the ceiling

    samples = rejection_sample(within_reach, torch.zeros(1), torch.tensor([3.0]), ceiling, 5000)
    darts_picture.show(ceiling, samples)


# %% [markdown]
# <details><summary>What we saw</summary>
#
# A high ceiling wastes darts, but the samples are still exact. A low one is worse: it silently
# slices the top off the peak, and we sample the wrong density. Even with the best ceiling most of
# the box is empty, and each further dimension empties it more. In the plane we keep fewer than 4
# darts in 100.
#
# </details>
#
# Now the real thing: one set to train on, and one that training never sees.

# %%
electrons = rejection_sample(ORBITAL.density, ORBITAL.low, ORBITAL.high, ORBITAL.ceiling, 220_000)
training_set, held_out = electrons.split([200_000, 20_000])
entropy = -ORBITAL.log_prob(held_out).mean().item()

kept_share = 1 / (ORBITAL.ceiling * (ORBITAL.high - ORBITAL.low).prod())
confirm(kept_share < 0.04, f"{kept_share:.1%} of the darts are kept.")
confirm((training_set.var(0) - 1).abs().max() < 0.06, "the data have a variance near 1.")

# %% [markdown]
# ## A network for the velocity
#
# Any smooth network from $(t, z)$ to a velocity will do, if its slope is bounded. Ours has two hidden
# layers, $h_1$ and $h_2$ (no relation of the step $h$). Each is told the time, through a learnt
# vector $u$, so that the current can change as the cloud does:
#
# $$\begin{aligned}
# h_1 &= \tanh\big(W_1 z + b_1 + (t - \tfrac12)\, u_1\big), \\
# h_2 &= \tanh\big(W_2 h_1 + b_2 + (t - \tfrac12)\, u_2\big), \qquad f = W_3 h_2 + b_3 .
# \end{aligned}$$
#
# Why not ReLU? Its slope is bounded, so its paths would be unique too. But the slope jumps, and so
# would the divergence, which gives a solver trouble and hides part of the gradient from training.
#
# Your `exact_divergence` works for any field, at the price of $d$ backward passes. For this network
# the chain rule gives a short cut. Write $s_1 = 1 - h_1^2$ and $s_2 = 1 - h_2^2$ for the slopes of
# the tanh units. The Jacobian is
# $W_3\, \mathrm{diag}(s_2)\, W_2\, \mathrm{diag}(s_1)\, W_1$. A trace does not change when
# we move the last factor to the front, so
#
# $$\nabla \cdot f
# = \mathrm{tr}\big[(W_1 W_3)\, \mathrm{diag}(s_2)\, W_2\, \mathrm{diag}(s_1)\big]
# = \sum_{j,k} s_{2,j}\, C_{jk}\, s_{1,k}, \qquad C_{jk} = (W_2)_{jk}\, (W_1 W_3)_{kj} .$$
#
# The matrix $C$ is the same for every point. So the exact divergence costs about as much as one
# more layer, in any dimension.


# %%
class VelocityField(nn.Module):
    """A velocity f(t, z). `t` is a scalar, or one time for each row with shape (n, 1)."""

    def __init__(self, dimension: int, width: int = 48) -> None:
        super().__init__()
        self.first, self.second = nn.Linear(dimension, width), nn.Linear(width, width)
        self.last = nn.Linear(width, dimension)
        self.first_time = nn.Parameter(torch.randn(width))
        self.second_time = nn.Parameter(torch.randn(width))
        with torch.no_grad():
            for parameter in self.first.parameters():
                parameter.mul_(max(1, 7 / dimension))  # steep units find fine detail in the plane
            for parameter in self.last.parameters():
                parameter.zero_()  # no current at first, so the model starts as the base

    def hidden(self, t: Tensor, z: Tensor) -> tuple[Tensor, Tensor]:
        h1 = torch.tanh(self.first(z) + (t - 0.5) * self.first_time)
        return h1, torch.tanh(self.second(h1) + (t - 0.5) * self.second_time)

    def forward(self, t: Tensor, z: Tensor) -> Tensor:
        return self.last(self.hidden(t, z)[1])

    def dynamics(self, t: Tensor, state: Tensor) -> Tensor:
        """Return what `joint_dynamics(self, t, state)` does, by the short cut."""
        h1, h2 = self.hidden(t, state[:, :-1])
        coupling = self.second.weight * (self.first.weight @ self.last.weight).T
        divergence = (((1 - h2 * h2) @ coupling) * (1 - h1 * h1)).sum(1, keepdim=True)
        return torch.cat([self.last(h2), -divergence], dim=1)


# %% [markdown]
# A derivation can hide a slip, so we hold the short cut against your autograd version, on a field
# with random weights. Training needs both the log-likelihood and its gradient to agree.

# %%
trial_field = VelocityField(2)
nn.init.normal_(trial_field.last.weight, std=0.3)
results = []
for dynamics in (partial(joint_dynamics, trial_field), trial_field.dynamics):
    log_q = flow_log_prob(dynamics, held_out[:200], torch.linspace(0, 1, 5), rk4)
    gradients = torch.autograd.grad(log_q.mean(), list(trial_field.parameters()))
    results.append(torch.cat([log_q, *(each.flatten() for each in gradients)]))
confirm(
    torch.allclose(results[0], results[1], rtol=1e-3, atol=1e-3),
    "the short cut and your `exact_divergence` give the same log-likelihoods and gradients.",
)

# %% [markdown]
# ## Training
#
# The loss is the one that you minimised by hand: the mean NLL of a batch, now from your
# `flow_log_prob`. A solver's step is ordinary arithmetic, so autograd can differentiate straight
# through it. In training, each solve takes three fixed steps of `rk4`, which is quick.
#
# It is also a risk, because training minimises whatever number the *solver* returns. A step of
# length $h$ looks at the rates at four evenly spaced times, gets $k_1, \dots, k_4$, and adds
# $\frac h8 (k_1 + 3k_2 + 3k_3 + k_4)$ to the state. A thin spike of divergence, just where the
# solver looks, is then paid as if it were wide. Left alone, a flow now and then learns to grow such
# spikes: its loss sinks below the entropy and stays, while its true likelihood gets worse. So we add
# to the loss a charge for each step's **roughness**,
#
# $$\tfrac h8\, \big| k_1 - 3k_2 + 3k_3 - k_4 \big| .$$
#
# Rates that lie on a line or a parabola, such as 0, 1, 4, 9, cost nothing. A spike of height $s$ at
# the second look earns $3hs/8$, and is charged the same $3hs/8$. So it is at each of the four looks:
# a spike no longer pays.


# %%
def charged_nll(dynamics: Field, x: Tensor, solver_steps: int) -> Tensor:
    """Return the mean NLL of `x` by equal steps of `rk4`, plus the roughness of those steps."""
    rates = []

    def noting(t: Tensor, state: Tensor) -> Tensor:
        rates.append(dynamics(t, state))
        return rates[-1]

    log_q = flow_log_prob(noting, x, torch.linspace(0, 1, solver_steps + 1), rk4)
    looks = torch.stack(rates).view(solver_steps, 4, -1)
    roughness = (x.new_tensor([1, -3, 3, -1]) @ looks).abs().sum() / (8 * solver_steps)
    return (roughness - log_q.sum()) / len(x)


# %% [markdown]
# The learning rate warms up and then falls to nothing, and the gradient is clipped, so that one
# stray point cannot throw the field off. The first layer has far to travel, so it learns faster. The
# last layer sets the speed of the whole current, so it learns more gently.


# %%
PACE = {"first": 2.0, "last": 0.15}  # each layer's learning rate, as a multiple of `rate`


def optimise(
    loss: Callable[[], Tensor],
    field: nn.Module,
    steps: int,
    rate: float = 0.025,
    watch: Watch | None = None,
) -> list[float]:
    """Minimise `loss()` with Adam, at a learning rate that rises to about `rate` and falls to 0."""
    groups: dict[float, list[Tensor]] = {}
    for name, parameter in field.named_parameters():
        groups.setdefault(PACE.get(name.split(".")[0], 1.0), []).append(parameter)
    paced = [{"params": group, "lr": rate * pace} for pace, group in groups.items()]
    optimizer = torch.optim.Adam(paced, betas=(0.9, 0.99), fused=True)
    schedule = LambdaLR(optimizer, lambda k: min(10 * (k + 1), steps - k) / max(steps, 1))
    advice = "Build a new field and lower `rate`. Are the data scaled to a variance near 1?"
    return train(loss, optimizer, steps, schedule=schedule, clip=1.0, watch=watch, advice=advice)


def fit_flow(
    field: VelocityField,
    data: Tensor,
    steps: int = 1500,
    solver_steps: int = 3,
    rate: float = 0.025,
    watch: Watch | None = None,
) -> list[float]:
    """Train `field` by maximum likelihood on `data`, shape (n, d), whose variance is near 1."""

    def loss() -> Tensor:
        return charged_nll(field.dynamics, data[torch.randint(len(data), (384,))], solver_steps)

    return optimise(loss, field, steps, rate, watch)


# %% [markdown]
# The next cell is the slowest in the lesson, and its bar shows the time left. It draws the loss (the
# NLL plus the charge), the model's density, and where the data end up at $t = 1$, coloured by the
# lobe that they came from.
#
# **Predict:** eight separate lobes must become one round cloud. Will their points mix?

# %%
field = VelocityField(2)
training_picture = flow_figures.TrainingPicture(ORBITAL, held_out[:2500], entropy, steps=1500)


def watch_training(losses: Sequence[float]) -> Picture:
    times = torch.linspace(0, 1, 4)
    log_q = flow_log_prob(field.dynamics, training_picture.grid.points, times, rk4)
    return training_picture.show(losses, log_q.exp(), rk4(field, held_out[:2500], times)[-1])


losses = fit_flow(field, training_set, watch=watch_training)

# %% [markdown]
# <details><summary>What we saw</summary>
#
# They do not mix, because paths cannot cross. The flow inflates the lobes and squeezes the gaps
# between them until they fit together like the tiles of a mosaic. Each lobe gets a patch of the
# Gaussian that holds just its share of the probability.
#
# The loss wobbles with its batches, so a brief dip below the entropy is luck. We test for cheating next.
#
# </details>
#
# Now we mark it. Since we know $p$, we can estimate $\mathrm{KL}(p \,\|\, q)$ as the mean of
# $\log p - \log q$. We use the held-out points and the careful solver, for a flow can learn to
# exploit both its training data and its training solver. (`reference` fetches our answer to an
# exercise of another lesson.)
#
# One Gaussian is too easy to beat. A **Gaussian mixture** is a real rival: a weighted sum of
# Gaussians, here 64, each with its own centre and shape. It too has an exact density and a sampler.
# It gets the same data, optimiser and number of steps.
#
# **Predict:** will the flow be far ahead of the mixture?


# %%
@torch.no_grad()
def careful_log_prob(field: VelocityField, x: Tensor) -> Tensor:
    """Return the flow's log-density by the adaptive solver: (n, d) to (n,)."""
    return flow_log_prob(field.dynamics, x.float(), WHOLE_WAY, dopri5)


def fit_mixture(mixture: Mixture, data: Tensor, steps: int = 1500) -> list[float]:
    """Train `mixture` as `fit_flow` trains a field."""

    def loss() -> Tensor:
        return -mixture.log_prob(data[torch.randint(len(data), (384,))]).mean()

    return optimise(loss, mixture, steps)


mixture = Mixture(training_set, components=64)
mixture_losses = fit_mixture(mixture, training_set)

# %%
monte_carlo_mean = reference("monte_carlo_mean")
gaussian = MultivariateNormal(training_set.mean(0), training_set.T.cov())
scores = {
    "one Gaussian": gaussian.log_prob(held_out),
    "the mixture": mixture.log_prob(held_out).detach(),
    "your flow": careful_log_prob(field, held_out),
}
kls = {name: monte_carlo_mean(ORBITAL.log_prob(held_out) - each) for name, each in scores.items()}
show_table(
    ["Model", "KL (nats)", "Standard error"],
    [(name, kl.item(), error.item()) for name, (kl, error) in kls.items()],
)
print(winner(scores))

gaussian_kl, mixture_kl, flow_kl = (kl for kl, _ in kls.values())
with torch.no_grad():
    as_trained = flow_log_prob(field.dynamics, held_out, torch.linspace(0, 1, 4), rk4)
confirm(
    abs((as_trained - scores["your flow"]).mean()) < 0.02,
    "the training solver and the careful one agree.",
)
confirm(0 < flow_kl < 0.05 * gaussian_kl, "the flow removes over 95% of the Gaussian's KL.")
confirm(abs(mixture_kl - flow_kl) < 0.02, "the mixture is within 0.02 nats of the flow.")

# %% [markdown]
# <details><summary>What we saw</summary>
#
# No. Both come close to the truth, and whichever leads on your run leads by very little. The mixture
# has 384 numbers to the flow's 2,690, and needs no solver. **In the plane, a mixture is all that you
# need.** We stay here because we can see everything. A mixture works by tiling the data with blobs,
# and the number of blobs that it needs multiplies with each curved direction. Lesson 4 goes on to
# 50 dimensions, where that tells.
#
# </details>
#
# ## The flow as a film
#
# We now watch noise turn into data. At each time $t$ we compute the cloud in two independent ways.
# Your `flow_sample` carries Gaussian draws back from 1 to $t$. Your `flow_log_prob` carries a grid
# of points forward from $t$ to 1, which gives $q_t$. Each frame needs its own solve, started at its
# own $t$, because the field changes with time.
#
# The solver does not know that training stopped at $t = 0$, so we let it run on to $t = -1$. A
# tolerance of $10^{-4}$ is plenty for a picture, and the 31 frames take a few seconds.

# %%
film_times = torch.cat([torch.arange(20, 0, -1) / 20, torch.arange(0, -11, -1) / 10])
view, sheet, pegs = Grid(reach=3.6, side=96), mesh_lines(2.5, 15, 150), Grid(3.3, 15).points

quick = partial(dopri5, tolerance=1e-4)

with torch.no_grad():
    clouds = flow_sample(field, 40_000, 2, film_times, quick)
    sheets = quick(field, sheet.flatten(0, 1), film_times).unflatten(1, sheet.shape[:2])
    arrows = [-field(t, pegs) for t in film_times]  # we travel against the clock
    densities = [base_log_prob(view.points).exp()]
    for t in film_times[1:]:
        from_t = torch.tensor([t, 1.0])
        densities.append(flow_log_prob(field.dynamics, view.points, from_t, quick).exp())
histograms = [view.histogram(cloud) for cloud in clouds]

# %% [markdown]
# The top row sets the target beside the two clouds. The bottom row shows how they move: the
# velocity, a sheet of graph paper laid down at $t = 1$, and the paths of 120 draws. The film opens
# at $t = 0$, where the data are. Drag the slider back to 1, and press play.
#
# **Predict:** past $t = 0$, will the lobes hold still, grow sharper, or fall apart? Will the
# density still integrate to 1?

# %%
film_picture = flow_figures.FilmPicture(ORBITAL, view, pegs)
stops = [round(t, 2) for t in film_times.tolist()]


@explore(film_picture, t=step_slider("integration time t", stops, value=0.0), play="t")
def explore_time(t: float) -> None:
    k = stops.index(t)
    film_picture.show(t, histograms[k], densities[k], arrows[k], sheets[k], clouds[: k + 1, :120])


# %%
trained = range(stops.index(0.0) + 1)
mass_error = max(abs(view.mass(densities[k]) - 1) for k in trained)
mismatch = max(view.disagreement(densities[k], histograms[k]) for k in trained)
confirm(mass_error < 0.01, f"at every t from 1 to 0, the mass is within {mass_error:.2%} of 1.")
confirm(mismatch < 0.035, f"samples and density disagree on at most {mismatch:.1%} of the mass.")

target_density = ORBITAL.density(view.points)
misses = [view.disagreement(target_density, each, block=2) for each in densities]
at_zero = misses[stops.index(0.0)]
confirm(
    misses[-1] > 2 * at_zero,
    f"the cloud misses the target by {at_zero:.0%} at t = 0, and by {misses[-1]:.0%} at t = −1.",
)
flow_figures.film_stills(view, ORBITAL, {t: densities[stops.index(t)] for t in (1, 0.5, 0, -1)})

# %% [markdown]
# <details><summary>What we saw</summary>
#
# The histogram and the density match in every frame, although one counts samples and the other
# integrates a divergence. (The percentages are the share of one cloud that we would have to move to
# get the other, judged on a coarse grid.) Compare the graph paper with the density: the cells that
# shrink are where the lobes form, and those that swell become the gaps.
#
# The target is not a resting place. The current still runs at $t = 0$, so the gaps go on widening
# and the lobes warp, because the loss said nothing about other times. What we see there is still a
# true density, since the equations hold for any field, but it is the density of nothing in
# particular. (If the mass above the panel drifts from 1 there, some has left the picture or slipped
# between our grid's points.)
#
# </details>
#
# ## Where it fails: a flow cannot tear
#
# A flow stretches space and never cuts it. Its density is a Gaussian's times a finite factor, so it
# is positive everywhere, while the orbital is exactly zero on the axes. Let us walk once round the
# circle through the outer lobes, with a logarithmic scale to show the small values.

# %%
angles = torch.linspace(0, 2 * math.pi, 721)
circle = 1.63 * torch.stack([angles.cos(), angles.sin()], dim=1)
with torch.no_grad():
    on_circle = flow_log_prob(field.dynamics, circle, WHOLE_WAY, dopri5).exp()

on_axes = on_circle[::180]
confirm(
    on_axes.min() > 1e-6,
    f"where the target is 0, the flow's density is {on_axes.min():.0e} or more.",
)
flow_figures.walk_round(angles, ORBITAL.density(circle), on_circle)

# %% [markdown]
# The peaks are right, but the valleys have floors: thin bridges still join the lobes. They cost
# little likelihood, so training has little reason to remove them, and now and then the flow will
# put an electron where none can be. To thin a bridge further the field must stretch space harder,
# which makes the ODE dearer to solve. Data in well-separated islands are the hard case for every
# flow.
#
# ## Flows among the generative models
#
# A flow is one of several ways to make data from noise. They differ in what they give up.
#
# | Model | From noise to data | Trained on | Density of a point |
# |:--|:--|:--|:--|
# | flow | an invertible map | the likelihood | exact |
# | **variational autoencoder** (VAE) | any network, plus noise | a lower bound on the likelihood | a bound |
# | **generative adversarial network** (GAN) | any network | fooling a classifier | none |
# | **diffusion model** | many steps that remove noise | predicting that noise | a bound, or exact as a CNF |
#
# A flow pays for its exact density with invertibility: its noise needs as many dimensions as the
# data, whereas a VAE or a GAN can draw an image from a few dozen numbers. For work of your own,
# the libraries `zuko` and `normflows` have ready-made flows, and `torchdiffeq` has the solvers.
#
# ## Going further: a flow with a leak
#
# We asked for a field with bounded slope. What goes wrong without one? In one dimension, take
# $f(z) = -c z^3$ with $c > 0$, which pulls far-away points in very fast.
#
# ### Exercise 3.9: solve a flow by hand (12 minutes)
#
# This time we give you no formula, and you need no solver. On paper, solve $dz/dt = -c z^3$ from
# $z(0) = x$. Then find $\log q_0(x)$, with the standard normal at $t = 1$ as always. Your formula
# must hold at $x = 0$ and for negative $x$ too.


# %%
def cubic_log_prob(x: Tensor, c: float) -> Tensor:
    """Return log q₀(x) for the field f(z) = −c z³: (n, 1) to (n,)."""
    # BEGIN SOLUTION: find z(1) as a function of x, and then its slope
    squeeze = 1 + 2 * c * x.square()
    return base_log_prob(x / squeeze.sqrt()) - 1.5 * squeeze.log()[:, 0]
    # END SOLUTION


# %%
check(cubic_log_prob)

# %% [markdown]
# **Predict:** this map never folds. Does its density integrate to 1? Ask where $z(1)$ ends up as
# $x$ grows.

# %%
long_line = torch.linspace(-200, 200, 8001)
leaky_mass = torch.trapezoid(cubic_log_prob(long_line[:, None], 0.5).exp(), long_line)
confirm(abs(leaky_mass - 0.683) < 0.002, f"with c = 0.5, the mass is only {leaky_mass:.3f}.")

# %% [markdown]
# <details><summary>What we saw</summary>
#
# With $c = 0.5$, the whole line lands between $-1$ and $1$, where the Gaussian has 68.3% of its
# mass. The rest belongs to no $x$: a draw that starts there and runs backwards reaches infinity
# before $t = 0$. A fold counts some probability twice, and this map leaves some out. Our network
# can do neither, because the slope of tanh is bounded.
#
# </details>
#
# ## Recap
#
# - Maximum likelihood minimises $\mathrm{KL}(p \,\|\, q)$, and needs only samples of $p$.
# - An invertible map gives an exact density: the base's, times the change of volume.
# - In the limit of many small maps, the map is an ODE and the log-determinant is the integral of a
#   divergence. Any smooth network with a bounded slope can be the field.
# - Forwards in time we get likelihoods, and backwards we get samples.
# - Test a flow on a known case, on its total mass, against its own samples, and against a mixture.

# %% [markdown]
# ### Question 3.1
#
# A friend wants to save time on the film. They solve once, carrying the grid from time 0 to time 1,
# and use the state reached at time $1 - t$ to compute $q_t$. Their frames all integrate to 1. For
# which fields are the frames right? Which of our tests would catch the mistake for the others?

# %% [markdown]
# **Your answer:**

# %% [markdown]
# <details><summary>Model answer</summary>
#
# They follow the field over $[0, 1 - t]$, where $q_t$ calls for $[t, 1]$. The two have the same
# length, so they agree if the field does not depend on time. Otherwise the friend has the density
# of another flow, right only at $t = 0$ and $t = 1$. Every flow's density integrates to 1, so the
# test of mass cannot see the mistake. The comparison with the samples can.
#
# </details>
#
# <details><summary>Rubric</summary>
#
# - **Full marks:** says that the frames are right when the field does not depend on time, and that
#   the comparison of samples with the density catches the mistake, which the test of mass cannot.
# - **Half:** gives the condition on the field, or the test that catches it, but not both.
# - **None:** says that the frames are right because they integrate to 1.
#
# </details>

# %% [markdown]
# ### Question 3.2
#
# Suppose that we forgot the divergence and maximised $\log \pi(z(1))$ alone. What would the field
# learn?

# %% [markdown]
# **Your answer:**

# %% [markdown]
# <details><summary>Model answer</summary>
#
# It would sweep every point to the origin, where $\pi$ is highest, whatever the data. The
# divergence is the price of that squeeze: crowding points together makes it negative, which lowers
# the likelihood. The two terms balance when the data at $t = 1$ are spread exactly as the Gaussian
# is.
#
# </details>
#
# <details><summary>Rubric</summary>
#
# - **Full marks:** says that the field would carry every point to the origin, whatever the data,
#   and that the missing divergence is the price of that squeeze.
# - **Half:** predicts the collapse, but does not say how the divergence prevents it.
# - **None:** expects a worse but still valid fit to the data.
#
# </details>
#
# ## Your own data
#
# Set `my_data` to any table of continuous measurements in place of our eight islands: the path of a
# CSV file, a data frame, an array or a list of rows, with two or more columns and a few thousand
# rows if you can. To use only some columns, pass `columns=["a", "b"]` to `read_table`.
#
# We first **whiten** the rows, by the linear map that gives them mean 0, variance 1 and no
# correlations. That is a change of variables too, and `in_units` allows for it in the scores
# (lesson 4 shows how). Three fifths of the rows train flows and mixtures of several sizes, a fifth
# chooses one of each, and the last fifth marks them. The table's *setting* is the chosen number of
# training steps, or of components. We draw the first two columns.

# %%
my_data = rejection_sample(ISLANDS.density, ISLANDS.low, ISLANDS.high, ISLANDS.ceiling, 10_000)

my_table = read_table(my_data, min_rows=50, min_columns=2)
print(my_table)
warn_if_no_density(my_table)
my_split = tables.Split.of(my_table)
my_rows, my_d = my_split.white_training, len(my_table.names)
my_steps = min(len(my_rows), 200)  # a small table is soon learnt by heart
my_fields = {steps: VelocityField(my_d) for steps in (my_steps // 25, my_steps // 5, my_steps)}
for my_count, my_field in my_fields.items():
    fit_flow(my_field, my_rows.float(), my_count)

my_flows = {steps: partial(careful_log_prob, each) for steps, each in my_fields.items()}
my_entries = {
    "flow": my_split.judge(my_flows, my_split.in_units),
    "Gaussian mixture": my_split.judge(tables.mixtures(my_rows), my_split.in_units),
}
show_verdict(my_entries)
with torch.no_grad():
    my_best = my_fields[int(my_entries["flow"].chosen)]
    my_draws = flow_sample(my_best, 3000, my_d, WHOLE_WAY.flip(0), dopri5)[-1]
flow_figures.data_and_draws(my_table, my_split.mean + my_draws.double() @ my_split.root.T)

# %% [markdown]
# Two hundred steps make only a sketch. If the cell says that the flow has not converged, raise
# `my_steps`. Our islands *are* eight Gaussians, so here the best that a flow can hope for is a tie.
#
# ## Challenge
#
# Many fields carry the data to the Gaussian, and nothing tells ours to take the shortest way. Add a
# third part to the state that integrates the kinetic energy $\|f\|^2$, and put a small multiple of
# it in the loss. Do the paths in the film straighten? What happens to the KL, and to the number of
# steps that `dopri5` takes?
#
# <details><summary>Rubric</summary>
#
# - **Full marks:** integrates the kinetic energy in the state and trains with it; shows the paths,
#   and gives the held-out KL and the steps of `dopri5` with and without it; and draws a conclusion
#   that these support.
# - **Half:** the penalty is trained with, but a measure or the run without it is missing.
# - **None:** no run, or the energy never reaches the loss.
#
# </details>

# %% [markdown]
# **Your answer:**

# %% [markdown]
# ## Reading
#
# - Chen, Rubanova, Bettencourt and Duvenaud, [Neural ordinary differential
#   equations](https://arxiv.org/abs/1806.07366) (2018), section 4.
# - Rezende and Mohamed, [Variational inference with normalizing
#   flows](https://arxiv.org/abs/1505.05770) (2015).
# - Dinh, Sohl-Dickstein and Bengio, [Density estimation using Real
#   NVP](https://arxiv.org/abs/1605.08803) (2017).
# - Papamakarios, Nalisnick, Rezende, Mohamed and Lakshminarayanan, [Normalizing flows for
#   probabilistic modeling and inference](https://arxiv.org/abs/1912.02762) (2021).
# - Finlay, Jacobsen, Nurbekyan and Oberman, [How to train your neural ODE: the world of Jacobian
#   and kinetic regularization](https://arxiv.org/abs/2002.02798) (2020), for the challenge.
# - The orbital as a target, and the three panels of the film, follow the notebook *An introduction
#   to Continuous Normalizing Flows* (`Schrodinger_Tutorial_CNF`).
#
# ## Where you stand

# %%
progress()
