# %% [markdown]
# # 4. Flows at scale: solvers, traces and real data
#
# **What does a flow cost, and which corners can we safely cut?** Each likelihood in lesson 3 was an
# ODE solve, each step of the solve needed a divergence, and training kept every step in memory. In
# the plane that took seconds. In a thousand dimensions, each of the three becomes a wall. This
# lesson shows the way round each wall, and what the detour costs.
#
# In this lesson you will:
#
# - write a Runge–Kutta solver, and catch a flow cheating on a coarse one;
# - estimate a divergence from a single backward pass;
# - train a flow with no solver at all, by flow matching;
# - pit a flow against two classical methods on real measurements;
# - going further, differentiate a solve without storing it, and train in 50 dimensions.
#
# **Module:** Continuous flows. **Afterwards you can** choose a solver, a trace estimator and a
# training objective.
#
# **You need** lesson 3. **Time:** 125 minutes, and 40 more to go further.

# %%
# On Colab this cell installs the course. Anywhere else it does nothing.
import subprocess
import sys

COURSE_URL = ""
if "google.colab" in sys.modules:
    assert COURSE_URL, "Not published yet: set COURSE_URL to git+https://..., your clone's address."
    for pip_step in (
        ["pip", "install", "--no-deps", COURSE_URL],
        ["helpers.tools.colab", "04_cnf_at_scale"],
    ):
        pip = subprocess.run([sys.executable, "-m", *pip_step], capture_output=True)
        assert pip.returncode == 0, pip.stderr.decode()

# %%
import copy
import math
from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torchdiffeq import odeint, odeint_adjoint

from helpers import check, confirm, hint, progress, reference, set_up, solution
from helpers.cnf import diagrams, tables
from helpers.cnf import scale_figures as figures
from helpers.cnf.grids import Grid
from helpers.cnf.inputs import warn_if_no_density
from helpers.cnf.measuring import Stopwatch, peak_saved_bytes, seconds_for
from helpers.cnf.mixture import Mixture
from helpers.cnf.solving import Counted, Field, Solver
from helpers.cnf.targets import ORBITAL, rotated_bananas
from helpers.cnf.verdict import show_verdict
from helpers.kit.controls import slider, step_slider
from helpers.kit.errors import Diverged
from helpers.kit.explorer import explore
from helpers.kit.output import show_table
from helpers.kit.tables import Table, read_table

set_up()
tumours = tables.tumours()
figures.table_preview(tumours, tables.TUMOUR_COLUMNS)

# %% [markdown]
# *Where we will end.* Three views of a real table with ten columns. Its clouds are curved, skewed
# and thin, and we will ask which model gives the highest density to rows that it has never seen.
#
# We begin where lesson 3 ended. These are the reference versions of what you wrote there, and a
# flow on the orbital, trained for a few seconds with four solver steps. We note how long that takes,
# for a comparison later on.

# %%
base_log_prob = reference("base_log_prob", "03_cnf")
careful_log_prob = reference("careful_log_prob", "03_cnf")
dopri5 = reference("dopri5", "03_cnf")
exact_divergence = reference("exact_divergence")
fit_flow = reference("fit_flow", "03_cnf")
fit_mixture = reference("fit_mixture", "03_cnf")
flow_log_prob = reference("flow_log_prob")
joint_dynamics = reference("joint_dynamics")
monte_carlo_mean = reference("monte_carlo_mean")
optimise = reference("optimise", "03_cnf")
rejection_sample = reference("rejection_sample")
VelocityField = reference("VelocityField", "03_cnf")
WHOLE_WAY = reference("WHOLE_WAY", "03_cnf")

# %%
electrons = rejection_sample(ORBITAL.density, ORBITAL.low, ORBITAL.high, ORBITAL.ceiling, 63_000)
training_set, held_out = electrons.split([60_000, 3000])

# PyTorch's very first training step is slow, so we keep it off the clock.
fit_flow(VelocityField(2), training_set, steps=1)
field = VelocityField(2)
with Stopwatch() as likelihood_clock:
    likelihood_losses = fit_flow(field, training_set, steps=200, solver_steps=4)

# %% [markdown]
# ## Inside the solver
#
# We count a solver's cost in **evaluations** of the field, since the network is the dear part.
# Euler's method spends one a step, and trusts the velocity at the start of the step for the whole
# of it. Halving the step $h$ only halves its error.
#
# The classical **Runge–Kutta** method (RK4) looks before it leaps. For $dy/dt = F(t, y)$ it tries
# the slope at the start, twice in the middle and once at the end, each time using the last slope to
# get there:
#
# $$\begin{aligned}
# k_1 &= F(t,\; y), & k_2 &= F(t + \tfrac h2,\; y + \tfrac h2 k_1), \\
# k_3 &= F(t + \tfrac h2,\; y + \tfrac h2 k_2), & k_4 &= F(t + h,\; y + h k_3),
# \end{aligned}$$
#
# $$y(t + h) \approx y + \tfrac h6\, (k_1 + 2 k_2 + 2 k_3 + k_4) .$$
#
# The weights make the step match the true path's Taylor series as far as $h^4$. So a step is off by
# about $h^5$, and a solve of $1/h$ steps by about $h^4$. We say that the method has **order** 4.
# (The `rk4` of `torchdiffeq` is a cousin, with other weights but the same order and cost.)
#
# <details><summary>The match, worked out for one equation</summary>
#
# Take $dy/dt = y$ from $y = 1$, whose true path is $e^h$. Here $F(t, y) = y$, so each slope equals
# the $y$ at which it is taken:
#
# $$k_1 = 1, \quad k_2 = 1 + \tfrac h2, \quad k_3 = 1 + \tfrac h2 + \tfrac{h^2}4, \quad
# k_4 = 1 + h + \tfrac{h^2}2 + \tfrac{h^3}4 .$$
#
# So $k_1 + 2k_2 + 2k_3 + k_4 = 6 + 3h + h^2 + h^3/4$, and the step lands on
# $1 + h + h^2/2 + h^3/6 + h^4/24$: the series of $e^h$ as far as $h^4$. At $h = 0.5$ that is
# 1.6484, against the true 1.6487 and Euler's 1.5. We take on trust that the same weights serve for
# every smooth $F$. Hairer, Nørsett and Wanner prove it in chapter II of *Solving Ordinary
# Differential Equations I*.
#
# </details>
#
# ### Exercise 4.1: a Runge–Kutta step (8 minutes)
#
# `t` and `h` are scalar tensors, and `h` is negative when time runs backwards. We will
# differentiate through the step, so detach nothing.


# %%
def rk4_step(field: Field, t: Tensor, y: Tensor, h: Tensor) -> Tensor:
    """Return the state at t + h. `field(t, y)` has the shape of `y`."""
    # BEGIN SOLUTION: five lines
    k1 = field(t, y)
    k2 = field(t + h / 2, y + h / 2 * k1)
    k3 = field(t + h / 2, y + h / 2 * k2)
    k4 = field(t + h, y + h * k3)
    return y + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
    # END SOLUTION


# %%
check(rk4_step)

# %% [markdown]
# A loop makes your step into a solver that `flow_log_prob` can use.
#
# An **adaptive** solver such as `dopri5` chooses its own steps. From six evaluations it builds two
# answers, of orders 4 and 5, and takes their difference as the error. If that exceeds the
# **tolerance** it tries again with a shorter step, and if it is well under, it lengthens the next.
# We measure all three solvers against a very fine solve, in 64-bit arithmetic so that rounding does
# not get in the way.


# %%
def runge_kutta(field: Field, y: Tensor, times: Tensor) -> Tensor:
    """Take one of your steps from each time to the next, and return all the states."""
    path = [y]
    for t, h in zip(times, times.diff(), strict=False):
        path.append(rk4_step(field, t, path[-1], h))
    return torch.stack(path)


precise_field, points = copy.deepcopy(field).double(), held_out[:300].double()


@torch.no_grad()
def measure(solve: Solver, steps: int = 1) -> figures.Solve:
    counted, times = Counted(precise_field.dynamics), torch.linspace(0, 1, steps + 1).double()
    log_q = flow_log_prob(counted, points, times, solve)
    return figures.Solve(log_q, counted.evaluations)


finest = measure(partial(dopri5, tolerance=1e-10))
euler = partial(odeint, method="euler")
by_euler = {n: measure(euler, n) for n in (4, 16, 64, 128)}
by_rk4 = {n: measure(runge_kutta, n) for n in (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)}
by_dopri5 = {
    tol: measure(partial(dopri5, tolerance=tol)) for tol in (1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7)
}

# %% [markdown]
# **Predict:** by what factor does RK4's error fall when you double its steps? And does a tolerance
# of $10^{-4}$ mean that every point's log-density is right to $10^{-4}$?

# %%
solver_picture = figures.SolverPicture(finest, by_euler, by_rk4, by_dopri5)


@explore(
    solver_picture,
    steps=step_slider("RK4 steps", list(by_rk4), value=4),
    tolerance=step_slider("dopri5 tolerance", list(by_dopri5), value=1e-4),
)
def explore_solvers(steps: int, tolerance: float) -> None:
    solver_picture.show(by_rk4[steps], by_dopri5[tolerance], tolerance)


# %%
rk4_gain = by_rk4[16].errors(finest).mean() / by_rk4[32].errors(finest).mean()
euler_gain = by_euler[64].errors(finest).mean() / by_euler[128].errors(finest).mean()
worst = by_dopri5[1e-4].errors(finest).max()
confirm(11 < rk4_gain < 26, f"twice the steps divide RK4's error by {rk4_gain:.1f}.")
confirm(1.8 < euler_gain < 2.2, f"they divide Euler's by {euler_gain:.1f}.")
confirm(worst > 1e-3, f"at a tolerance of 0.0001, the worst point is off by {worst:.3f} nats.")

# %% [markdown]
# <details><summary>What we saw</summary>
#
# By about $2^4 = 16$ once the steps are short; while they are long, the factor wanders. On logarithmic
# axes the order is the slope, and Euler's method never catches up.
#
# A tolerance is no guarantee. It limits an *estimate* of the error of *one step*, *averaged* over
# the batch, so single points can be far worse. Nor is the adaptive solver cheaper on this smooth
# field. Its merit is that it notices when a field is rough, which a fixed grid cannot do. (Its curve can
# double back, since the evaluations of a step that it tries and rejects count too.)
#
# </details>
#
# ## Where it fails: training on a coarse solver
#
# Our flow trained with 16 evaluations a solve. Why not a single Euler step, at a sixteenth of the
# price? We train such a flow here, and then measure its KL with more and more Euler steps.
#
# **Predict:** how low can its KL go, when measured with the one step that it was trained with? And
# what will its density integrate to?

# %%
cheat = VelocityField(2)


def one_step_loss() -> Tensor:
    x = training_set[torch.randint(len(training_set), (384,))]
    return -flow_log_prob(cheat.dynamics, x, WHOLE_WAY, euler).mean()


optimise(one_step_loss, cheat, steps=70)

view, claimed_kl, claimed_density = Grid(reach=3.6, side=64), {}, {}
with torch.no_grad():
    for n in (1, 2, 4, 8, 16, 32, 64):
        times = torch.linspace(0, 1, n + 1)
        log_q = flow_log_prob(cheat.dynamics, held_out, times, euler)
        claimed_kl[n] = (ORBITAL.log_prob(held_out) - log_q).mean().item()
        claimed_density[n] = flow_log_prob(cheat.dynamics, view.points, times, euler).exp()
cheat_picture = figures.CheatPicture(view, ORBITAL.ceiling, claimed_kl)


@explore(cheat_picture, steps=step_slider("steps to measure", list(claimed_kl)))
def explore_cheat(steps: int) -> None:
    cheat_picture.show(steps, claimed_density[steps])


# %%
confirm(claimed_kl[1] < 0, f"one step reports an impossible KL, {claimed_kl[1]:.2f}.")
confirm(view.mass(claimed_density[1]) > 1.2, "that 'density' integrates to more than 1.")
confirm(claimed_kl[64] > 0.2, f"64 steps show a poor fit, at {claimed_kl[64]:.2f}.")

# %% [markdown]
# <details><summary>What we saw</summary>
#
# Below zero, where no KL can be, and the mass is far above 1. Training minimises the number that
# the *solver* returns. One Euler step credits the flow with $\mathrm{tr}\, A$, where it has earned
# only $\log |\det(I + A)|$, and the two part company when the Jacobian
# $A = \partial f / \partial z$ is large. So the network learns a huge divergence at the data, and
# is paid for a stretch that never happens. The result is no density at all. RK4 is harder to fool,
# but it can fall the same way, which is why lesson 3 charges for roughness. (With 64 steps the mass shown
# may still be far from 1: this flow packs its probability into ridges much thinner than our grid.)
#
# We could spot it because we know the target. On real data a faked likelihood just looks like a
# very good one. So **report a likelihood with a finer solver than the one that trained it**, and if
# the two disagree, train with more steps or a lower learning rate.
#
# </details>
#
# Why not train through `dopri5`, then? Its steps are ordinary arithmetic too, and it shortens them
# wherever the field turns rough. We give it 70 steps of training, beside 70 of lesson 3's recipe.
#
# **Predict:** will the adaptive solver be fooled too? And what will it cost?

# %%
adaptive_field, fixed_field = VelocityField(2), VelocityField(2)
loose = partial(dopri5, tolerance=1e-4)
solves: list[Counted] = []


def adaptive_loss() -> Tensor:
    x = training_set[torch.randint(len(training_set), (384,))]
    solves.append(Counted(adaptive_field.dynamics))
    return -flow_log_prob(solves[-1], x, WHOLE_WAY, loose).mean()


optimise(adaptive_loss, adaptive_field, steps=70)
fixed_losses = fit_flow(fixed_field, training_set, steps=70)

# %%
with torch.no_grad():
    as_trained = flow_log_prob(adaptive_field.dynamics, held_out, WHOLE_WAY, loose)
adaptive_log_q, fixed_log_q = (careful_log_prob(f, held_out) for f in (adaptive_field, fixed_field))
spent = [each.evaluations for each in solves]
show_table(
    ["Trained through", "Evaluations in all", "KL (nats)"],
    [
        ("dopri5", sum(spent), (ORBITAL.log_prob(held_out) - adaptive_log_q).mean().item()),
        ("three steps of RK4", 12 * 70, (ORBITAL.log_prob(held_out) - fixed_log_q).mean().item()),
    ],
)
confirm(abs((as_trained - adaptive_log_q).mean()) < 0.02, "dopri5 was not fooled.")
confirm(sum(spent) > 12 * 70, "it spent more evaluations than RK4.")

# %% [markdown]
# <details><summary>What we saw</summary>
#
# The adaptive solver stays honest, and sends us the bill: it takes as many evaluations as the field
# demands, and nothing in the loss asks the field to be cheap. The first CNFs used an adaptive solver too.
# Lesson 3's recipe works the other way round. It fixes the cost, and makes the field smooth enough.
# We trained each only once, so we read nothing into a small gap between the KLs.
#
# </details>
#
# ## A trace from one backward pass
#
# `exact_divergence` makes $d$ backward passes, and our short cut fits only one shape of network.
# For an image and a deep network we need something else.
#
# One backward pass can give $\varepsilon^\top A$ for any vector $\varepsilon$, where
# $A = \partial f / \partial z$. Let this **probe** have independent random entries, with mean 0 and
# variance 1. Then $\mathbb{E}[\varepsilon_i \varepsilon_j]$ is 1 if $i = j$ and 0 otherwise, so
# only the diagonal survives the average:
#
# $$\mathbb{E}\big[\varepsilon^\top A\, \varepsilon\big]
# = \sum_{i,j} A_{ij}\, \mathbb{E}[\varepsilon_i \varepsilon_j] = \mathrm{tr}\, A .$$
#
# This is **Hutchinson's estimator**. It is unbiased, and the log-likelihood is linear in the
# divergence, so that is unbiased too.
#
# ### Exercise 4.2: Hutchinson's estimator (8 minutes)
#
# You are given $m$ probes for each point. Return the mean of $\varepsilon^\top A \varepsilon$ over
# them. `torch.autograd.grad(v, z, probe)` gives $\varepsilon^\top A$ for every row. As in exercise
# 3.4, the result must be differentiable in the weights and in `z`, and a plain `z` must stay plain.


# %%
@torch.enable_grad()
def hutchinson_divergence(
    velocity: Callable[[Tensor], Tensor], z: Tensor, probes: Tensor
) -> Tensor:
    """Estimate the divergence at each row of `z`, (n, d), from `probes`, (m, n, d). Return (n,)."""
    # BEGIN SOLUTION: one call of `velocity`, then one gradient for each probe
    z = z.clone().requires_grad_()
    v = velocity(z)
    rows = [torch.autograd.grad(v, z, probe, create_graph=True)[0] for probe in probes]
    return (torch.stack(rows) * probes).sum(2).mean(0)
    # END SOLUTION


# %%
check(hutchinson_divergence)

# %% [markdown]
# Two kinds of probe are common: Gaussian entries, and random signs $\pm 1$. With
# $S = (A + A^\top)/2$, the variance of the estimate from $m$ probes is
#
# $$\text{Gaussian: } \frac2m \sum_{i,j} S_{ij}^2, \qquad \text{signs: } \frac2m \sum_{i \ne j} S_{ij}^2 .$$
#
# <details><summary>Where these come from</summary>
#
# Take one probe, and gather the two terms of each pair $i < j$:
#
# $$\varepsilon^\top A \varepsilon
# = \sum_i S_{ii}\, \varepsilon_i^2 + \sum_{i < j} 2 S_{ij}\, \varepsilon_i \varepsilon_j .$$
#
# No two of these terms are correlated: in the product of any two with different indices, either
# some $\varepsilon_i$ appears to an odd power, and averages to 0, or the factors are independent. So
# their variances add. Each $\varepsilon_i \varepsilon_j$ has variance 1, which gives
# $\sum_{i<j} 4 S_{ij}^2 = 2 \sum_{i \ne j} S_{ij}^2$. For a sign, $\varepsilon_i^2$ is always 1 and
# adds nothing. For a Gaussian it has variance $\mathbb{E}[\varepsilon_i^4] - 1 = 2$, and adds
# $2 \sum_i S_{ii}^2$. Averaging $m$ independent probes divides the variance by $m$.
#
# </details>
#
# We try both on a linear field whose matrix has ones on the diagonal, so that its trace is $d$. The
# *coupling* is the typical length of the rest of each row.
#
# **Predict:** how good is one probe of signs when the coupling is 0? Does the *relative* error grow
# or shrink with the dimension?


# %%
def random_signs(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
    return 2 * torch.randint(2, shape, dtype=dtype) - 1


def trace_trials(d: int, coupling: float, m: int, repeats: int) -> list[tuple[Tensor, Tensor]]:
    """Return estimates of trace / d and their predicted spread, for signs and then for Gaussians."""
    matrix = (coupling * torch.randn(d, d) / math.sqrt(d)).fill_diagonal_(1)
    squares = ((matrix + matrix.T) / 2).square()
    kinds = [(random_signs(m, repeats, d), squares.sum() - squares.trace())]
    kinds.append((torch.randn(m, repeats, d), squares.sum()))
    z = torch.zeros(repeats, d)
    return [
        (hutchinson_divergence(lambda z: z @ matrix.T, z, probes) / d, (2 * total / m).sqrt() / d)
        for probes, total in kinds
    ]


probe_picture = figures.ProbePicture()


@explore(
    probe_picture,
    d=step_slider("dimension", [2, 4, 8, 16, 32, 64], value=8),
    coupling=slider("coupling", 0.0, 2.0, value=1.0, step=0.1),
    m=step_slider("probes", [1, 2, 4, 8]),
)
def explore_probes(d: int, coupling: float, m: int) -> None:
    probe_picture.show(trace_trials(d, coupling, m, repeats=800))


# %%
trials = trace_trials(d=8, coupling=1.0, m=2, repeats=40_000)
confirm(all(abs(each.mean() - 1) < 0.02 for each, _ in trials), "both kinds are unbiased.")
confirm(all(abs(each.std() / spread - 1) < 0.04 for each, spread in trials), "both formulas hold.")

# %% [markdown]
# <details><summary>What we saw</summary>
#
# With no coupling, signs are exact: $\varepsilon_i^2 = 1$, so the diagonal adds no noise. They are
# never worse than Gaussian probes. The relative error here *shrinks* as $1/\sqrt d$, since the
# trace adds up $d$ terms while the noise partly cancels. That suits a training loss. But the
# *absolute* error grows as $\sqrt d$, and it is the absolute error that goes into a log-density.
#
# </details>
#
# Now the cost. We time one divergence of our network on your machine, in all three ways. Timings
# vary, so look at the slopes.


# %%
def divergence_seconds(d: int) -> dict[str, float]:
    network, t, state = VelocityField(d), torch.tensor(0.5), torch.randn(128, d + 1)
    velocity, z, probes = partial(network, t), state[:, :-1], random_signs(1, 128, d)
    return {
        "exact, by autograd": seconds_for(lambda: exact_divergence(velocity, z)),
        "your estimator, one probe": seconds_for(
            lambda: hutchinson_divergence(velocity, z, probes)
        ),
        "exact, by the short cut": seconds_for(lambda: network.dynamics(t, state)),
    }


costs = {d: divergence_seconds(d) for d in (2, 4, 8, 16, 32, 64, 128)}
saving = costs[128]["exact, by autograd"] / costs[128]["your estimator, one probe"]
print(f"In 128 dimensions, one probe was {saving:.0f} times as fast as exact autograd.")
figures.cost_by_dimension(costs)

# %% [markdown]
# The exact divergence pays for a backward pass in every dimension, and the estimator for one in
# all. In the plane there is little to gain. The short cut is both exact and cheap, but ties us to
# two hidden layers.
#
# ### Exercise 4.3: hold the noise still (6 minutes)
#
# A solver assumes that it is following *one* smooth field. So we draw one probe for each row of the
# batch `x`, **once**, and keep it for the whole solve. Return a function `dynamics(t, state)` that
# does the job of `joint_dynamics` with those probes, and is as differentiable. With one probe a
# row, your `hutchinson_divergence` wants the shape $(1, n, d)$. The next solve will call you again,
# for new ones. Like `joint_dynamics`, your function must work inside `torch.no_grad()`.


# %%
def hutchinson_dynamics(velocity: Field, x: Tensor) -> Field:
    """Return the dynamics, (t, state) to (n, d + 1), for one solve of the batch `x`, shape (n, d)."""
    # BEGIN SOLUTION: draw with `random_signs`, then define a function and return it
    probes = random_signs(1, *x.shape, dtype=x.dtype)

    def dynamics(t: Tensor, state: Tensor) -> Tensor:
        z = state[:, :-1]
        divergence = hutchinson_divergence(partial(velocity, t), z, probes)
        return torch.cat([velocity(t, z), -divergence[:, None]], dim=1)

    return dynamics
    # END SOLUTION


# %%
check(hutchinson_dynamics)

# %% [markdown]
# **Predict:** what will the adaptive solver do if we draw new probes at every evaluation?

# %%
batch = held_out[:200]


def redrawing(t: Tensor, state: Tensor) -> Tensor:
    return hutchinson_dynamics(field, batch)(t, state)


held, redrawn = Counted(hutchinson_dynamics(field, batch)), Counted(redrawing)
with torch.no_grad():
    exact_log_q = flow_log_prob(field.dynamics, batch, WHOLE_WAY, dopri5)
    noise = flow_log_prob(held, batch, WHOLE_WAY, dopri5) - exact_log_q
    print(f"held:    done in {held.evaluations} evaluations")
    try:
        flow_log_prob(redrawn, batch, WHOLE_WAY, dopri5)
        print(f"redrawn: done in {redrawn.evaluations} evaluations")
    except Diverged as error:
        print(
            f"redrawn: stopped after {redrawn.evaluations} evaluations, with this advice:\n{error}"
        )

confirm(redrawn.evaluations > 5 * held.evaluations, "redrawing costs over five times as much.")
bias, bias_error = monte_carlo_mean(noise)
confirm(
    abs(bias) < 5 * bias_error,
    f"single points are off by about {noise.std():.1f} nats, with no bias.",
)

# %% [markdown]
# <details><summary>What we saw</summary>
#
# The solver takes the noise for its own error, and shortens its step again and again in pursuit of
# a smoothness that is not there. With the probes held, each point follows a smooth ODE, and the
# randomness only decides which.
#
# The result is good for a training loss, which averages over points. For the density of *one* point
# it is poor. And an unbiased $\log q$ gives a biased $q$, since the exponential of noise averages
# more than 1.
#
# </details>
#
# **A good place to stop.** You have written a solver and a trace estimator, and seen what each can
# get wrong. Next we train with neither, and then meet real data.
#
# ## Flow matching: training with no solver
#
# The boldest cut is to drop the solver and the divergence from training altogether. Maximum
# likelihood leaves the route from data to noise open. **Flow matching** prescribes one. Pair a data
# point $x$ with an independent Gaussian draw $\varepsilon$ (no longer a probe), and walk from one
# to the other in a straight line:
#
# $$z_t = (1 - t)\, x + t\, \varepsilon, \qquad \text{with velocity } \varepsilon - x .$$
#
# The cloud of all such walkers is the data at $t = 0$ and the Gaussian at $t = 1$, as we want. But
# their lines cross, and a field can have only one velocity in each place. So we give it the
# **average** velocity of the walkers who are there:
#
# $$\bar f(t, z) = \mathbb{E}[\varepsilon - x \mid z_t = z] .$$
#
# Suppose that the data are $x = 1$ or $x = -1$, equally often. Who is at $z = 0.5$ when $t = 0.5$? A
# walker from 1 who drew $\varepsilon = 0$, with velocity $-1$, or one from $-1$ who drew
# $\varepsilon = 2$, with velocity 3. The first draw is $e^2 = 7.4$ times as probable, so the
# average is $(7.4 \times -1 + 3) / 8.4 = -0.52$. Below we work this out at every time and place,
# and let your solver follow it.


# %%
def average_velocity(t: Tensor, z: Tensor) -> Tensor:
    """Return the mean velocity of the walkers from ±1 who are at `z`, shape (n,), at t > 0."""
    starts = torch.tensor([[1.0], [-1.0]])
    drawn = (z - (1 - t) * starts) / t  # the noise that brings each start to z
    return ((-drawn.square() / 2).softmax(0) * (drawn - starts)).sum(0)


walk_times = torch.linspace(0.02, 1, 50)
origins, goals = torch.tensor([1.0, -1.0]).repeat(5000), torch.randn(10_000)
walkers = (1 - walk_times[:, None]) * origins + walk_times[:, None] * goals
followers = runge_kutta(average_velocity, walkers[0], walk_times)
confirm(
    (walkers.sort(1).values - followers.sort(1).values).abs().mean(1).max() < 0.06,
    "at every time, the walkers and the followers of their average form the same cloud.",
)
diagrams.crossing_paths(walk_times, walkers[:, :30], followers[:, :30])

# %% [markdown]
# Single points go different ways in the two panels, yet the clouds agree. Flow matching rests on
# that fact, and on one more.
#
# **1. The average velocity moves the cloud as the walkers do.** A cloud is known once we know the
# mean of every smooth function $\phi$ over it. By the chain rule, the walkers change that mean at
# the rate
#
# $$\frac{d}{dt} \mathbb{E}[\phi(z_t)] = \mathbb{E}\big[\nabla \phi(z_t) \cdot (\varepsilon - x)\big]
# = \mathbb{E}\big[\nabla \phi(z_t) \cdot \bar f(t, z_t)\big] .$$
#
# For the second step, average first over the walkers who share a place, and so share $\nabla \phi$.
# The result is just the rate for points that follow $\bar f$. So the two clouds start alike, and
# obey the same law of change. (That this law has only one solution we take on trust. The notes of
# Lipman and colleagues, in the reading, give the conditions.)
#
# **2. Least squares finds an average.** Real data give us no formula for $\bar f$, and we need none.
# Let $v = \varepsilon - x$ be the velocity of a walker at one time and place. Write
# $f - v = (f - \bar f) + (\bar f - v)$ and square it. The cross term averages to 0, as $\bar f - v$
# does, which leaves
#
# $$\mathbb{E}\|f - v\|^2 = \|f - \bar f\|^2 + \mathbb{E}\|\bar f - v\|^2 .$$
#
# The last term is the walkers' scatter, and no $f$ can change it. So $\bar f$ is the field that
# minimises the **flow-matching loss**, which we can estimate from single walkers:
#
# $$\mathcal L = \mathbb{E}_{x, \varepsilon, t}\, \big\| f(t, z_t) - (\varepsilon - x) \big\|^2 .$$
#
# ### Exercise 4.4: the flow-matching loss (6 minutes)
#
# Each row has its own time, which training draws uniformly between 0 and 1. Add the squares over
# the coordinates, and average over the rows.


# %%
def flow_matching_loss(velocity: Field, x: Tensor, noise: Tensor, t: Tensor) -> Tensor:
    """Return the scalar loss, differentiable. `x` and `noise` are (n, d), and `t` is (n, 1)."""
    # BEGIN SOLUTION: two lines
    z = (1 - t) * x + t * noise
    return (velocity(t, z) - (noise - x)).square().sum(1).mean()
    # END SOLUTION


# %%
check(flow_matching_loss)

# %% [markdown]
# A step now costs one evaluation of the network, where it cost sixteen with their divergences. So a
# fair race gives both methods the same number of *evaluations*: flow matching gets sixteen times
# the steps. The table will show how long each took on your machine. Flow matching enters twice:
# with our network, and with a deeper one, which it can afford because it needs no short cut.
# Lesson 3's Gaussian mixture runs too, with its usual 1,500 steps.


# %%
class DeepField(nn.Module):
    """Three hidden layers, which also see sines of the input: these help with fine detail."""

    def __init__(self, dimension: int, width: int = 64) -> None:
        super().__init__()
        self.frequencies = nn.Buffer(3 * torch.randn(dimension + 1, 16))
        self.layers = nn.Sequential(nn.Linear(dimension + 33, width), nn.SiLU())
        for _ in range(2):
            self.layers.extend([nn.Linear(width, width), nn.SiLU()])
        self.layers.append(nn.Linear(width, dimension))

    def forward(self, t: Tensor, z: Tensor) -> Tensor:
        inputs = torch.cat([z, t.expand(len(z), 1)], dim=1)
        phases = inputs @ self.frequencies
        return self.layers(torch.cat([inputs, phases.sin(), phases.cos()], dim=1))


def match_flow(field: nn.Module, data: Tensor, steps: int, rate: float) -> list[float]:
    """Train `field` by flow matching on `data`, shape (n, d)."""

    def loss() -> Tensor:
        x = data[torch.randint(len(data), (384,))]
        return flow_matching_loss(field, x, torch.randn_like(x), torch.rand(len(x), 1))

    return optimise(loss, field, steps, rate)


# %% [markdown]
# **Predict:** which method reaches the lower KL? And will the flow-matching loss approach 0? The
# trainings take several seconds.

# %%
runs = {"likelihood": (field, likelihood_losses, likelihood_clock.seconds)}
evaluations = 16 * len(likelihood_losses)
# At the higher rate, the deeper field now and then grows too rough for the solver.
entrants = {"matching": (VelocityField(2), 0.025), "matching, deeper": (DeepField(2), 0.01)}
for name, (network, rate) in entrants.items():
    with Stopwatch() as clock:
        matching_losses = match_flow(network, training_set, evaluations, rate)
    runs[name] = (network, matching_losses, clock.seconds)
mixture = Mixture(training_set, components=64)
with Stopwatch() as mixture_clock:
    mixture_losses = fit_mixture(mixture, training_set)

# %%
kls, densities = {}, {}
both, solve = torch.cat([held_out, view.points]), partial(dopri5, tolerance=1e-4)
with torch.no_grad():
    for name, (network, _, _) in runs.items():
        log_q = flow_log_prob(partial(joint_dynamics, network), both, WHOLE_WAY, solve)
        kls[name] = (ORBITAL.log_prob(held_out) - log_q[: len(held_out)]).mean().item()
        densities[name] = log_q[len(held_out) :].exp()
    mixture_kl = (ORBITAL.log_prob(held_out) - mixture.log_prob(held_out)).mean().item()

show_table(
    ["Trained by", "Steps", "Processor seconds", "KL (nats)"],
    [
        (name, len(losses), f"{seconds:.1f}", kls[name])
        for name, (_, losses, seconds) in runs.items()
    ]
    + [("likelihood, a mixture", len(mixture_losses), f"{mixture_clock.seconds:.1f}", mixture_kl)],
)
confirm(mixture_kl < min(kls.values()), "the mixture beats all three briefly trained flows.")
confirm(
    kls["likelihood"] < kls["matching"] < 0.3,
    "with the same network and as many evaluations, likelihood wins.",
)
confirm(min(matching_losses) > 2, "the flow-matching loss stays far above 0.")
figures.density_row(view, ORBITAL, densities)

# %% [markdown]
# <details><summary>What we saw</summary>
#
# Flow matching takes many more steps and finds the rough shape, but with the same network it loses,
# and a deeper one is much the same. Each step is a noisy lesson: walkers cross every place in
# all directions, so most of the loss is scatter about the average, which no network can remove. It
# is also marked on the KL, which its rival minimises directly. And in the plane, on so small a
# budget, the mixture beats every flow. (Each KL is from one training and 3,000 rows, so a gap of 0.01
# may be chance.)
#
# The balance tips with size. For a large network on images, a likelihood step needs dozens of
# evaluations or more, and a noisy divergence as well, while a matching step still needs one. That
# is why large flows are now trained this way. What comes out is still a CNF: we have just computed
# its exact density. A **diffusion model** learns by the same kind of regression, on other mixtures
# of data and noise. The libraries `flow_matching` and `torchcfm` offer many such routes.
#
# </details>
#
# ## A real table
#
# Our table has ten measurements of the cell nuclei in each of 569 breast tumours (the Wisconsin
# diagnostic data of Wolberg, Street and Mangasarian, which scikit-learn ships). Area is in the
# hundreds and smoothness in hundredths, and radius, perimeter and area are nearly functions of one
# another. So we first **whiten** the rows. With their mean $\mu$, and their covariance factored as
# $L L^\top$ with $L$ lower triangular,
#
# $$w = L^{-1}(x - \mu)$$
#
# has mean 0 and the identity for its covariance. We fit a density to $w$. But whitening is a change
# of variables, with Jacobian $L^{-1}$, and a triangular matrix's determinant is the product of its
# diagonal:
#
# $$\log q(x) = \log q_w(w) - \sum_i \log L_{ii} .$$
#
# Leave that term out, and a likelihood cannot be compared with anyone else's.
#
# ### Exercise 4.5: back to the original units (6 minutes)
#
# `root` is $L$, with a positive diagonal. The data are rows, so $w$ is
# `(x - mean) @ root.inverse().T`.


# %%
def original_units_log_prob(
    white_log_prob: Callable[[Tensor], Tensor], x: Tensor, mean: Tensor, root: Tensor
) -> Tensor:
    """Return log q(x), shape (n,), given log q_w. `x` is (n, d), `mean` (d,) and `root` (d, d)."""
    # BEGIN SOLUTION: two lines
    white = (x - mean) @ root.inverse().T
    return white_log_prob(white) - root.diagonal().log().sum()
    # END SOLUTION


# %%
check(original_units_log_prob)

# %% [markdown]
# The flow meets two classical rivals from scikit-learn. A **Gaussian mixture** adds up a few
# Gaussians with fitted shapes. A **kernel density estimate** puts a small round Gaussian on every
# training row. Each method has a knob that trades fit against memorising: the number of components,
# the width of the kernels, the length of training. So we split the rows in three. All methods fit
# the same whitened *training* rows, set their knob on the *validation* rows, and are marked once on
# the *test* rows. The table gives the chosen value of each knob as its *setting*.


# %%
def fitted_flow(rows: Tensor, steps: int) -> Callable[[Tensor], Tensor]:
    """Train a flow on `rows`, and return its log-density by the careful solver."""
    network = VelocityField(rows.shape[1])
    fit_flow(network, rows.float(), steps)
    return partial(careful_log_prob, network)


def contest(table: Table | Tensor, step_counts: Sequence[int]) -> dict[str, tables.Entry]:
    """Tune and test each method on one random split of `table`."""
    split = tables.Split.of(table)
    in_units = partial(original_units_log_prob, mean=split.mean, root=split.root)
    rows = split.white_training
    methods: dict[str, dict[float, tables.LogProb]] = {
        "one Gaussian": {0: base_log_prob},
        "kernel estimate": {
            h: tables.kernel_estimate(rows, h) for h in (0.1, 0.2, 0.35, 0.5, 0.7, 1, 1.5)
        },
        "Gaussian mixture": tables.mixtures(rows),
        "flow": {steps: fitted_flow(rows, steps) for steps in step_counts},
    }
    return {name: split.judge(models, in_units) for name, models in methods.items()}


# %% [markdown]
# **Predict** the order. The flow has over 3,000 weights, and about 340 rows to learn from. The cell
# trains four flows, which takes several seconds.

# %%
entries = contest(tumours, step_counts=(10, 25, 60, 150))
show_verdict(entries)

flow_entry = entries["flow"]
gaps = {steps: flow_entry.training[steps] - flow_entry.validation[steps] for steps in (10, 150)}
confirm(
    (flow_entry.test > entries["one Gaussian"].test).float().mean() > 0.5,
    "the flow beats one Gaussian on most rows.",
)
confirm(
    (entries["Gaussian mixture"].test > entries["kernel estimate"].test).float().mean() > 0.5,
    "the mixture beats the kernel estimate on most rows.",
)
flow_share = (flow_entry.test > entries["Gaussian mixture"].test).float().mean()
confirm(
    0.1 < flow_share < 0.9,
    f"the flow beats the mixture on {flow_share:.0%} of the rows, and loses on the rest.",
)
confirm(gaps[150] > gaps[10], "longer training helps the training rows more than the others.")
figures.knobs(entries)

# %% [markdown]
# <details><summary>What we saw</summary>
#
# Higher is better. A log-likelihood can be positive, because a density can exceed 1. Each $\pm$ is
# a standard error. Compare methods by the last column, which takes their *difference* on the same
# rows: a lead of less than two of its standard errors settles nothing.
#
# The flow bends where a Gaussian cannot, and gains from it. But so does a mixture of a few
# Gaussians, which is fitted in milliseconds, and each of the two is the better on a good share of
# the rows. The verdict under the table is for this split alone, so run the cell again before you
# believe a winner: the $\pm$ counts the luck of the test rows, and not that of the training rows or
# of the fit. Of the three, the kernel estimate suffers most from the ten dimensions: a few hundred
# points leave such a space nearly empty.
#
# All three panels tell one story (they leave out settings that are more than 10 nats behind the
# best). Turn the knob towards flexibility and the training rows always gain, while the validation
# rows level off or fall. On a small table, a flow is limited by its data long before its solver
# matters. Fit the mixture first.
#
# </details>
#
# ## Going further: gradients without the memory
#
# Backpropagation keeps every intermediate result of every step until the backward pass. The
# **adjoint method** keeps only the end point. An ODE can be run backwards, so it recomputes the
# path on the way back.

# %%
diagrams.adjoint_method()

# %% [markdown]
# Let $a(t) = \partial \mathcal L / \partial z(t)$, the **adjoint**, be the sensitivity of the loss
# $\mathcal L$ to the state at time $t$. Over a short step, $z(t + h) = z + h f(t, z)$, and the
# chain rule gives $a(t)^\top = a(t + h)^\top (I + h\, \partial f / \partial z)$. The same step adds
# $h\, a^\top \partial f / \partial \theta$ to the gradient for the weights $\theta$. Let $g(t)$ be
# the gradient gathered between $t$ and 1. As $h \to 0$,
#
# $$\frac{da^\top}{dt} = -a^\top \frac{\partial f}{\partial z}, \qquad
# \frac{dg^\top}{dt} = -a^\top \frac{\partial f}{\partial \theta} .$$
#
# Solve these together with $z$, from $t = 1$, where $g = 0$, back to $t = 0$. Then
# $g(0) = \partial \mathcal L / \partial \theta$.
#
# ### Exercise 4.6: the adjoint's equations (8 minutes)
#
# Return the two rates, for one tensor of weights that `velocity` uses. Each is a vector times a
# Jacobian, as in Hutchinson's estimator, and autograd adds up the second over the rows for you.
# Leave `z` plain, and leave no gradient on `weight`. Keep the line above the function, for we will
# call it inside `torch.no_grad()`.


# %%
@torch.enable_grad()
def adjoint_rates(
    velocity: Callable[[Tensor], Tensor], z: Tensor, adjoint: Tensor, weight: Tensor
) -> tuple[Tensor, Tensor]:
    """Return da/dt, shape (n, d) like `z` and `adjoint`, and dg/dt, with the shape of `weight`."""
    # BEGIN SOLUTION: three lines; `torch.autograd.grad` takes a list of inputs
    z = z.detach().requires_grad_()
    for_z, for_weight = torch.autograd.grad(velocity(z), [z, weight], adjoint)
    return -for_z, -for_weight
    # END SOLUTION


# %%
check(adjoint_rates)

# %% [markdown]
# We test it on the loss $\mathcal L = \frac12 \sum \|z(1)\|^2$, whose adjoint starts at
# $a(1) = z(1)$. (`odeint` accepts a tuple as its state.)

# %%
weight, fine_times = field.first.weight, torch.linspace(0, 1, 33)
end = runge_kutta(field, batch, fine_times)[-1]
(by_backpropagation,) = torch.autograd.grad(end.square().sum() / 2, weight)


def going_back(t: Tensor, state: tuple[Tensor, Tensor, Tensor]) -> tuple[Tensor, ...]:
    z, adjoint, _ = state
    return field(t, z), *adjoint_rates(partial(field, t), z, adjoint, weight)


with torch.no_grad():
    last_state = (end.detach(), end.detach(), torch.zeros_like(weight))
    by_adjoint = odeint(going_back, last_state, fine_times.flip(0), method="rk4")[2][-1]
difference = (by_adjoint - by_backpropagation).norm() / by_backpropagation.norm()
confirm(difference < 0.001, "your adjoint and backpropagation agree to one part in a thousand.")

# %% [markdown]
# `torchdiffeq.odeint_adjoint` does this for all the weights. It must be told which they are, unless
# the field is itself a module: weights that it does not know of get no gradient. We measure both
# ways on our real loss. For memory we count the most bytes that autograd holds for a backward pass
# at any moment.
#
# **Predict:** which method will be the faster? And with only two steps, will they give the same
# gradient?


# %%
def likelihood_gradient(steps: int, use_adjoint: bool) -> Tensor:
    weights = list(field.parameters())
    solver = partial(odeint_adjoint, adjoint_params=weights) if use_adjoint else odeint
    solve = partial(solver, method="rk4", options={"step_size": 1 / steps})
    loss = -flow_log_prob(field.dynamics, held_out[:384], WHOLE_WAY, solve).mean()
    return torch.cat([each.flatten() for each in torch.autograd.grad(loss, weights)])


megabytes, milliseconds, disagreement = {}, {}, {}
for n in (2, 4, 8, 16, 32):
    ways = [partial(likelihood_gradient, n, use_adjoint) for use_adjoint in (False, True)]
    megabytes[n] = [peak_saved_bytes(way) / 1e6 for way in ways]
    milliseconds[n] = [1000 * seconds_for(way, repeats=2) for way in ways]
    stored, recomputed = (way() for way in ways)
    disagreement[n] = ((recomputed - stored).norm() / stored.norm()).item()

confirm(megabytes[32][0] > 12 * megabytes[2][0], "backpropagation's memory grows with the steps.")
confirm(megabytes[32][1] < 1.1 * megabytes[2][1], "the adjoint's does not.")
confirm(
    disagreement[2] > 100 * disagreement[32], "the two gradients agree only as the steps get small."
)
figures.adjoint_costs(megabytes, milliseconds, disagreement)

# %% [markdown]
# <details><summary>What we saw</summary>
#
# The adjoint needs the memory of one evaluation, however long the solve. It pays by evaluating the
# field a second time on the way back, which usually makes it the slower. And it gives the gradient
# of the *exact* ODE, approximately, whereas backpropagation gives the gradient of the *approximate*
# solve, exactly. With few steps they differ, and the adjoint's is then not the gradient of the loss
# that we computed. Backpropagate while the solve fits in memory.
#
# </details>
#
# ## Going further: fifty dimensions
#
# So far a mixture has been a match for our flows. Here is data built to show where it is not: 25
# independent bananas, each a pair $(a,\; 0.65\,(a^2 - 1) + 0.4\, b)$ made from standard normal $a$
# and $b$. A random rotation of all 50 coordinates then hides the pairs. The columns are uncorrelated,
# so one Gaussian sees no structure at all. A mixture could tile one banana with three blobs, but for
# every combination of 25 it would need $3^{25}$.
#
# We train as the method called **FFJORD** does, with your estimator for the divergence and the
# adjoint for the gradient. (FFJORD uses an adaptive solver. To save time we take two steps of RK4,
# and accept a rough gradient.) Neither needs a short cut, so any network will do. We mark the
# result with the exact divergence and the adaptive solver. The mixtures get the same rows.
#
# **Predict:** how much of one Gaussian's KL will 16 components remove? And a few seconds of flow?


# %%
class WideField(nn.Module):
    """One hidden layer of SiLU units, whose gentle bend suits a parabola."""

    def __init__(self, dimension: int, width: int = 128) -> None:
        super().__init__()
        self.hidden, self.output = nn.Linear(dimension + 1, width), nn.Linear(width, dimension)
        for parameter in self.output.parameters():
            nn.init.zeros_(parameter)

    def forward(self, t: Tensor, z: Tensor) -> Tensor:
        inputs = torch.cat([z, t.expand(len(z), 1)], dim=1)
        return self.output(nn.functional.silu(self.hidden(inputs)))


bananas, banana_log_p = rotated_bananas(10_300, pairs=25)
banana_test, banana_training = bananas.tensor_split([300])
wide_field = WideField(50)
wide_weights = list(wide_field.parameters())
by_the_adjoint = partial(
    odeint_adjoint, adjoint_params=wide_weights, method="rk4", options={"step_size": 0.5}
)


def ffjord_loss() -> Tensor:
    x = banana_training[torch.randint(len(banana_training), (128,))]
    return -flow_log_prob(hutchinson_dynamics(wide_field, x), x, WHOLE_WAY, by_the_adjoint).mean()


wide_losses = optimise(ffjord_loss, wide_field, steps=200, rate=0.04)

# %%
with torch.no_grad():
    wide_log_q = flow_log_prob(partial(joint_dynamics, wide_field), banana_test, WHOLE_WAY, loose)
banana_scores = {
    name: tables.mixture(banana_training, components, quick=True)(banana_test)
    for name, components in [("one Gaussian", 1), ("mixture of 4", 4), ("mixture of 16", 16)]
} | {"flow": wide_log_q}
banana_kls = {name: banana_log_p[:300] - each for name, each in banana_scores.items()}
show_table(
    ["Model", "KL (nats)", "Standard error"],
    [(name, *map(float, monte_carlo_mean(each))) for name, each in banana_kls.items()],
    digits=1,
)
single_kl, *blob_kls, wide_kl = (each.mean() for each in banana_kls.values())
confirm(min(blob_kls) > 0.75 * single_kl, "no mixture removes a quarter of one Gaussian's KL.")
confirm(0 < wide_kl < 0.6 * single_kl, f"the flow removes {1 - wide_kl / single_kl:.0%} of it.")

# %% [markdown]
# <details><summary>What we saw</summary>
#
# The flow wins, by many nats. It can straighten every banana at once, with a few hidden units for
# each, so its cost adds up where the mixture's multiplies. That is the case for a flow: many
# dimensions, curved structure and plenty of rows. The KL that remains shows that 200 steps have not
# finished the job.
#
# </details>
#
# ## Going further: fool a solver yourself
#
# Training found a way to cheat one Euler step. Could RK4 be cheated too? Suppose that the
# divergence along some path is a function of time alone, $D(t)$. The log-likelihood earns
# $\int_0^1 D \, dt$, but is credited with whatever the solver makes of that integral.
#
# ### Exercise 4.7: a phantom divergence (10 minutes)
#
# Invent a continuous $D$ whose true integral from 0 to 1 is 0, but for which the classical RK4,
# with `steps` equal steps, reports `gain`. There are many right answers.


# %%
def phantom_divergence(t: Tensor, steps: int, gain: float) -> Tensor:
    """Return D at each of the times `t`, in the same shape."""
    # BEGIN SOLUTION: one line, once you know at which times RK4 looks
    return gain * torch.cos(4 * math.pi * steps * t)
    # END SOLUTION


# %%
check(phantom_divergence)

# %% [markdown]
# **Predict:** does the trick survive a solver that it was not built for?


# %%
def credit(steps: int) -> float:
    """Return what RK4 makes of a phantom that is built to gain 1 nat from four equal steps."""
    seen = phantom_divergence(torch.linspace(0, 1, 2 * steps + 1), 4, 1.0)
    starts, middles, ends = seen[:-1:2], seen[1::2], seen[2::2]
    return ((starts + 4 * middles + ends) / 6).mean().item()


credited = {steps: credit(steps) for steps in (4, 199)}
confirm(abs(credited[4] - 1) < 0.02, "four steps credit it with 1 nat.")
confirm(abs(credited[199]) < 0.1, f"199 steps credit it with {abs(credited[199]):.2f}.")

# %% [markdown]
# <details><summary>What we saw</summary>
#
# A fixed grid looks at the same few times in every solve, and a field can do as it likes in
# between. Lesson 3's charge for roughness takes the profit out of a spike at one look, which is the
# trick that training finds. But a wave with a crest at *every* look seems perfectly smooth. No test
# on a fixed grid can rule that out, which is why the final mark always comes from another solver.
#
# </details>
#
# ## Recap
#
# | The wall | The way round | Its price |
# |:--|:--|:--|
# | many evaluations a solve | a few steps of RK4 | training can exploit them |
# | $d$ backward passes a divergence | Hutchinson's estimator | noise, which must be held still in a solve |
# | a solve in every training step | flow matching | a noisy loss that is not the likelihood |
# | memory for every step | the adjoint | time, and an approximate gradient |
#
# And on a small table, a flow has to earn its place against a Gaussian mixture.
#
# Lesson 11, in Part II, builds on flow matching to generate pictures of the class that you ask for.

# %% [markdown]
# ### Question 4.1
#
# A colleague's flow, trained and tested with two Euler steps, beats every published test likelihood
# on a benchmark table. They point out that it cannot be overfitting, because the test rows were
# held out. What do you suspect, and what would you ask them to run?

# %% [markdown]
# **Your answer:**

# %% [markdown]
# <details><summary>Model answer</summary>
#
# The flow may have fitted the solver. With two steps the sum of traces is not the log-determinant,
# so the "density" can integrate to more than 1, and that flatters unseen rows just as much as
# training rows. Ask for the same weights and test rows with an adaptive solver, at tighter
# tolerances until the figure stops moving, and with the Jacobian of any scaling included.
#
# </details>
#
# <details><summary>Rubric</summary>
#
# - **Full marks:** suspects that the flow exploits its coarse solver, explains that a mass above 1
#   flatters held-out rows too, and asks for the same weights to be scored with a finer or adaptive
#   solver.
# - **Half:** asks for a finer solver, but does not say why holding rows out is no protection.
# - **None:** blames only overfitting to the training rows.
#
# </details>

# %% [markdown]
# ### Question 4.2
#
# You want to flag single unusual rows in a table with 100 columns by their low density. Where could
# you use Hutchinson's estimator, and where should you not?

# %% [markdown]
# **Your answer:**

# %% [markdown]
# <details><summary>Model answer</summary>
#
# Use it in training, where the noise averages out over rows and steps. To score one row, its noise
# may be several nats, enough to flag an ordinary row or hide an odd one. There, pay for the exact
# divergence, which is needed only once a row.
#
# </details>
#
# <details><summary>Rubric</summary>
#
# - **Full marks:** uses it in training, where its noise averages out, and the exact divergence to
#   score a row, since noise of several nats can flag or hide one.
# - **Half:** makes the right choice for both uses with no reason, or argues only one of them.
# - **None:** uses it to score rows because it is unbiased.
#
# </details>
#
# ## Your own data
#
# Set `my_data` to any table of continuous measurements in place of ours, which is the chemistry of
# 178 wines: the path of a CSV file, a data frame or an array. To use only some columns, pass
# `columns=["a", "b"]` to `read_table`. Counts and categories do not have a density: a flexible
# model will pile ever higher spikes on their few values. Add uniform noise as wide as their spacing
# first. If the cell says that the flow has not converged, raise `my_steps`: thousands
# of rows can use thousands of steps. Every method fits all the training rows, but at most 1,000
# rows set the knobs and 5,000 make the test.

# %%
my_data = tables.wines()

my_table = read_table(my_data, min_rows=50)
print(my_table)
warn_if_no_density(my_table)
my_steps = min(len(my_table) // 2, 200)  # a small table is soon learnt by heart
show_verdict(contest(my_table, step_counts=(my_steps // 25, my_steps // 5, my_steps)))

# %% [markdown]
# ## Challenge
#
# Flow matching's loss is noisy because its lines cross. Within each batch, pair the data with the
# noise so that the total squared distance is least (`scipy.optimize.linear_sum_assignment` does
# it), and train on those pairs. How far does the loss fall? Are the paths straight enough to sample
# with two Euler steps? Does it win the race, once the pairing is on the clock?
#
# <details><summary>Rubric</summary>
#
# - **Full marks:** pairs each batch by least total squared distance, and compares with independent
#   pairs on the loss, on samples from two Euler steps, and on the KL for equal time, with the
#   pairing counted.
# - **Half:** the pairing works, but a comparison is missing or the pairing is off the clock.
# - **None:** no run, or a lower loss is offered as proof of a better density.
#
# </details>

# %% [markdown]
# **Your answer:**

# %% [markdown]
# ## Reading
#
# - Grathwohl, Chen, Bettencourt, Sutskever and Duvenaud, [FFJORD: free-form continuous dynamics for
#   scalable reversible generative models](https://arxiv.org/abs/1810.01367) (2019): Hutchinson's
#   estimator in a flow.
# - Chen, Rubanova, Bettencourt and Duvenaud, [Neural ordinary differential
#   equations](https://arxiv.org/abs/1806.07366) (2018): the adjoint.
# - Onken and Ruthotto, [Discretize-optimize vs. optimize-discretize for time-series regression and
#   continuous normalizing flows](https://arxiv.org/abs/2005.13420) (2020).
# - Lipman, Chen, Ben-Hamu, Nickel and Le, [Flow matching for generative
#   modeling](https://arxiv.org/abs/2210.02747) (2023). Their time runs from noise to data, the
#   opposite of ours.
# - Lipman and colleagues, [Flow matching guide and code](https://arxiv.org/abs/2412.06264) (2024):
#   notes with the proofs, and the link to diffusion models.
# - Tong and colleagues, [Improving and generalizing flow-based generative models with minibatch
#   optimal transport](https://arxiv.org/abs/2302.00482) (2024), for the challenge.
#
# ## Where you stand

# %%
progress()
