# %% [markdown]
# # 2. ADVI on real models, and when not to trust it
#
# **The funnel had two unknowns, no data and a known answer. What changes on a real problem?** Some
# unknowns must be positive. Others are strongly correlated. The data may be too large to read at every
# step. And nobody tells us how good the fit is. We meet these four troubles one at a time.
#
# In this lesson you will:
#
# - fit constrained unknowns, and see what a forgotten log-Jacobian does;
# - fit a hierarchical model and a regression, and hold each against its exact posterior;
# - train on minibatches, and make predictions that say how unsure they are;
# - compute a number that warns of a poor fit without knowing the right answer.
#
# **Module:** ADVI. **Afterwards you can** handle constraints, correlation and minibatches, and
# diagnose a fit.
#
# **You need** lesson 1, and matrix products. **Time:** 150 minutes, and 15 more to go further.

# %%
# On Colab this cell installs the course. Anywhere else it does nothing.
import subprocess
import sys

COURSE_URL = ""
if "google.colab" in sys.modules:
    assert COURSE_URL, "Not published yet: set COURSE_URL to git+https://..., your clone's address."
    for pip_step in (
        ["pip", "install", "--no-deps", COURSE_URL],
        ["helpers.tools.colab", "02_advi_real_models"],
    ):
        pip = subprocess.run([sys.executable, "-m", *pip_step], capture_output=True)
        assert pip.returncode == 0, pip.stderr.decode()

# %%
import math
from collections.abc import Callable

import torch
from scipy.stats import genpareto
from sklearn.linear_model import LogisticRegression
from torch import Tensor
from torch.distributions import Beta, Gamma, HalfCauchy, Normal
from torch.nn.functional import binary_cross_entropy, logsigmoid

from helpers import check, confirm, hint, progress, reference, set_up, solution
from helpers.advi import datasets, diagrams, exact, inputs, model_figures, units
from helpers.kit.controls import choice, slider, step_slider
from helpers.kit.explorer import explore
from helpers.kit.output import show_table
from helpers.kit.tables import with_digits

# What we built in lesson 1.
diag_gaussian_sample = reference("diag_gaussian_sample")
diag_gaussian_log_prob = reference("diag_gaussian_log_prob")
elbo = reference("elbo")
elbo_from_uniforms = reference("elbo_from_uniforms")
maximise = reference("maximise", "01_advi")
fit_gaussian = reference("fit_gaussian", "01_advi")
LogDensity = Callable[[Tensor], Tensor]

set_up()
model_figures.destination()

# %% [markdown]
# *Where we will end.* Both orange fits have converged, and both have the right centre. One is badly
# overconfident. By the last section you can tell which without seeing the blue truth.
#
# ## Unknowns with constraints
#
# A Gaussian puts mass on the whole real line, but a rate or a scale $\theta$ must be positive. ADVI
# fits its Gaussian to a free coordinate $u$, and maps that to $\theta = g(u)$. As with non-centring,
# the map stretches some intervals more than others, and the density must account for it:
#
# $$\log \tilde p_u(u) = \log \tilde p_\theta\big(g(u)\big) + \log |g'(u)| .$$
#
# | Constraint | Map $g(u)$ | Slope $g'(u)$ |
# |:--|:--|:--|
# | $\theta > 0$ | $e^u$ | $e^u$ |
# | $a < \theta < b$ | $a + (b - a)\, S(u)$ | $(b - a)\, S(u)\, S(-u)$ |
#
# Here $S(u) = 1 / (1 + e^{-u})$ is the sigmoid. When several coordinates are mapped one by one, the
# Jacobian matrix is diagonal, and their log-slopes add. In this lesson, everything that goes into a
# log-density must be differentiable, so write it with torch operations.
#
# ### Exercise 2.1: positive unknowns (4 minutes)
#
# Use the first row of the table.


# %%
def to_positive(u: Tensor) -> tuple[Tensor, Tensor]:
    """For `u`, shape (n, d), return θ = exp(u), (n, d), and each row's log-Jacobian, (n,)."""
    # YOUR CODE: one line
    raise NotImplementedError("to_positive")


# %%
check(to_positive)

# %% [markdown]
# ### Exercise 2.2: unknowns in an interval (6 minutes)
#
# An optimiser may try $u = \pm 200$, where a sigmoid rounds to 0 or 1. Your log-Jacobian must stay
# right there, so use `logsigmoid(u)`, imported above, and do not take the log of a sigmoid.


# %%
def to_interval(u: Tensor, low: float, high: float) -> tuple[Tensor, Tensor]:
    """Map `u`, shape (n, d), into (low, high). Return θ, (n, d), and the log-Jacobian, (n,)."""
    # YOUR CODE: two or three lines
    raise NotImplementedError("to_interval")


# %%
check(to_interval)

# %% [markdown]
# We test both on posteriors that are known exactly, with flat priors. If we count $c$ events in an
# hour, the hourly rate is $\mathrm{Gamma}(c + 1, 1)$, with mean $c + 1$. If a coin shows $c$ heads in 12
# tosses, its chance of heads, or *bias*, is $\mathrm{Beta}(c + 1, 13 - c)$, with mean $(c + 1) / 14$. We
# fit each for several counts, with your log-Jacobian and without it.
#
# **Predict:** at which counts will forgetting the log-Jacobian matter most, for the rate and for the coin?


# %%
def fit_rate_and_bias(c: int, use_jacobian: bool) -> tuple[Tensor, Tensor]:
    """Return draws of the rate and of the bias. They are independent, so one fit does both."""
    rate_posterior, bias_posterior = Gamma(c + 1.0, 1.0), Beta(c + 1.0, 13.0 - c)

    def log_density(u: Tensor) -> Tensor:
        rate, rate_log_jacobian = to_positive(u[:, :1])
        bias, bias_log_jacobian = to_interval(u[:, 1:], 0.0, 1.0)
        log_p = (rate_posterior.log_prob(rate) + bias_posterior.log_prob(bias)).squeeze(1)
        return log_p + rate_log_jacobian + bias_log_jacobian if use_jacobian else log_p

    u = diag_gaussian_sample(*fit_gaussian(log_density, d=2, steps=60, n=256), 50_000)
    return to_positive(u[:, :1])[0], to_interval(u[:, 1:], 0.0, 1.0)[0]


counts = [1, 2, 3, 6, 9, 10, 11]
careful = {c: fit_rate_and_bias(c, use_jacobian=True) for c in counts}
careless = {c: fit_rate_and_bias(c, use_jacobian=False) for c in counts}
jacobian_picture = model_figures.JacobianOrNot()


@explore(jacobian_picture, c=step_slider("count c", counts, value=2))
def explore_jacobian(c: int) -> None:
    jacobian_picture.show([Gamma(c + 1.0, 1.0), Beta(c + 1.0, 13.0 - c)], careful[c], careless[c])


# %%
confirm(
    all(abs(careful[c][0].mean() - (c + 1)) < 0.15 for c in counts)
    and all(abs(careless[c][0].mean() - c) < 0.15 for c in counts),
    "the mean rate is c + 1 with the log-Jacobian, and c without it.",
)
confirm(
    all(abs(careful[c][1].mean() - (c + 1) / 14) < 0.015 for c in counts)
    and all(abs(careless[c][1].mean() - c / 12) < 0.015 for c in counts),
    "the mean bias is (c + 1) / 14 with it, and c / 12 without it.",
)

# %% [markdown]
# <details><summary>What we saw</summary>
#
# Nothing crashes and the careless fit looks plausible, which is what makes this bug dangerous. It is a
# good fit to a *different* model, whose prior is flat in $u$ and not in $\theta$. For the rate that is
# exactly like losing one event: half the estimate at $c = 1$, and a twelfth of it at $c = 11$. The coin
# loses one head and one tail, which hurts at *both* ends, wherever the data lie near a boundary. The
# careful fit has the right mean, though not quite the right shape, since it is still a Gaussian in $u$.
#
# </details>
#
# ## Eight schools
#
# Eight schools each ran an experiment on coaching for a college admission test (Rubin, 1981). School
# $j$ reports an estimated gain $y_j$ with a known standard error $\sigma_j$. The estimates are noisy,
# so we let the schools learn from each other. Their true effects $\theta_j$ come from one population,
# with unknown mean $\mu$ and unknown spread $\tau$:
#
# $$\mu \sim \mathcal N(0, 5^2), \quad \tau \sim \mathrm{HalfCauchy}(5), \quad
# \theta_j \sim \mathcal N(\mu, \tau^2), \quad y_j \sim \mathcal N(\theta_j, \sigma_j^2) .$$
#
# A model in layers like this is called **hierarchical**. The half-Cauchy is a prior on positive
# numbers with a long tail. Here is the model as it is written, on ten free coordinates. The log of prior
# times likelihood, our $\log \tilde p$, is called the **log-joint**.

# %%
gains = torch.tensor([28.0, 8, -3, 7, -1, 1, 18, 12])
errors = torch.tensor([15.0, 10, 16, 11, 9, 11, 10, 18])


def centred_log_joint(u: Tensor, y: Tensor, sigma: Tensor) -> Tensor:
    """Return the log-joint, shape (n,), of rows u = (μ, log τ, θ_1, ..., θ_J)."""
    mu, theta = u[:, :1], u[:, 2:]
    tau, log_jacobian = to_positive(u[:, 1:2])
    population = Normal(0.0, 5.0).log_prob(mu) + HalfCauchy(5.0).log_prob(tau)
    schools = Normal(mu, tau).log_prob(theta) + Normal(theta, sigma).log_prob(y)
    return population.sum(1) + schools.sum(1) + log_jacobian


# %% [markdown]
# Look at $\theta_j \sim \mathcal N(\mu, \tau^2)$: an unknown whose scale is another unknown. That is a
# funnel, and we know the cure. Write $\theta_j = \mu + \tau\, \eta_j$ with $\eta_j \sim \mathcal N(0, 1)$.

# %%
diagrams.eight_schools()

# %% [markdown]
# *One model, written twice.* An arrow means "is drawn, or computed, from". On the right no arrow enters
# an unknown that we fit, so the prior ties none of them to another.
#
# ### Exercise 2.3: the non-centred model (12 minutes)
#
# Return the sum of these terms, with all their constants, for any number of schools. As in the
# literature on this model, $J$ is that number here, and not a Jacobian:
#
# $$\log \mathcal N(\mu;\, 0, 5^2) + \log \mathrm{HalfCauchy}(\tau;\, 5) + \log \tau
# + \sum_{j=1}^J \Big[\log \mathcal N(\eta_j;\, 0, 1)
# + \log \mathcal N(y_j;\, \mu + \tau \eta_j,\, \sigma_j^2)\Big] .$$
#
# The $\log \tau$ is the log-Jacobian of $\tau = e^u$. The $\eta_j$ need none, because we have stated
# the prior directly on them.


# %%
def non_centred_log_joint(u: Tensor, y: Tensor, sigma: Tensor) -> Tensor:
    """Return the log-joint, (n,), of rows u = (μ, log τ, η_1, ..., η_J). y and sigma are (J,)."""
    # YOUR CODE: about five lines; start from the centred version
    raise NotImplementedError("non_centred_log_joint")


# %%
check(non_centred_log_joint)

# %% [markdown]
# This model has an exact answer to compare with. Given $\mu$ and $\tau$, a reported gain is
# $y_j = \mu + \tau \eta_j + \sigma_j \varepsilon_j$, with two independent standard normals. A sum of
# independent normals is normal, and their variances add, so
# $y_j \sim \mathcal N(\mu,\, \tau^2 + \sigma_j^2)$. The $\theta_j$ have gone, and two unknowns are few
# enough for a fine grid. Summing over it also gives $\log Z$, so we can turn each ELBO into a KL.
#
# **Predict:** both versions are the same model. Will the centred fit make $\tau$ too large, or too
# small?

# %%
school_models: dict[str, LogDensity] = {
    "centred": lambda u: centred_log_joint(u, gains, errors),
    "non-centred": lambda u: non_centred_log_joint(u, gains, errors),
}
school_fits = {
    name: fit_gaussian(model, 10, steps=500, n=256) for name, model in school_models.items()
}
school_draws = {name: diag_gaussian_sample(*fit, 50_000) for name, fit in school_fits.items()}
truth = exact.eight_schools(gains, errors)
school_kl = {
    name: truth.log_evidence - elbo(model, *school_fits[name], 50_000).item()
    for name, model in school_models.items()
}

model_figures.schools(truth, school_draws)

# %%
summaries = {"exact": [*truth.summary(), truth.chance_of_tau_below(1.0), 0.0]}
for name, u in school_draws.items():
    mu, tau = u[:, 0], u[:, 1].exp()
    numbers = mu.mean(), mu.std(), tau.mean(), tau.std(), (tau < 1).float().mean()
    summaries[name] = [*torch.stack(numbers).tolist(), school_kl[name]]
show_table(
    ["", "mean μ", "std μ", "mean τ", "std τ", "P(τ < 1)", "KL"],
    [(name, *summary) for name, summary in summaries.items()],
    digits=2,
)
mean_tau, small_tau = ({name: row[j] for name, row in summaries.items()} for j in (2, 4))
confirm(
    mean_tau["non-centred"] < mean_tau["exact"] < mean_tau["centred"],
    "the centred fit makes τ too large, and the non-centred one too small.",
)
confirm(
    small_tau["centred"] < 0.01 and small_tau["non-centred"] > 0.08,
    "only the centred fit rules out τ < 1.",
)
confirm(school_kl["non-centred"] < 0.4 < 1.5 < school_kl["centred"], "non-centring cuts the KL.")

# %% [markdown]
# <details><summary>What we saw</summary>
#
# Too large. The exact posterior gives one chance in five to $\tau < 1$, which would mean that coaching
# works about equally well everywhere. But a small $\tau$ squeezes all eight $\theta_j$ against $\mu$.
# That is the funnel's neck, in the coordinates that the picture leaves out, and the centred fit cannot
# enter it. So it reports that the schools certainly differ: a wrong scientific conclusion, caused by a
# choice of coordinates. The non-centred fit is far closer, though its $\tau$ is a little too small.
#
# </details>
#
# ## Correlated unknowns
#
# Next, 442 diabetes patients (Efron and colleagues, 2004). We predict how far the disease has
# progressed after a year, $y$, from ten measurements $x$, all scaled to mean 0 and variance 1:
#
# $$w \sim \mathcal N(0, I), \qquad y_i \sim \mathcal N(x_i^\top w,\, 0.7^2) .$$
#
# We fix the noise at 0.7, about the size of a least-squares residual. The posterior of the weights $w$
# is then exactly Gaussian. Its **precision** matrix, the inverse of its covariance, is
# $\Lambda = I + X^\top X / 0.7^2$, where $X$ has the $x_i$ as its rows.
#
# <details><summary>Why the posterior is Gaussian</summary>
#
# Multiply out the log-joint, and drop the terms without $w$:
#
# $$-\frac12 w^\top w - \frac{\|y - Xw\|^2}{2 \cdot 0.7^2}
# = -\frac12 w^\top \Big(I + \frac{X^\top X}{0.7^2}\Big) w
# + w^\top \frac{X^\top y}{0.7^2} + \text{constant} .$$
#
# A Gaussian with mean $\bar w$ and precision $\Lambda$ has the log-density
#
# $$-\frac12 (w - \bar w)^\top \Lambda\, (w - \bar w)
# = -\frac12 w^\top \Lambda w + w^\top \Lambda \bar w + \text{constant} .$$
#
# The two have the same form. Matching the first terms gives $\Lambda$, and matching the second gives
# $\bar w = \Lambda^{-1} X^\top y / 0.7^2$.
#
# </details>
#
# Two of the measurements, total cholesterol and LDL cholesterol, nearly copy each other. The data can
# hardly tell which one deserves the weight, so the posterior is a thin, tilted ridge. A diagonal
# Gaussian cannot tilt. A **full-rank** one can, by mixing the noise with a matrix $L$:
#
# $$z = m + L \varepsilon, \qquad \mathrm{Cov}(z) = L L^\top .$$
#
# Every covariance has one such $L$ that is lower-triangular with a positive diagonal, its *Cholesky
# factor*. PyTorch calls it `scale_tril`.
#
# ### Exercise 2.4: full-rank draws (5 minutes)
#
# The formula treats $\varepsilon$ as a column, but our draws are the *rows* of a matrix. As before,
# every call needs new noise.


# %%
def full_rank_sample(mean: Tensor, scale_tril: Tensor, n: int) -> Tensor:
    """Return n draws, (n, d), differentiable in `mean`, (d,), and `scale_tril`, (d, d)."""
    # YOUR CODE: two lines
    raise NotImplementedError("full_rank_sample")


# %%
check(full_rank_sample)

# %% [markdown]
# ### Exercise 2.5: the full-rank density (8 minutes)
#
# This is one more change of variables. Recover the noise by solving $L \varepsilon = z - m$. The
# Jacobian is $L$, and the determinant of a triangular matrix is the product of its diagonal:
#
# $$\log q(z) = -\frac12 \|\varepsilon\|^2 - \sum_{j=1}^d \log L_{jj} - \frac d2 \log 2\pi .$$
#
# `torch.linalg.solve_triangular(L, B, upper=False)` solves $L E = B$, for each *column* of $B$.


# %%
def full_rank_log_prob(z: Tensor, mean: Tensor, scale_tril: Tensor) -> Tensor:
    """Return log q at each row of `z`: (n, d) to (n,), differentiable in all three arguments."""
    # YOUR CODE: three lines
    raise NotImplementedError("full_rank_log_prob")


# %%
check(full_rank_log_prob)

# %% [markdown]
# We keep $L$ valid by building it from free numbers: each row has a positive scale, times a row with 1
# on the diagonal and anything to its left.
#
# Real data bring one more trouble. Adam moves about one learning rate a step, whatever the units, and
# the weight of a salary in pounds may be 0.00002 beside an intercept of 30. So we first find a rough
# centre and rough axes, by a search like the one for your own density in lesson 1, and fit in those
# coordinates. This is called **whitening**. The last lines say so if the fit has not settled.
#
# One trick cuts the noise. $\log q(z)$ depends on $m$ and $L$ directly, and also through $z$. The direct
# part of the gradient averages zero, since $\mathbb{E}_q[\nabla \log q] = \nabla \int q = 0$, so we detach
# it. The path through $z$ still carries the entropy's gradient.


# %%
def fit_full_rank(log_density: LogDensity, d: int, steps: int = 300) -> tuple[Tensor, Tensor]:
    """Return the mean and Cholesky factor of the full-rank Gaussian that ADVI fits."""
    inputs.require_usable(log_density, d)
    centre, axes = units.centre_and_axes(elbo_from_uniforms, log_density, d)
    shift, log_scale, mixing = (axes.new_zeros(n, d).requires_grad_() for n in (1, 1, d))

    def gaussian() -> tuple[Tensor, Tensor]:
        whitened_tril = log_scale.exp().T * (torch.eye(d) + mixing.tril(-1))
        return centre + axes @ shift[0], axes @ whitened_tril

    def full_rank_elbo() -> Tensor:
        mean, scale_tril = gaussian()
        z = full_rank_sample(mean, scale_tril, 32)
        return (log_density(z) - full_rank_log_prob(z, mean.detach(), scale_tril.detach())).mean()

    maximise(full_rank_elbo, [shift, log_scale, mixing], steps, learning_rate=0.03)
    mean, scale_tril = (each.detach() for each in gaussian())
    origin = torch.zeros_like(mean)
    inputs.warn_if_unsettled(lambda w: log_density(mean + w @ scale_tril.T), origin, origin, 1000)
    return mean, scale_tril


# %% [markdown]
# We fit both families, and draw each as an ellipse at two standard deviations, for any pair of weights.
#
# **Predict:** the diagonal, or mean-field, fit cannot tilt. By what factor will its worst standard
# deviation be too small? And which weight will it be least sure of?

# %%
measurements, progression, names = datasets.diabetes()


def regression_log_joint(w: Tensor) -> Tensor:
    """Return the log-joint up to a constant: (n, 10) to (n,)."""
    residuals = progression - w @ measurements.T
    return -0.5 * w.square().sum(1) - 0.5 * residuals.square().sum(1) / 0.7**2


precision = torch.eye(10) + measurements.T @ measurements / 0.7**2
covariance = precision.inverse()
exact_mean = covariance @ measurements.T @ progression / 0.7**2

field_mean, field_log_std = fit_gaussian(regression_log_joint, 10, 1500, n=64, learning_rate=0.1)
full_mean, full_tril = fit_full_rank(regression_log_joint, 10)
gaussians = {
    "exact": (exact_mean, covariance),
    "mean-field": (field_mean, (2 * field_log_std).exp().diag()),
    "full-rank": (full_mean, full_tril @ full_tril.T),
}

# %%
pair_picture = model_figures.WeightPairs(gaussians, names)


@explore(
    pair_picture,
    across=choice("across", names[4:] + names[:4]),
    up=choice("up", names[5:] + names[:5]),
)
def explore_pairs(across: str, up: str) -> None:
    pair = [names.index(across), names.index(up)]
    pair_picture.show(pair, [(m[pair], cov[pair][:, pair]) for m, cov in gaussians.values()])


# %%
true_std = covariance.diag().sqrt()
too_narrow = (true_std / field_log_std.exp()).max()
confirm(((field_mean - exact_mean) / true_std).abs().max() < 0.3, "mean-field has the right means.")
confirm(too_narrow > 5, f"its standard deviations are up to {too_narrow:.1f} times too small.")
confirm(
    torch.allclose(field_log_std.exp(), precision.diag().rsqrt(), rtol=0.05),
    "they equal 1 / √Λⱼⱼ to within 5%.",
)
confirm(
    torch.allclose(full_tril.norm(dim=1), true_std, rtol=0.1),
    "every full-rank standard deviation is within 10% of the truth.",
)
cholesterol = names.index("total cholesterol")
field_top = (field_mean + 2 * field_log_std.exp())[cholesterol]
exact_top = (exact_mean + 2 * true_std)[cholesterol]
confirm(field_top < 0 < exact_top, "only mean-field is sure of the sign for total cholesterol.")

# %% [markdown]
# <details><summary>What we saw</summary>
#
# It fits inside the ridge, up to seven times too narrow, and is equally sure of every weight. For a
# Gaussian target, mean-field ADVI finds the right means and the variances $1 / \Lambda_{jj}$: the doubt
# that would remain in one weight *if all the others were known*. With scaled measurements that is the
# same for every weight, so the orange squares stand in a straight line. The fit is sure that total
# cholesterol has a negative weight, whereas the exact ellipse reaches past zero.
#
# The full-rank fit recovers the ridge. Its price is $d (d + 1) / 2$ numbers in $L$, which is nothing
# for ten weights and impossible for a million. (For this model the three lines of algebra above are
# better than either fit: exact, and instant. ADVI is for models that have no such formula.)
#
# </details>
#
# <details><summary>Why mean-field finds those variances</summary>
#
# Put $w = m + s \odot \varepsilon$ into the Gaussian's log-density, and average. Each product
# $\varepsilon_j \varepsilon_k$ averages 0 unless $j = k$, so the widths meet only the diagonal of
# $\Lambda$. With the entropy,
#
# $$\mathrm{ELBO} = -\frac12 (m - \bar w)^\top \Lambda\, (m - \bar w)
# + \sum_j \Big(\log s_j - \frac12 \Lambda_{jj}\, s_j^2\Big) + \text{constant} .$$
#
# The first term is largest at $m = \bar w$. The slope in $s_j$ is $1 / s_j - \Lambda_{jj} s_j$, which is
# zero at $s_j^2 = 1 / \Lambda_{jj}$.
#
# In the opening picture both weights have variance 1, and their correlation is $\rho = -0.95$. Inverting
# that $2 \times 2$ covariance gives $\Lambda_{jj} = 1 / (1 - \rho^2)$, so the fit's widths are
# $\sqrt{1 - \rho^2} = 0.31$ in place of 1.
#
# </details>
#
# **A good place to stop.** You have dealt with constraints and correlation. Large tables, and how to
# judge a fit, are still to come.
#
# ## Minibatches, and predictions with doubt
#
# Our third data set describes 569 breast tumours by 30 measurements of their cell nuclei (Wolberg,
# Street and Mangasarian, 1995). **Bayesian logistic regression** gives the probability that tumour $i$
# is malignant, $y_i = 1$. A column of ones in $x$ supplies the intercept:
#
# $$w \sim \mathcal N(0, I), \qquad P(y_i = 1 \mid w) = S(x_i^\top w),
# \qquad P(y_i = 0 \mid w) = S(-x_i^\top w) .$$
#
# The log-likelihood is a sum over all $N$ rows. The ELBO is linear in it, so an unbiased estimate will
# do: sum over a random batch of $B$ rows, and scale up.
#
# $$\log \tilde p(w) \approx \log \mathcal N(w;\, 0, I)
# + \frac NB \sum_{i \in \text{batch}} \log P(y_i \mid w) .$$
#
# A step then costs the same however large $N$ is. Our table is small, which lets us compare with using
# all of it.
#
# ### Exercise 2.6: the log-joint from a minibatch (10 minutes)
#
# Keep the prior's constant, and stay finite when $x^\top w$ is in the hundreds.


# %%
def minibatch_log_joint(weights: Tensor, features: Tensor, labels: Tensor, total: int) -> Tensor:
    """Estimate the log-joint of each row of `weights`: (n, d) to (n,).

    `features`, (B, d), and `labels`, (B,) floats that are 0 or 1, are a batch from `total` rows.
    """
    # YOUR CODE: about four lines; `weights @ features.T` has shape (n, B)
    raise NotImplementedError("minibatch_log_joint")


# %%
check(minibatch_log_joint)

# %% [markdown]
# ### Exercise 2.7: predict with all the weights (4 minutes)
#
# We now have many plausible weight vectors, and each has its own opinion about a new tumour $x$. The
# **posterior predictive** probability is the average opinion over $n$ draws $w^{(j)}$ from $q$:
#
# $$P(y = 1 \mid x, D) \approx \frac1n \sum_{j=1}^n S\big(x^\top w^{(j)}\big) .$$
#
# Return that mean, and the standard deviation of the same $n$ opinions, which says how much they differ.


# %%
def predictive_probability(weights: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
    """For `weights`, (n, d), and `features`, (m, d), return the mean and the std: each (m,)."""
    # YOUR CODE: two lines
    raise NotImplementedError("predictive_probability")


# %%
check(predictive_probability)


# %%
def fit_logistic(
    features: Tensor, labels: Tensor, batch: int, steps: int = 1000
) -> tuple[Tensor, Tensor]:
    """Return the mean and log std of the weights, from a new random batch at each step."""

    def log_joint(weights: Tensor) -> Tensor:
        rows = torch.randint(len(labels), (batch,)) if batch < len(labels) else slice(None)
        return minibatch_log_joint(weights, features[rows], labels[rows], total=len(labels))

    return fit_gaussian(log_joint, features.shape[1], steps, n=16, learning_rate=0.1)


# %% [markdown]
# To see the doubt, we first use only two measurements, and fit to more and more of the training
# tumours. Each line is the boundary, $x^\top w = 0$, that one draw of $w$ would choose.
#
# **Predict:** where will the opinions differ most: on the boundary in the thick of the data, or on the
# boundary far from it?

# %%
train_x, train_y, test_x, test_y = datasets.breast_cancer()
plane_x, sizes = train_x[:, :3], [4, 12, 40, 120, len(train_y)]  # intercept, radius and texture
plane_draws = {
    size: diag_gaussian_sample(*fit_logistic(plane_x[:size], train_y[:size], 32, steps=400), 200)
    for size in sizes
}
doubt_picture = model_figures.BoundaryDoubt()


@explore(doubt_picture, size=step_slider("training tumours", sizes, value=12))
def explore_doubt(size: int) -> None:
    _, spread = predictive_probability(plane_draws[size], doubt_picture.grid)
    doubt_picture.show(plane_x[:size], train_y[:size], plane_draws[size], spread)


# %%
few_spread, all_spread = (
    predictive_probability(plane_draws[size], doubt_picture.grid)[1].mean()
    for size in (sizes[1], sizes[-1])
)
confirm(all_spread < few_spread / 2, "all the tumours leave under half the spread that twelve do.")

# %% [markdown]
# <details><summary>What we saw</summary>
#
# The lines fan out away from the data, and close up as data arrives. There are two kinds of doubt here.
# On the boundary among many tumours, all the draws agree that the chance is about a half: the classes
# overlap, and more data would not help. That is **aleatoric** uncertainty, which lies in the outcome.
# Far along the boundary the mean is also a half, but the draws *disagree*. That is **epistemic**
# uncertainty, which lies in our knowledge, and data can remove it. Only the spread tells the two apart.
#
# </details>
#
# Now all 30 measurements, scored on tumours that the fit has not seen. The **log loss** is the mean of
# $-\log P(\text{the true label})$, and lower is better. The simple rival is ordinary logistic
# regression with the same prior, which keeps only the most probable $w$.

# %%
tumour_fits = {
    "all 398 rows a step": fit_logistic(train_x, train_y, batch=len(train_y)),
    "batches of 32": fit_logistic(train_x, train_y, batch=32),
}
scores = {}
for name, fit in tumour_fits.items():
    probability, spread = predictive_probability(diag_gaussian_sample(*fit, 2000), test_x)
    mistaken = (probability > 0.5) != test_y
    log_loss = binary_cross_entropy(probability, test_y).item()
    scores[name] = (int(mistaken.sum()), log_loss, fit[1].exp().mean().item())
rival = LogisticRegression(fit_intercept=False).fit(train_x.numpy(), train_y.numpy())
rival_probability = torch.tensor(rival.predict_proba(test_x.numpy())[:, 1]).float()
rival_loss = binary_cross_entropy(rival_probability, test_y).item()
scores["the most probable w"] = (int(((rival_probability > 0.5) != test_y).sum()), rival_loss, 0.0)
show_table(
    ["", f"Mistakes in {len(test_y)}", "Log loss", "Mean std of a weight"],
    [(name, *score) for name, score in scores.items()],
)
whole, batched, _ = scores.values()
confirm(abs(whole[1] - batched[1]) < 0.02, "minibatches predict about as well as the whole table.")
confirm(0 < rival_loss - whole[1] < 0.025, "the most probable w has a slightly higher log loss.")
confirm(
    spread[mistaken].mean() > 2 * spread[~mistaken].mean(), "opinions differ more on the mistakes."
)
model_figures.predictions(probability, spread, test_y)

# %% [markdown]
# ADVI has the lower log loss, but narrowly: one confident mistake by the rival is worth as much. Both make
# about as many mistakes, mostly at probabilities near a half, so the rival can warn of its own too. What
# ADVI adds is the spread, which says how much of the doubt more data could remove.
# It is a teaching example on a small, old data
# set, and not a medical tool.
#
# ## Where it fails: when not to trust a fit
#
# So far we had exact answers to compare with. Without one, we can still ask how the importance ratios
# $r = \tilde p(z) / q(z)$ behave on draws from $q$. (Earlier lessons called them weights, a word that
# the regressions have taken.) If $q = p$ they are all equal. If $q$ is too narrow, then now and again a
# draw lands where $p$ is far larger than $q$, and its ratio is enormous.
#
# So we measure how often enormous ratios come. Choose a high threshold, keep the ratios above it, and
# call the amount by which one exceeds it its *excess*. For almost any distribution, the excesses follow
# the **generalised Pareto** law, with some scale $c$ and some shape $k$:
#
# $$P(\text{excess} > t) = \Big(1 + \frac{k\, t}{c}\Big)^{-1/k} .$$
#
# We take this on trust. It does for extremes what the central limit theorem does for averages, and
# Pickands (1975) proves it. Only $k$ matters to us. For $k > 0$ and large $t$ the chance falls like
# $t^{-1/k}$, so an excess ten times larger is $10^{1/k}$ times rarer:
#
# | $k$ | Ten times larger is | So |
# |:--|:--|:--|
# | 0.25 | 10,000 times rarer | large ratios hardly count |
# | 0.5 | 100 times rarer | its *square*, 100 times larger, makes up for that |
# | 1 | 10 times rarer | its size alone makes up for that |
#
# At $k = 0.5$, then, every further factor of ten adds as much to the mean square as the last one did.
# The variance is infinite, and lesson 0's error bars fail. The mean is $Z$, so it stays finite. But
# as $k$ nears 1 it rests on draws too rare for us to have seen, which is to say that $q$ has missed
# much of $p$. So the true $k$ cannot exceed 1. An estimate can: it describes only the ratios that we
# have drawn, and says that they are still growing fast.
#
# Between the two, an average of ratios still settles, but ever more slowly. Vehtari and colleagues
# (2024) put the draws needed at about $10^{1/(1-k)}$. That is 100 at $k = 0.5$, about 2,000 at 0.7,
# 100,000 at 0.8 and ten billion at 0.9. So 0.7 is a practical limit, where the cost takes off. We fit
# the law to our largest ratios, call the fitted shape $\hat k$, and read it as Yao and colleagues
# (2018) do:
#
# | $\hat k$ | The fit is |
# |:--|:--|
# | below 0.5 | good (a negative value suggests that the ratios are bounded) |
# | 0.5 to 0.7 | usable, best with weighted means, $\sum_i r_i f(z_i) / \sum_i r_i$ |
# | above 0.7 | not to be trusted |
#
# ### Exercise 2.8: Pareto $\hat k$ (10 minutes)
#
# 1. Subtract the largest log-ratio and exponentiate. Scaling the ratios does not change $k$, and this
#    keeps them in range.
# 2. Take the $M = \lfloor 3 \sqrt n \rfloor$ largest ratios, and subtract the next largest from each.
# 3. Fit the law to these $M$ excesses: `genpareto.fit(excesses, floc=0)` takes a NumPy array and
#    returns `(k, location, scale)`.


# %%
def pareto_k(log_ratios: Tensor) -> float:
    """Return the shape of the upper tail of the ratios, from their logs, shape (n,) with n ≥ 100."""
    # YOUR CODE: about four lines; `.topk(m).values` lists the m largest, the largest first
    raise NotImplementedError("pareto_k")


# %%
check(pareto_k)

# %% [markdown]
# First a case that we can see. The target is a standard normal and $q$ has the standard deviation $s$.
# For $s < 1$ theory gives $k = 1 - s^2$. The second slider splits off half of the target, and moves it
# away from $q$. The right panel ranks the $M$ largest ratios on log axes, where a heavy tail makes a
# line of slope about $-k$.
#
# <details><summary>Why k = 1 − s²</summary>
#
# A draw is $z = s \varepsilon$. Dividing the two normal densities there gives
#
# $$r = \frac{e^{-s^2 \varepsilon^2 / 2}}{e^{-\varepsilon^2 / 2} / s}
# = s\, e^{(1 - s^2)\, \varepsilon^2 / 2} .$$
#
# So $r > t$ just when $\varepsilon^2 / 2$ exceeds $a = \log (t / s) / (1 - s^2)$. A normal's tail makes
# the chance of that $e^{-a}$, times a factor that changes far more slowly. And
# $e^{-a} = (t / s)^{-1 / (1 - s^2)}$, which is $t^{-1/k}$ with $k = 1 - s^2$, up to a constant. For
# example, a $q$ half as wide as its target has $k = 0.75$.
#
# </details>
#
# **Predict:** what will $\hat k$ say when $s = 1.1$ and the second half is far away?


# %%
def two_halves(z: Tensor, distance: float) -> Tensor:
    """Return the log-density of an equal mixture of N(0, 1) and N(distance, 1)."""
    halves = Normal(torch.tensor([0.0, distance]), 1.0)
    return halves.log_prob(z[:, None]).logsumexp(1) - math.log(2)


def toy_log_ratios(std: float, distance: float) -> Tensor:
    z = std * torch.randn(10_000)
    return two_halves(z, distance) - Normal(0.0, std).log_prob(z)


tail_picture = model_figures.WeightTail()


@explore(
    tail_picture,
    std=step_slider("std of q", [0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.1, 1.3, 1.5], value=0.5),
    distance=slider("second half at", 0.0, 14.0, value=0.0, step=0.5),
)
def explore_tail(std: float, distance: float) -> None:
    log_ratios = toy_log_ratios(std, distance)
    k = pareto_k(log_ratios)
    tail_picture.show(lambda z: two_halves(z, distance), Normal(0.0, std).log_prob, log_ratios, k)


# %%
thin, close = (sum(pareto_k(toy_log_ratios(std, 0.0)) for _ in range(5)) / 5 for std in (0.3, 0.9))
confirm(
    abs(close - 0.19) < 0.3 and abs(thin - 0.91) < 0.3,
    f"k̂ averages {close:.2f} at s = 0.9 and {thin:.2f} at s = 0.3. Theory says 0.19 and 0.91.",
)
near, far = (pareto_k(toy_log_ratios(1.1, distance)) for distance in (4.0, 14.0))
confirm(near > 0.7 and far < 0.5, f"at s = 1.1, k̂ is {near:.1f} at distance 4 and {far:.1f} at 14.")

# %% [markdown]
# <details><summary>What we saw</summary>
#
# As $q$ narrows, a few draws come to carry much of the total, and $\hat k$ rises roughly as theory
# says. A second half close by also sets off the alarm. But move it far enough and $\hat k$ reports
# a fine fit, while $q$ misses **half of the target**. No draw ever goes there, so no ratio can tell us.
#
# A high $\hat k$ is evidence of a poor fit. A low one only says that the fit is good *where it has
# looked*. Restart from several places to search for other peaks, or *modes*.
#
# </details>
#
# Last, the fits of this lesson. $\hat k$ is itself a noisy estimate, so we compute it nine times.
#
# It has one more quirk. It reads the *shape* of the tail and ignores its size, so for a perfect fit it
# would read the shape of the rounding errors. If the largest of thousands of ratios is not even twice
# the typical one, there is no tail to fit, and we report $-\infty$.


# %%
def tail_shape(log_ratios: Tensor) -> float:
    all_alike = log_ratios.max() - log_ratios.median() < math.log(2)
    return -math.inf if all_alike else pareto_k(log_ratios)


def k_estimates(log_density: LogDensity, mean: Tensor, scale_tril: Tensor) -> Tensor:
    """Return nine estimates of k, each from 10,000 new draws."""
    batches = (full_rank_sample(mean, scale_tril, 10_000) for _ in range(9))
    log_ratios = (log_density(z) - full_rank_log_prob(z, mean, scale_tril) for z in batches)
    return torch.tensor([tail_shape(each) for each in log_ratios])


def as_full_rank(mean: Tensor, log_std: Tensor) -> tuple[Tensor, Tensor]:
    return mean, log_std.exp().diag()


def tumour_log_joint(weights: Tensor) -> Tensor:
    # The ratios need the whole table: a batch's noise would look like a heavy tail.
    return minibatch_log_joint(weights, train_x, train_y, total=len(train_y))


k_hats = {
    "diabetes, full-rank": k_estimates(regression_log_joint, full_mean, full_tril),
    "diabetes, mean-field": k_estimates(
        regression_log_joint, *as_full_rank(field_mean, field_log_std)
    ),
    "schools, non-centred": k_estimates(
        school_models["non-centred"], *as_full_rank(*school_fits["non-centred"])
    ),
    "schools, centred": k_estimates(
        school_models["centred"], *as_full_rank(*school_fits["centred"])
    ),
    "tumours, mean-field": k_estimates(
        tumour_log_joint, *as_full_rank(*tumour_fits["batches of 32"])
    ),
}
good, narrow, non_centred, centred, tumours = (each.median() for each in k_hats.values())
confirm(good < 0.3, "the full-rank regression is clearly good.")
confirm(min(narrow, centred, tumours) > 0.7, "three of the mean-field fits are flagged.")
confirm(
    0.35 < non_centred < 0.75,
    "the non-centred schools lie near the border between good and usable.",
)
model_figures.verdicts(k_hats)

# %% [markdown]
# Without any exact answer, $\hat k$ reaches the verdicts that we reached with one. It also flags the
# tumour fit, for which we had none: its 30 measurements are strongly correlated, so the mean-field
# widths of single weights should not be quoted. Yet it predicted well. A poor posterior can still be a
# useful classifier, and held-out data, not $\hat k$, is the test of that.
#
# When a fit fails and the widths matter, the usual next step is Markov chain Monte Carlo, above all the
# No-U-Turn Sampler, **NUTS**. It uses the same log-density and gradient, takes longer, and becomes exact
# as it runs. The libraries **Stan**, **PyMC**, **Pyro** and **NumPyro** offer both ADVI and NUTS, and
# add the log-Jacobians for you. **ArviZ** computes $\hat k$.
#
# ## Going further: a bug that runs
#
# Some unknowns must come in order, $\theta_1 < \theta_2 < \dots < \theta_d$, such as the boundaries
# between grades. A colleague maps free coordinates to them by adding up positive gaps. Their results
# always increase, their log-Jacobian agrees with autograd, and the fit converges.
#
# We try it on the smaller and the larger of two standard normal draws, whose means are known to be
# $\mp 1 / \sqrt\pi = \mp 0.56$.


# %%
def colleagues_map(u: Tensor) -> tuple[Tensor, Tensor]:
    gaps, log_jacobian = to_positive(u)
    return gaps.cumsum(1), log_jacobian


def means_of_ordered_pair(to_theta: Callable[[Tensor], tuple[Tensor, Tensor]]) -> Tensor:
    def log_density(u: Tensor) -> Tensor:
        theta, log_jacobian = to_theta(u)
        return -0.5 * theta.square().sum(1) + log_jacobian

    u = diag_gaussian_sample(*fit_gaussian(log_density, d=2, steps=100, n=256), 20_000)
    return to_theta(u)[0].mean(0)


colleagues_means = means_of_ordered_pair(colleagues_map)
confirm(colleagues_means[0] > 0.2, f"the smaller one gets a mean of {colleagues_means[0]:.2f}.")

# %% [markdown]
# ### Exercise 2.9: find the bug (10 minutes)
#
# Work out what is wrong, and write the mended map with its log-Jacobian. Keep the gaps
# $\theta_j - \theta_{j-1} = e^{u_j}$ between neighbours, and do not transform a coordinate that has no
# need of it. Your map must work for any $d \ge 1$.


# %%
def to_ordered(u: Tensor) -> tuple[Tensor, Tensor]:
    """Map `u`, shape (n, d), to increasing rows θ, (n, d). Also return the log-Jacobian, (n,)."""
    # YOUR CODE: two or three lines
    raise NotImplementedError("to_ordered")


# %%
check(to_ordered)

# %%
smaller, larger = means_of_ordered_pair(to_ordered)
confirm(
    abs(smaller + 0.56) < 0.1 and abs(larger - 0.56) < 0.1,
    f"your map gives means of {smaller:.2f} and {larger:.2f}.",
)

# %% [markdown]
# <details><summary>What we saw</summary>
#
# The colleague's map is a valid change of coordinates, but onto too small a set: it can never make
# $\theta_1$ negative. So they fitted, quite well, a model in which both numbers are positive. Neither the
# ELBO nor $\hat k$ can notice, since both see only the density that we hand them. A test on a problem
# with a known answer can. Your means are still a little too close together: that is the approximation
# gap, mostly because $u_1$ and $u_2$ are correlated, and our Gaussian is diagonal.
#
# </details>
#
# ## Recap
#
# - Map constrained unknowns to the real line, and add the log-Jacobian once for each.
# - Non-centre a hierarchical model when each group has little data.
# - Mean-field fits can have the right means and far too little spread. Full-rank fits capture correlation.
# - Scale a minibatch's log-likelihood by $N / B$, and leave the prior alone.
# - Distrust a fit with $\hat k > 0.7$. A low $\hat k$ cannot rule out a missed mode.
#
# Lesson 10, in Part II, takes ADVI to a model of your own, and shows what to do when $\hat k$ is bad.

# %% [markdown]
# ### Question 2.1
#
# Someone trains on batches of 32 from a million rows and forgets the factor $N / B$. What posterior do
# they get? Would more steps mend it?

# %% [markdown]
# **Your answer:**

# %% [markdown]
# <details><summary>Model answer</summary>
#
# On average their log-likelihood is the true one times $32 / 10^6$. They fit a tempered posterior, as
# wide as if they had 32 rows, and pulled towards the prior. More steps only converge to that wrong
# target more precisely, even though every row is seen in the end.
#
# </details>
#
# <details><summary>Rubric</summary>
#
# - **Full marks:** says that the likelihood counts as 32 rows, so the posterior is far too wide and
#   nearer the prior, and that more steps cannot mend a wrong target.
# - **Half:** one of those two points.
# - **None:** blames the noise of small batches, or expects more steps to mend it.
#
# </details>

# %% [markdown]
# ### Question 2.2
#
# The mean-field fit of the diabetes model is too sure of each cholesterol weight. Is it also too sure of
# their *sum*? Use the picture of the ridge.

# %% [markdown]
# **Your answer:**

# %% [markdown]
# <details><summary>Model answer</summary>
#
# Much less so: by a factor of 1.6, not 7. The ridge runs along the direction in which one weight rises
# as the other falls, so in the exact posterior their errors largely cancel in the sum. Mean-field adds
# two independent errors instead. What it misses is the length of the ridge. The data say little along
# the ridge because predictions hardly change along it, which is why a fit can be wrong about the weights
# and still predict well.
#
# </details>
#
# <details><summary>Rubric</summary>
#
# - **Full marks:** says much less so, because the two weights are negatively correlated along the
#   ridge and their errors cancel in the sum. The factor 1.6 is not needed.
# - **Half:** names the negative correlation, but draws no conclusion about the sum, or the wrong
#   one.
# - **None:** says that the sum is as overconfident as each weight.
#
# </details>
#
# ## Your own data
#
# Put your measurements in `my_table`, one row a case: the path of a CSV file, a data frame or an array.
# `my_labels` is the name of its column of 0s and 1s, or those labels themselves. Ours are made up, with
# true weights of 2, −1 and 0. Each estimate has noise of its own, and now and then one lands more than
# two standard deviations from the truth. Run the cell a few times.
#
# Each column is scaled, so its weight is the effect of one standard deviation, and the prior pulls
# that weight towards 0. Real columns are often correlated, so the fit is full-rank.

# %%
my_table = torch.randn(2000, 3)
my_labels = torch.bernoulli((my_table @ torch.tensor([2.0, -1.0, 0.0])).sigmoid())

my_cases, my_outcomes = inputs.labelled(my_table, my_labels)
# Scale the columns, and add one for the intercept.
my_x, my_y = datasets.for_logistic_regression(my_cases.values, my_outcomes)


def my_log_joint(weights: Tensor) -> Tensor:
    # A few draws at a time, so that a long table fits in memory.
    return torch.cat([minibatch_log_joint(w, my_x, my_y, len(my_y)) for w in weights.split(32)])


my_mean, my_tril = fit_full_rank(my_log_joint, my_x.shape[1], steps=100)
my_std = my_tril.norm(dim=1)
show_table(
    ["Weight", "Mean", "Standard deviation"],
    [
        (name, with_digits(m, s), with_digits(s, s))
        for name, m, s in zip(
            ["intercept", *my_cases.names], my_mean.tolist(), my_std.tolist(), strict=True
        )
    ],
)

my_w = full_rank_sample(my_mean, my_tril, 2000)
my_k = tail_shape(my_log_joint(my_w) - full_rank_log_prob(my_w, my_mean, my_tril))
my_verdict = f"Pareto k is {my_k:.1f}: " + ("no alarm." if my_k <= 0.7 else "distrust the widths.")
print("The ratios are all alike: a close fit." if my_k == -math.inf else my_verdict)

# %% [markdown]
# ## Challenge
#
# Fit the tumours with `fit_full_rank`. How far does $\hat k$ fall, and does the held-out log loss improve
# with it? Then return to the schools and divide every $\sigma_j$ by 10, as if each experiment had been a
# hundred times larger. Which of the two parameterisations wins now, and why?
#
# <details><summary>Rubric</summary>
#
# - **Full marks:** reports $\hat k$ and the held-out log loss of both tumour fits; and compares the
#   two school models by ELBO or KL with the smaller errors, explaining that precise data pin each
#   $\theta_j$, which favours the centred one.
# - **Half:** one of the two parts, or both without the explanation.
# - **None:** neither part is run.
#
# </details>

# %% [markdown]
# **Your answer:**

# %% [markdown]
# ## Reading
#
# - Yao, Vehtari, Simpson and Gelman, [Yes, but did it work? Evaluating variational
#   inference](https://arxiv.org/abs/1802.02538) (2018).
# - Vehtari, Simpson, Gelman, Yao and Gabry, [Pareto smoothed importance
#   sampling](https://arxiv.org/abs/1507.02646) (2024). Their estimator of $k$ is steadier on small samples
#   than the maximum likelihood that we used.
# - Pickands, *Statistical inference using extreme order statistics* (Annals of Statistics, 1975).
# - Hoffman, Blei, Wang and Paisley, [Stochastic variational
#   inference](https://arxiv.org/abs/1206.7051) (2013).
# - The data: Rubin, *Estimation in parallel randomized experiments* (1981); Efron, Hastie, Johnstone and
#   Tibshirani, *Least angle regression* (2004); Wolberg, Street and Mangasarian, *Breast Cancer Wisconsin
#   (Diagnostic)* (1995). The last two come with scikit-learn.
#
# ## Where you stand

# %%
progress()
