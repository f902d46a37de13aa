# %% [markdown]
# # 9. Capstone: which one to reach for
#
# **We have four tools. What can they do together, and which should we trust?** So far each has had
# a problem to itself. Now we let a flow repair ADVI's worst failure. Then we put one question, "is
# this image foreign?", to all four, and make them compete with two methods that need no training.
#
# In this lesson you will:
#
# - use a flow as the variational family, and go where no Gaussian can;
# - build detectors of outliers from a flow, a copula and a Bayesian last layer;
# - compare them with ODIN, nearest neighbours and Mahalanobis distance, fairly and with error bars;
# - see why the most probable image is not a typical one.
#
# **Module:** Capstone. **You have** all four methods. **You get** a way to choose among them.
# **Afterwards you can** compare the methods on one question, and pick among them.
#
# **You need** lessons 1 to 3, 5 and 7. We load our answers to their exercises, so yours need not be
# at hand. **Time:** 150 minutes, and 15 more to go further.

# %%
# On Colab this cell installs the course. Anywhere else it does nothing.
import subprocess
import sys

COURSE_URL = ""
if "google.colab" in sys.modules:
    assert COURSE_URL, "Not published yet: set COURSE_URL to git+https://..., your clone's address."
    for pip_step in (
        ["pip", "install", "--no-deps", COURSE_URL],
        ["helpers.tools.colab", "09_capstone"],
    ):
        pip = subprocess.run([sys.executable, "-m", *pip_step], capture_output=True)
        assert pip.returncode == 0, pip.stderr.decode()

# %%
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import pandas as pd
import torch
from torch import Tensor
from torch.distributions import Normal
from torch.nn.functional import normalize, pad
from torch.special import entr

from helpers import check, confirm, hint, progress, reference, set_up, solution
from helpers.advi import funnel
from helpers.capstone import detector_figures, funnel_figures, inputs, typicality_figures
from helpers.cnf.solving import Field, Solver
from helpers.copulas import datasets
from helpers.kit.controls import choice, slider, step_slider
from helpers.kit.explorer import explore
from helpers.kit.output import show_table
from helpers.kit.picture import Picture
from helpers.kit.tables import read_table
from helpers.odin import fashion

set_up()
funnel_figures.destination()

# %% [markdown]
# *Where we will end.* On the left, the funnel of lesson 1, which we will fill without being told
# how. On the right, the line-up that six detectors must sort.
#
# Nearly everything that we need is already written. `reference` loads our version of a definition
# from an earlier lesson.

# %%
monte_carlo_mean = reference("monte_carlo_mean")

# ADVI
funnel_log_density = reference("funnel_log_density")
diag_gaussian_sample = reference("diag_gaussian_sample")
fit_gaussian = reference("fit_gaussian", "01_advi")
maximise = reference("maximise", "01_advi")

# Flows
VelocityField = reference("VelocityField", "03_cnf")
base_log_prob = reference("base_log_prob", "03_cnf")
flow_log_prob = reference("flow_log_prob")
fit_flow = reference("fit_flow", "03_cnf")
rk4 = reference("rk4", "03_cnf")
dopri5 = reference("dopri5", "03_cnf")
WHOLE_WAY = reference("WHOLE_WAY", "03_cnf")

# Copulas
pseudo_observations = reference("pseudo_observations")
sklar_log_density = reference("sklar_log_density")
fit_copula = reference("fit_copula", "05_copulas")
fit_marginals = reference("fit_marginals", "05_copulas")

# Outliers
odin_score = reference("odin_score")
fit_mahalanobis = reference("fit_mahalanobis", "07_odin")
auroc = reference("auroc")
fpr_at_tpr = reference("fpr_at_tpr")
bootstrap_interval = reference("bootstrap_interval")

Function = Callable[[Tensor], Tensor]
Metric = Callable[[Tensor, Tensor], float]

# %% [markdown]
# ## A flow as the variational family
#
# No Gaussian comes closer to the funnel than 0.768 nats. In lesson 1 we closed that gap with a
# change of coordinates, which we could write down because we knew the funnel's secret. A flow
# *learns* a change of coordinates. And the ELBO,
#
# $$\mathrm{ELBO}(q) = \mathbb{E}_q\big[\log \tilde p(z) - \log q(z)\big] ,$$
#
# asks only two things of $q$: draws that carry gradients, and the density at those draws. A flow
# has both. Its draw is a differentiable function of Gaussian noise $\varepsilon$, which is the
# reparameterisation trick with an ODE in place of $m + s \odot \varepsilon$.
#
# We could draw with one solve and find the density with another, but one will do. Recall that the
# last column of a flow's state changes at the rate $d \log q_t / dt = -\nabla \cdot f$. In lesson 3
# we started it at 0, because we did not know the density at the data. Now we start from the noise
# at $t = 1$, where we do know it. So the state runs
#
# $$\text{from } \big(\varepsilon,\ \log \pi(\varepsilon)\big) \text{ at } t = 1
# \qquad \text{to } \big(z,\ \log q(z)\big) \text{ at } t = 0 ,$$
#
# where $\pi$ is the standard normal.
#
# ### Exercise 9.1: draws that know their density (7 minutes)
#
# The state is one tensor of shape `(n, d + 1)`, with the log-density in its last column.
# `solve(dynamics, first_state, times)` returns it at each of the `times`, stacked along a new first
# axis. They already run downwards, so pass them on as they are and change no sign. Keep both
# results differentiable.


# %%
def flow_draws(
    dynamics: Field, noise: Tensor, times: Tensor, solve: Solver
) -> tuple[Tensor, Tensor]:
    """Carry `noise`, (n, d), from times[0] to times[-1]. Return z, (n, d), and log q(z), (n,)."""
    # YOUR CODE: three lines; `base_log_prob` is log π
    raise NotImplementedError("flow_draws")


# %%
check(flow_draws)

# %% [markdown]
# That is all that was missing. The network is lesson 3's and the optimiser is lesson 1's. Notice
# that there are no data: the flow makes its own draws, and the formula marks them.

# %%
TRAINING_TIMES = torch.linspace(1, 0, 6)  # five solver steps, from the noise to the target


def fit_variational_flow(
    field: Any,
    log_density: Function,
    d: int,
    steps: int = 600,
    watch: Callable[[Sequence[float]], Picture] | None = None,
) -> list[float]:
    """Train a `VelocityField` in d dimensions to maximise the ELBO. Return the ELBOs."""

    def flow_elbo() -> Tensor:
        z, log_q = flow_draws(field.dynamics, torch.randn(256, d), TRAINING_TIMES, rk4)
        return (log_density(z) - log_q).mean()

    return maximise(flow_elbo, list(field.parameters()), steps, 0.02, clip=1.0, watch=watch)


# %% [markdown]
# Training takes several seconds.
#
# **Predict:** the flow starts as a standard normal. Which will it fill better, the neck or the
# mouth?

# %%
funnel_field, watched_noise = VelocityField(2, width=32), torch.randn(1500, 2)
training_picture = funnel_figures.Training(steps=600)


def watch_training(losses: Sequence[float]) -> Picture:
    z, _ = flow_draws(funnel_field.dynamics, watched_noise, TRAINING_TIMES, rk4)
    return training_picture.show(z, losses)


elbos = fit_variational_flow(funnel_field, funnel_log_density, d=2, watch=watch_training)

# %% [markdown]
# The funnel has $\log Z = 0$, so the KL is minus the ELBO. But we do not take the training curve's
# word for it. Training maximises whatever the *solver* returns, and a flow can learn to fool five
# fixed steps. We measure on fresh noise with the adaptive solver. As a second test, we carry the
# draws forwards again with lesson 3's `flow_log_prob`, which must find the same densities.

# %%
with torch.no_grad():
    fresh_noise = torch.randn(20_000, 2)
    draws, log_q = flow_draws(funnel_field.dynamics, fresh_noise, WHOLE_WAY.flip(0), dopri5)
    log_q_again = flow_log_prob(funnel_field.dynamics, draws[:2000], WHOLE_WAY, dopri5)
kl, kl_error = monte_carlo_mean(log_q - funnel_log_density(draws))

show_table(
    ["", "KL (nats)", "std x", "std y"],
    [
        ("the best Gaussian", funnel.LEAST_KL, *funnel.best_gaussian()[1].exp().tolist()),
        ("your flow", f"{kl:.3f} ± {kl_error:.3f}", *draws.std(0).tolist()),
        ("the funnel itself", 0.0, math.exp(funnel.SIGMA**2), funnel.SIGMA),
    ],
)
confirm(kl > 0 and kl + 2 * kl_error < 0.1, "by the careful solver, the KL is below 0.1 nats.")
confirm((log_q_again - log_q[:2000]).abs().mean() < 0.005, "both directions agree on log q.")
confirm(draws[:, 0].std() < math.exp(funnel.SIGMA**2) / 2, "x has under half its true spread.")

# %% [markdown]
# Here is the change of coordinates that it found, at work on five rings of the Gaussian. They are
# circles at $t = 1$, at the slider's left end. The right panel compares the heights $y$ of the draws
# with the funnel's.

# %%
stops = [k / 20 for k in range(20, -1, -1)]
rings = funnel_figures.rings()
with torch.no_grad():
    ring_film = dopri5(funnel_field, rings.flatten(0, 1), torch.tensor(stops))
    cloud_film = dopri5(funnel_field, fresh_noise[:10_000], torch.tensor(stops))
film_picture = funnel_figures.Film()


@explore(film_picture, t=step_slider("integration time t", stops, value=0.0), play="t")
def explore_film(t: float) -> None:
    film_picture.show(ring_film[stops.index(t)].view_as(rings), cloud_film[stops.index(t)])


# %%
in_neck, in_mouth = ((sign * draws[:, 1] > 2).float().mean() for sign in (-1, 1))
confirm(
    in_neck > in_mouth,
    f"{in_neck:.1%} of draws have y < −2 and {in_mouth:.1%} have y > 2. The funnel has 6.9% in each.",
)

# %% [markdown]
# <details><summary>What we saw</summary>
#
# The neck. The flow squeezes the bottom of each ring and spreads the top, much as non-centring did,
# and removes about nine tenths of the Gaussian's KL. What it misses is the far end of the mouth,
# where draws would have to travel tens of units sideways.
#
# So a small KL does not make every summary right. The variance of $x$ comes mostly from rare draws
# high in the mouth, and $\mathrm{KL}(q \,\|\, p)$ charges little for leaving those out. A better
# family shrinks ADVI's taste for narrow fits, and does not remove it. Non-centring was exact and
# far cheaper: when you know good coordinates, use them.
#
# </details>
#
# ## One question, six answers
#
# Back to lesson 7's classifier of clothes, and to the question that it cannot answer by itself:
# **is this image foreign?** Each module suggests a score, high for familiar images.
#
# | Detector | An image is foreign if | Its knob |
# |:--|:--|:--|
# | ODIN | the logits stay flat after a helpful step | the step $\varepsilon$ |
# | flow | its features have a low density | the length of training |
# | copula | the same, with the density built from marginals and a copula | the length of training |
# | last layer | plausible classifiers disagree about it | the width of the prior |
# | neighbours | no training image has features like it | which neighbour, $k$ |
# | Mahalanobis | its features are far from every class's mean | the ridge |
#
# From here on, $\varepsilon$ is the size of ODIN's step, as in its paper, and no longer noise.
#
# The last two are the baselines to beat. Mahalanobis distance is lesson 7's winner. The neighbours
# return minus the distance to the $k$-th nearest training image.
#
# A comparison is only as good as its rules, so we fix them first.
#
# 1. **Fit** on 4,000 training clothes. No detector sees an outlier here.
# 2. **Tune** on the validation clothes and photos. Each detector gets three settings of its knob,
#    and keeps the one with the highest AUROC.
# 3. **Report** once, on the test split, with intervals. Digits and noise play the outliers that
#    nobody expected.
# 4. **Change one thing at a time.** Every detector that takes features gets the same ones, or we could
#    not tell a better method from better features. Only ODIN cannot: it works on the network itself.
#    A second round then changes the features, and keeps the method.

# %%
classifier = fashion.load_classifier()
training_images, training_labels = fashion.clothes("train")
validation = {"clothes": fashion.clothes("validation")[0], **fashion.outliers("validation")}
training_features = classifier.features(training_images)


def odin_detector(epsilon: float) -> Function:
    return lambda images: odin_score(classifier, images, 1000.0, epsilon, fashion.STD)


candidates: dict[str, dict[str, Function]] = {
    "ODIN": {f"ε = {epsilon:g}": odin_detector(epsilon) for epsilon in (0.0, 0.01, 0.07)},
}

# %% [markdown]
# ### The same features for all
#
# Sixty-four dimensions are too many for a copula's critic, and some features are 0 for every
# training image, so they have no density at all. We keep the $k$ directions in which the features
# vary most (a new $k$, and not the neighbours'). This is **principal component analysis**. Write the
# covariance matrix of the rows as
#
# $$\Sigma = \sum_j \lambda_j\, v_j v_j^\top, \qquad \lambda_1 \ge \lambda_2 \ge \dots \ge 0 .$$
#
# The **eigenvectors** $v_j$ are perpendicular directions of length 1, and the **eigenvalue**
# $\lambda_j$ is the variance along $v_j$. Every covariance matrix can be written so. That is the
# *spectral theorem*, which we take on trust: any textbook of linear algebra proves it.
# With $\mu$ the mean row, the **code** of a row $h$ is
#
# $$w_j = \frac{(h - \mu)^\top v_j}{\sqrt{\lambda_j}}, \qquad j = 1, \dots, k .$$
#
# Codes have mean 0 and variance 1, as our flow likes, and no correlation.
#
# ### Exercise 9.2: principal axes (8 minutes)
#
# Return $\mu$, and the matrix whose columns are $v_j / \sqrt{\lambda_j}$, largest variance first.
# Either sign of $v_j$ will do. `rows.T.cov()` is $\Sigma$, with the usual divisor $n - 1$.
# `torch.linalg.eigh` returns the eigenvalues from the *smallest* up, and the eigenvectors as
# *columns* in the same order. A tensor has no `[::-1]`: reverse an axis with `.flip(axis)`.


# %%
def principal_axes(rows: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """For `rows`, (n, d), return `mean`, (d,), and `axes`, (d, k): codes are (rows − mean) @ axes."""
    # YOUR CODE: three lines
    raise NotImplementedError("principal_axes")


# %%
check(principal_axes)

# %% [markdown]
# We scale the features to length 1, as in lesson 7, and keep eight directions. (We made those two
# choices on the validation split, against unscaled features and sixteen directions, to suit the
# densities. So if the codes favour anyone, it is them.) The picture also peeks at the validation
# split's digits and noise, which rule 2 will not use.
#
# **Predict:** will the outliers lie outside the cloud of clothes?

# %%
feature_mean, feature_axes = principal_axes(normalize(training_features), k=8)


def encode(images: Tensor) -> Tensor:
    return (normalize(classifier.features(images)) - feature_mean) @ feature_axes


training_codes = encode(training_images)
validation_codes = {name: encode(images) for name, images in validation.items()}
detector_figures.codes(validation_codes)

# %%
radii = {name: float(codes.norm(dim=1).median()) for name, codes in validation_codes.items()}
confirm(
    radii["clothes"] == max(radii.values()),
    "by median distance, every kind of outlier lies nearer the centre than clothes do.",
)

# %% [markdown]
# <details><summary>What we saw</summary>
#
# Mostly *inside* it. Training has pushed the kinds of clothing apart, into clusters, and the outliers
# land nearer the centre. (We see two codes of the eight, so dots that overlap may still be far
# apart.) So "far from the mean" would be a poor score. We need one that can have holes. The two
# baselines can, since they measure to the nearest image or the nearest class.
#
# </details>


# %%
def neighbour_score(rows: Tensor, k: int) -> Function:
    return lambda new: (
        -torch.cdist(new.double(), rows.double()).topk(k, largest=False).values[:, -1]
    )


def baselines(describe: Function) -> dict[str, dict[str, Function]]:
    """Return three settings of each baseline, on the features that `describe` gives of images."""
    rows = describe(training_images)

    def on_images(score: Function) -> Function:
        return lambda images: score(describe(images))

    return {
        "neighbours": {f"k = {k}": on_images(neighbour_score(rows, k)) for k in (1, 4, 16)},
        "Mahalanobis": {
            f"ridge {ridge:g}": on_images(fit_mahalanobis(rows, training_labels, ridge))
            for ridge in (0.001, 0.01, 0.1)
        },
    }


candidates |= baselines(encode)

# %% [markdown]
# ### Two densities
#
# A flow and a copula can have holes too, and both are a few lines now. The copula's density is not
# normalised exactly, which does no harm: a constant factor leaves the images in the same order.


# %%
def flow_density(rows: Tensor, steps: int) -> Function:
    """Fit a flow to `rows`, and return its log-density by the careful solver."""
    field = VelocityField(rows.shape[1])
    fit_flow(field, rows, steps)
    field.requires_grad_(False)
    return lambda w: flow_log_prob(field.dynamics, w, WHOLE_WAY, dopri5)


def copula_density(rows: Tensor, steps: int) -> Function:
    """Fit marginals and a copula to `rows`, and return their joint log-density."""
    critic = fit_copula(pseudo_observations(rows), steps=steps)
    return partial(sklar_log_density, log_copula=critic, marginals=fit_marginals(rows))


def on_codes(log_density: Function) -> Function:
    return lambda images: log_density(encode(images))


# %% [markdown]
# Each gets its three settings, so six fits follow one another, in several seconds.

# %%
for name, fit in {"flow": flow_density, "copula": copula_density}.items():
    print(f"Fitting three {name}s.")
    candidates[name] = {f"{n} steps": on_codes(fit(training_codes, n)) for n in (30, 100, 300)}

# %% [markdown]
# ### A last layer that knows what it does not know
#
# A classifier ends in a linear layer, from the features $h$ to the logits. Many weight matrices
# $W$ would fit the training images about equally well. They must agree on images like those, and
# elsewhere they are free to differ. So we fit a new last layer, with the eight codes as its $h$, and
# give $W$ a posterior. This is lesson 2's logistic regression with $C = 10$ classes in place of two,
# and a prior of width $s$ on every entry:
#
# $$W_{jc} \sim \mathcal N(0, s^2), \qquad P(y = c \mid h, W) = \mathrm{softmax}(h^\top W)_c .$$
#
# From a batch of $B$ of the $N$ training images, the log-joint is estimated by
#
# $$\log \tilde p(W) \approx \sum_{j, c} \log \mathcal N(W_{jc};\, 0, s^2)
# + \frac NB \sum_{i \in \text{batch}} \log P(y_i \mid h_i, W) .$$
#
# ### Exercise 9.3: the log-joint of a softmax layer (10 minutes)
#
# `weights` holds $n$ draws of $W$, and `features @ weights` gives all their logits, with shape
# `(n, B, C)`. Keep the prior's constant, stay differentiable, and stay finite for logits in the
# hundreds.


# %%
def softmax_log_joint(
    weights: Tensor, features: Tensor, labels: Tensor, total: int, prior_std: float
) -> Tensor:
    """Estimate the log-joint of each matrix in `weights`: (n, d, C) to (n,).

    `features`, (B, d), and `labels`, (B,) integers from 0 to C − 1, are a batch from `total` rows.
    """
    # YOUR CODE: about four lines; `x[:, torch.arange(B), labels]` picks each row's own class
    raise NotImplementedError("softmax_log_joint")


# %%
check(softmax_log_joint)

# %% [markdown]
# Each of $n$ draws $W_r$ gives an image its own class probabilities $P_r$. Lesson 2 met two kinds of
# doubt. If the image is halfway between a shirt and a coat, every draw says so, and they *agree*. If
# it is like nothing in training, each draw may be sure, but of a different class. The first doubt is
# called **aleatoric**, and the second **epistemic**. Only the second is a sign of an outlier.
#
# To measure it, we ask how far each draw's $P_r$ is from their average $\bar P$, by lesson 0's KL.
# Split the logarithm, and recall the entropy $H(P) = -\sum_c P(c) \log P(c)$:
#
# $$\begin{aligned}
# \text{disagreement} &= \frac1n \sum_r \sum_c P_r(c) \log \frac{P_r(c)}{\bar P(c)} \\
# &= -\sum_c \Big(\frac1n \sum_r P_r(c)\Big) \log \bar P(c) + \frac1n \sum_r \sum_c P_r(c) \log P_r(c) \\
# &= \underbrace{H(\bar P)}_{\text{all the doubt}}
# - \underbrace{\frac1n \sum_r H(P_r)}_{\text{the doubt that each draw admits}} .
# \end{aligned}$$
#
# As a mean of KLs it is never negative, and it is 0 only when all draws agree, however unsure they
# are. Take two draws and two classes:
#
# | $P_1$ | $P_2$ | $\bar P$ | $H(\bar P)$ | mean $H(P_r)$ | disagreement |
# |:--|:--|:--|--:|--:|--:|
# | (0.5, 0.5) | (0.5, 0.5) | (0.5, 0.5) | 0.693 | 0.693 | 0 |
# | (0.9, 0.1) | (0.1, 0.9) | (0.5, 0.5) | 0.693 | 0.325 | 0.368 |
#
# The last line of the formula is the doubt about the label, less what would remain if we were told $W$.
# That is the *mutual information* between label and weights, which the field calls the BALD score.
#
# ### Exercise 9.4: disagreement (6 minutes)
#
# You are given logits. Use natural logarithms. A probability may round to 0, where $p \log p$ should
# count as 0. `entr(p)`, imported above, is $-p \log p$ with that rule.


# %%
def predictive_disagreement(logits: Tensor) -> Tensor:
    """Return the disagreement of n draws about each of m images: (n, m, C) to (m,)."""
    # YOUR CODE: two or three lines
    raise NotImplementedError("predictive_disagreement")


# %%
check(predictive_disagreement)

# %% [markdown]
# With a column of ones for the biases there are $9 \times 10$ unknowns, and lesson 1's
# `fit_gaussian` takes them as they come. We draw 200 matrices once, so that an image always gets
# the same score.


# %%
def with_ones(features: Tensor) -> Tensor:
    return pad(features, (0, 1), value=1.0)


def last_layer_draws(prior_std: float) -> Tensor:
    """Fit the last layer by mean-field ADVI, and return 200 draws of it: (200, 9, 10)."""
    rows, total = with_ones(training_codes), len(training_labels)

    def log_joint(flat: Tensor) -> Tensor:
        batch, weights = torch.randint(total, (256,)), flat.view(-1, 9, 10)
        return softmax_log_joint(weights, rows[batch], training_labels[batch], total, prior_std)

    fitted = fit_gaussian(log_joint, 90, steps=600, n=8, learning_rate=0.1)
    return diag_gaussian_sample(*fitted, 200).view(-1, 9, 10)


def last_layer_detector(weights: Tensor) -> Function:
    def detector(images: Tensor) -> Tensor:
        logits = with_ones(encode(images)) @ weights
        return -predictive_disagreement(logits.double())  # high means familiar

    return detector


# %%
layers = {std: last_layer_draws(std) for std in (0.1, 0.3, 1.0)}
candidates["last layer"] = {f"s = {std:g}": last_layer_detector(w) for std, w in layers.items()}

validation_rows = with_ones(validation_codes["clothes"])
guesses = torch.stack([(validation_rows @ w).softmax(2).mean(0).argmax(1) for w in layers.values()])
share_right = (guesses == fashion.clothes("validation")[1]).float().mean(1).min()
confirm(share_right > 0.88, f"all three layers classify well: {share_right:.1%} or better.")

# %% [markdown]
# **A good place to stop.** You have filled the funnel with a flow, and built all six detectors.
#
# ## Tune, and then report
#
# All eighteen candidates are fitted. Rule 2 picks one of each kind.


# %%
def validation_areas(settings: dict[str, Function]) -> dict[str, float]:
    return {
        setting: auroc(detector(validation["clothes"]), detector(validation["photos"]))
        for setting, detector in settings.items()
    }


detectors, tuning_rows = {}, []
for name, settings in candidates.items():
    areas = validation_areas(settings)
    chosen = max(areas, key=lambda setting: areas[setting])
    detectors[name] = settings[chosen]
    tuning_rows.append((name, *(f"{each}: {area:.3f}" for each, area in areas.items()), chosen))
show_table(["Validation AUROC", "First setting", "Second", "Third", "Chosen"], tuning_rows)
confirm(detectors["ODIN"] is candidates["ODIN"]["ε = 0"], "by AUROC, ODIN does best with no step.")

# %% [markdown]
# In lesson 7 we tuned ODIN by its FPR, and chose a large step. By AUROC the temperature alone is
# slightly ahead, so that is the ODIN that goes forward. What we tune for is one of the rules, too.
#
# Now we open the test split: 2,000 garments, and 2,000 outliers of each kind. We saw these images in
# lesson 7, and they shaped our choice of rivals. No knob is tuned on them, but a strict report would use
# new ones, as the challenge does.
#
# **Predict** the winner on each kind, and write it down. Will anything beat the baselines?

# %%
test = {"clothes": fashion.clothes("test")[0][:2000], **fashion.outliers("test")}
kinds = list(test)[1:]
scores = {
    name: {kind: detector(images).double() for kind, images in test.items()}
    for name, detector in detectors.items()
}


def report(title: str, metric: Metric, digits: str) -> None:
    """Show the metric with its 95% interval, for every detector and kind of outlier."""

    def entry(scores_in: Tensor, scores_out: Tensor) -> str:
        low, high = bootstrap_interval(metric, scores_in, scores_out, 200)
        return f"{metric(scores_in, scores_out):{digits}} ({low:{digits}} to {high:{digits}})"

    rows = [(name, *(entry(s["clothes"], s[kind]) for kind in kinds)) for name, s in scores.items()]
    show_table([title, *kinds], rows)


report("AUROC (higher is better)", auroc, ".3f")
report("FPR at 95% TPR (lower is better)", fpr_at_tpr, ".1%")

# %% [markdown]
# Two intervals do not tell us how sure we can be of the gap between them. All the detectors were
# marked on the *same* images, so they share some of their luck, and what they share cancels in a
# difference. So we bootstrap the **difference** itself, and let both detectors face the same
# resampled images each time.
#
# ### Exercise 9.5: a paired interval (8 minutes)
#
# Each row of `scores_in` and `scores_out` is an image, with one column for each of two detectors.
# Return a 95% bootstrap interval for the `metric` of column 0 minus the `metric` of column 1.
# `metric` takes two tensors.
#
# You need no loop. `bootstrap_interval(statistic, scores_in, scores_out, repeats)` draws whole
# *rows* with replacement and passes them to `statistic`, so it keeps the pairs together.


# %%
def paired_interval(
    metric: Metric, scores_in: Tensor, scores_out: Tensor, repeats: int
) -> tuple[float, float]:
    """Return the low and high ends of the first detector's lead. The scores are (n, 2) and (m, 2)."""

    # YOUR CODE: define the lead as a function of two such tables, and bootstrap it
    raise NotImplementedError("paired_interval")


# %%
check(paired_interval)

# %% [markdown]
# We set each of the others against the neighbours. A bar that lies wholly left of the dashed line is a loss
# that the luck of the test images does not explain.

# %%
area_of = {(n, k): auroc(s["clothes"], s[k]) for n, s in scores.items() for k in kinds}
leads: dict[str, dict[str, tuple[float, float, float]]] = {kind: {} for kind in kinds}
for name in [each for each in scores if each != "neighbours"]:
    both = {kind: torch.stack([scores[name][kind], scores["neighbours"][kind]], 1) for kind in test}
    for kind in kinds:
        low, high = paired_interval(auroc, both["clothes"], both[kind], 200)
        leads[kind][name] = (area_of[name, kind] - area_of["neighbours", kind], low, high)
detector_figures.leads(leads)

# %%
worst = {name: min(area_of[name, kind] for kind in kinds) for name in scores}
ranking = sorted(worst.items(), key=lambda row: -row[1])
show_table(["Detector", "AUROC on its worst kind"], ranking)
trained = ("flow", "copula", "last layer")
confirm(
    max(worst[name] for name in trained) < worst["neighbours"] + 0.025,
    "on its worst kind, no trained detector is much better than the neighbours.",
)
confirm(
    all(abs(lead) < 0.05 for lead, _, _ in leads["photos"].values()),
    "on photos, all six AUROCs are close.",
)
confirm(leads["noise"]["ODIN"][1] > 0, "on noise, ODIN is clearly ahead of the neighbours.")
confirm(
    all(-0.05 < leads[kind]["Mahalanobis"][0] < 0 for kind in kinds),
    "on these codes, Mahalanobis distance is a little behind the neighbours on every kind.",
)
confirm(
    worst["ODIN"] < 0.6 and all(area_of[name, "digits"] > 0.7 for name in scores if name != "ODIN"),
    "digits defeat ODIN, and none of the others.",
)

# %% [markdown]
# <details><summary>What we saw</summary>
#
# **On equal features, training buys little or nothing.** On the photos that we tuned for, all six
# AUROCs are close, though the FPRs differ more. They part on the kinds that nobody expected, and
# judged by its worst kind, no trained detector is much better than the neighbours, and most are
# worse. Mahalanobis distance is a little behind them. ODIN beats them on noise, but on digits it is
# near a coin's 0.5, far below every detector that reads the codes.
#
# Why does a neural density not win? It is not trained to *detect*. A little mass left between the
# clusters costs it almost no likelihood, and that is just where the outliers land. The flow
# usually chose its longest training, so you may suspect that it needs more. Try 1,500 steps in place of 300.
#
# Mind what the intervals cover: other test images, for *these* fitted detectors. Training again
# with another seed can move the three trained ones by more than their intervals, and change their
# order. And the photos are patches of five photographs, so their intervals cover only more patches of
# those five.
#
# </details>
#
# ### Second round: change the features
#
# The baselines need no density, so they can take all 64 features, scaled to length 1 or raw. We tune
# them by the same rule.
#
# **Predict:** which will move the AUROC more, changing the method or changing its features?

# %%
descriptions: dict[str, Function] = {
    "64, scaled": lambda images: normalize(classifier.features(images)),
    "64, raw": classifier.features,
}
by_features = {
    (name, "8 codes"): [area_of[name, kind] for kind in kinds] for name in list(scores)[1:]
}
for label, describe in descriptions.items():
    for name, settings in baselines(describe).items():
        areas = validation_areas(settings)
        detector = settings[max(areas, key=lambda setting: areas[setting])]
        inside = detector(test["clothes"])
        by_features[name, label] = [auroc(inside, detector(test[kind])) for kind in kinds]

mean_area = {key: sum(row) / len(row) for key, row in by_features.items()}
best_first = sorted(mean_area, key=lambda key: -mean_area[key])
show_table(
    ["Test AUROC", "Features", *kinds, "mean"],
    [(*key, *by_features[key], mean_area[key]) for key in best_first],
)
confirm(
    all(
        mean_area[name, "64, scaled"] > mean_area[name, "8 codes"] + 0.01
        for name in ("neighbours", "Mahalanobis")
    ),
    "both baselines gain from all 64 scaled features.",
)
confirm(best_first[0] == ("neighbours", "64, scaled"), "with those, the neighbours top the table.")
confirm(
    mean_area["Mahalanobis", "64, raw"] < mean_area["Mahalanobis", "64, scaled"] - 0.04,
    "without scaling, Mahalanobis distance loses over 0.04 on average.",
)
confirm(
    max(by_features, key=lambda key: by_features[key][kinds.index("digits")])[1] == "64, raw",
    "on digits alone, raw features do best.",
)

# %% [markdown]
# <details><summary>What we saw</summary>
#
# **The features matter as much as the method.** With all 64, scaled, both baselines improve, and by
# the mean of the three kinds the neighbours come first. Scaling has its price, for raw features catch
# digits best. Had we set *those* neighbours against a flow on eight codes, we would have
# credited the method with a lead that came from its features. Still, to take many features with no
# training is a real advantage. What a density offers in return is that it need not store the training
# set, or search it.
#
# This is one small classifier, with three kinds of outlier. On lesson 8's network the order is another:
# ODIN leads, Mahalanobis distance is level with a high temperature, and the neighbours trail them both.
# Trust the protocol further than the ranking.
#
# </details>
#
# ## Where they disagree
#
# A distance, a log-density and a softmax score have no common unit. We give them one by asking, for
# each detector, *what share of familiar images score this low?* With the scores $c_1, \dots, c_m$
# of familiar images that the detector was not fitted to, the **p-value** of a new score $c$ is
#
# $$p(c) = \frac{1 + \#\{i : c_i \le c\}}{m + 1} ,$$
#
# where $\#$ counts the members of a set. (This $p$ is a probability, and not a density.) The two
# ones count the new image itself. If it is familiar too, it is as likely to take any of the $m + 1$
# places in the order as any other. So turning away images with $p \le \alpha$ loses on average at
# most a share $\alpha$ of the familiar ones, *whatever the detector*. This is called **conformal**
# calibration.
#
# ### Exercise 9.6: one scale for all scores (5 minutes)
#
# `calibration` holds the $c_i$, in no particular order. A tie counts. Return the dtype of `scores`.


# %%
def conformal_p_value(scores: Tensor, calibration: Tensor) -> Tensor:
    """Return the p-value of each score, low for a foreign one: (n,) and (m,) to (n,)."""
    # YOUR CODE: two lines; compare every pair, or use `torch.searchsorted`
    raise NotImplementedError("conformal_p_value")


# %%
check(conformal_p_value)

# %% [markdown]
# We calibrate on the validation clothes. They also chose the knobs, which bends the promise a
# little, so we test it.

# %%
p_values = {}
for name, detector in detectors.items():
    calibration = detector(validation["clothes"]).double()
    p_values[name] = {kind: conformal_p_value(s, calibration) for kind, s in scores[name].items()}

lost = [float((p["clothes"] <= 0.05).double().mean()) for p in p_values.values()]
confirm(
    all(abs(share - 0.05) < 0.03 for share in lost),
    f"at α = 0.05 they turn away {min(lost):.1%} to {max(lost):.1%} of the test clothes.",
)

# %% [markdown]
# Choose two detectors. Each dot is a test image, placed by its two p-values, and the dashed lines
# are $\alpha$. The pictures are the first few images that one detector turns away and the other
# lets in.
#
# **Predict:** all six give up about 5% of the clothes. Will they be the same garments? Set
# *images* to clothes to find out.

# %%
versus_picture = detector_figures.Versus()


@explore(
    versus_picture,
    first=choice("detector A", [*list(detectors)[1:], "ODIN"]),
    second=choice("detector B", list(detectors)),
    kind=choice("images", ["digits", "photos", "noise", "clothes"]),
    alpha=step_slider("level α", [0.005, 0.01, 0.02, 0.05, 0.1, 0.2], value=0.05),
)
def explore_disagreement(first: str, second: str, kind: str, alpha: float) -> None:
    pair = p_values[first][kind], p_values[second][kind]
    versus_picture.show(test[kind], (first, second), *pair, alpha, are_familiar=kind == "clothes")


# %%
votes = {kind: torch.stack([p[kind] <= 0.05 for p in p_values.values()]).sum(0) for kind in test}
show_table(
    ["Turned away at α = 0.05", "by at least one", "by all six"],
    [(k, *(f"{(v >= n).double().mean():.1%}" for n in (1, 6))) for k, v in votes.items()],
)
by_any, by_all = ((votes["clothes"] >= n).double().mean() for n in (1, 6))
confirm(by_any > 0.1 and by_all < 0.02, "they seldom agree on which clothes to give up.")

# %% [markdown]
# <details><summary>What we saw</summary>
#
# Mostly not. Each detector has its own idea of an odd garment, and fewer than one in fifty
# offends all six. On digits, set the neighbours against ODIN: a whole crowd that one turns away
# looks ordinary to the other.
#
# It is tempting to use them all, and turn away whatever any of them dislikes. The table shows the
# price. That gate catches more outliers, but it loses more than twice as many clothes as we
# agreed to. To keep the promise with six detectors, give each a level of $\alpha / 6$ (the
# **Bonferroni correction**), or calibrate the combined score afresh.
#
# </details>
#
# ## Where it fails: likely is not typical
#
# Two of our detectors rest on an assumption that sounds like a definition: familiar things have a
# high density. Test it on the simplest case, a standard normal in $d$ dimensions. Its log-density
# lies below the peak by
#
# $$\log \pi(0) - \log \pi(z) = \tfrac12 \|z\|^2 .$$
#
# **Predict:** of 10,000 draws in 64 dimensions, how many come within 10 nats of the peak?

# %%
drops = {d: torch.randn(10_000, d).square().sum(1) / 2 for d in (2, 16, 64, 256)}
typicality_figures.shells(drops)

# %%
near_peak = int((drops[64] < 10).sum())
confirm(near_peak <= 1, f"in 64 dimensions, {near_peak} of 10,000 draws come that close.")

# %% [markdown]
# <details><summary>What we saw</summary>
#
# None, or on a rare day one. The drop is a sum of $d$ independent terms $z_i^2 / 2$, each with mean
# and variance $1/2$. So its mean is $d/2$ and its standard deviation only $\sqrt{d/2}$: here
# $32 \pm 6$ nats. Probability is density times volume, as
# with the tempered funnel, and there is almost no volume near the peak.
#
# The draws live in a shell called the **typical set**, where minus the log-density is close to its
# mean, the entropy. A point can miss the shell by being too improbable, or by being *too probable*.
# A coin that is 60% heads makes the same point: its likeliest run of 100 tosses is all heads, and
# you would not believe it.
#
# </details>
#
# Draws keep their distance from the peak, which suggests a score with two sides. Nalisnick and
# colleagues (2019) apply it to a batch of images, and we apply it to one. With a model $q$ and
# familiar images $x_1, \dots, x_m$,
#
# $$\text{typicality}(x) = -\Big|\log q(x) - \frac1m \sum_{i=1}^m \log q(x_i)\Big| .$$
#
# ### Exercise 9.7: typicality (3 minutes)
#
# As with our other scores, high means familiar. The highest possible is 0.


# %%
def typicality_score(log_q: Tensor, familiar_log_q: Tensor) -> Tensor:
    """Score images by their log-densities, (n,), given those of familiar ones, (m,). Return (n,)."""
    # YOUR CODE: one line
    raise NotImplementedError("typicality_score")


# %%
check(typicality_score)

# %% [markdown]
# We try it on the images themselves. Your `principal_axes` turns the 784 pixels into $d$ codes, and
# a standard normal on those is a Gaussian model of clothes. The outliers are garments whose
# difference from the average image has been scaled by a *contrast*. At 0, every one of them is the
# same grey ghost, and at 1 they are unchanged.
#
# **Predict:** will the model find a faded garment more probable than a real one, or less?

# %%
pixel_mean, pixel_axes = principal_axes(training_images.flatten(1), k=256)
training_pixel_codes = (training_images.flatten(1) - pixel_mean) @ pixel_axes
real_codes, other_codes = ((test["clothes"].flatten(1) - pixel_mean) @ pixel_axes).chunk(2)


def judge_fading(contrast: float, d: int) -> tuple[Tensor, Tensor, float, float]:
    """Return log q of real and of faded clothes, and the AUROCs of likelihood and typicality."""
    real, faded = base_log_prob(real_codes[:, :d]), base_log_prob(contrast * other_codes[:, :d])
    familiar = base_log_prob(training_pixel_codes[:, :d])
    by_typicality = auroc(typicality_score(real, familiar), typicality_score(faded, familiar))
    return real, faded, auroc(real, faded), by_typicality


fading_picture = typicality_figures.Fading(test["clothes"][1000:1012], pixel_mean)


@explore(
    fading_picture,
    contrast=slider("contrast", 0.0, 1.6, value=0.3, step=0.05),
    d=step_slider("dimensions d", [2, 4, 8, 16, 32, 64, 128, 256], value=64),
)
def explore_fading(contrast: float, d: int) -> None:
    fading_picture.show(contrast, d, *judge_fading(contrast, d))


# %%
*_, by_likelihood, by_typicality = judge_fading(contrast=0.3, d=64)
confirm(
    by_likelihood < 0.02 and by_typicality > 0.85,
    f"at contrast 0.3, likelihood has AUROC {by_likelihood:.2f} and typicality {by_typicality:.2f}.",
)
when_harsh = judge_fading(contrast=1.6, d=64)[-1]
confirm(when_harsh > 0.8, f"at contrast 1.6, typicality has AUROC {when_harsh:.2f}.")

# %% [markdown]
# <details><summary>What we saw</summary>
#
# More probable, and the ghost is the most probable image of all. As a detector, the likelihood is
# almost perfectly wrong. Typicality catches the fading, and it catches too much contrast as well.
# Deep models do the same thing: Nalisnick and colleagues found that flows trained on CIFAR-10 give
# a higher likelihood to photographs of house numbers, which are smoother, than to their own
# training data.
#
# </details>
#
# Should our detectors have used typicality, then? Here are both scores on the eight codes, for the
# flow and for a plain Gaussian. This is an afterthought, so we run it on the validation split and
# leave the report as it stands.

# %%
sides = {}
for name, model in {"Gaussian": on_codes(base_log_prob), "flow": detectors["flow"]}.items():
    log_qs = {kind: model(images) for kind, images in validation.items()}
    familiar_log_q = model(training_images)
    typical = {kind: typicality_score(each, familiar_log_q) for kind, each in log_qs.items()}
    for side, by_kind in {"likelihood": log_qs, "typicality": typical}.items():
        sides[name, side] = [auroc(by_kind["clothes"], by_kind[kind]) for kind in kinds]
show_table(["Validation AUROC", *kinds], [(", ".join(key), *row) for key, row in sides.items()])

on_photos = {key: row[0] for key, row in sides.items()}
confirm(max(sides["Gaussian", "likelihood"]) < 0.5, "the Gaussian prefers every kind of outlier.")
*on_the_rest, on_noise = sides["Gaussian", "typicality"]
confirm(max(on_the_rest) < 0.6 and on_noise > 0.8, "typicality rescues it on noise alone.")
confirm(
    on_photos["flow", "typicality"] < on_photos["flow", "likelihood"],
    "on photos, typicality makes the flow worse.",
)

# %% [markdown]
# The Gaussian's peak is in the gap between the clusters, so it finds all three kinds of outlier
# *more* probable than clothes, with no fading from us. Typicality catches the noise, which sits
# nearest the peak, but is no better than a coin on the rest: they lie at an ordinary distance, in
# the wrong direction. The flow has learnt the gap, and a second side only makes it turn away the
# most probable clothes. So typicality mends one failure. It is no substitute for good features and
# a density that fits them.
#
# ## Which method, when
#
# | You have | You want | Try first | Then reach for | Test it by |
# |:--|:--|:--|:--|:--|
# | a formula | a posterior | mean-field ADVI, non-centred | full rank, then a flow | Pareto $\hat k$ |
# | samples | a density | a Gaussian mixture | a flow | held-out likelihood, by a finer solver |
# | a few variables | their dependence | a Gaussian copula | a neural copula | held-out likelihood |
# | paired data | mutual information | a Gaussian copula, and neighbours | a critic | a known channel |
# | a classifier alone | outliers | a high temperature | ODIN's step | outliers not tuned on |
# | its training data too | outliers | Mahalanobis, and a high $T$ | neighbours | paired intervals |
# | its labels too | its doubt | the softmax | a Bayesian last layer | held-out log loss |
#
# The method to try first is always cheap. Run it even when you mean to use the other, since it
# tells you whether the other was worth it. For outliers, no detector won on both of our networks.
# Mahalanobis distance on scaled features did well on both, though photos helped us choose that
# scaling, and a neural density did not repay its training.
#
# In your own work you would use a library: Stan, PyMC, Pyro or NumPyro for posteriors; zuko and
# torchdiffeq for flows; pyvinecopulib for copulas; and pytorch-ood or scikit-learn for outliers.
# **Part II** takes each method there. Each of its lessons needs only its own module, so start with
# the one nearest to your problem.
#
# | You want | Lesson | Its library |
# |:--|:--|:--|
# | the posterior of your own model | `10_advi_in_practice` | Pyro |
# | new data of the kind that you ask for | `11_flow_matching` | zuko |
# | the risk of joint extremes, or mutual information | `12_copulas_in_practice` | pyvinecopulib |
# | a detector for your own photographs | `13_ood_in_practice` | pytorch-ood |
#
# ## Going further: how many images to calibrate on?
#
# The conformal promise holds *on average* over calibration sets. But we have only one, and it may be
# unlucky. How likely is it that a gate at $\alpha = 0.05$ really loses more than 10% of familiar images?
#
# ### Exercise 9.8: derive the chance of an unlucky calibration (12 minutes)
#
# The gate turns away $p \le \alpha$, calibrated on $m$ independent familiar scores, with no ties. Find the
# probability that it turns away more than the share `limit` of *all* familiar images. This time the
# formula is yours to derive, in three steps:
#
# 1. A new score is turned away when it lies below the $k$-th lowest calibration score. What is $k$?
#    (It is 0 if the gate can turn nothing away.)
# 2. Call a score *low* if it is among the lowest share `limit` of all familiar scores. If the gate loses
#    more than that share, how many of the $m$ calibration scores can be low?
# 3. What distribution does the number of low calibration scores have?
#
# Compute it exactly, with no simulation, for $m$ up to 1,000. `math.comb` is at hand.


# %%
def unlucky_chance(m: int, alpha: float, limit: float) -> float:
    """Return the chance that a gate calibrated on m scores loses more than the share `limit`."""
    # YOUR CODE: two lines, after the paper and pencil
    raise NotImplementedError("unlucky_chance")


# %%
check(unlucky_chance)

# %% [markdown]
# We test your formula on 2,000 calibrations of each size. Only the order of scores matters, so uniform
# ones will do. The gate then loses more than 10% just when it turns away the score 0.1.

# %%
chances = {}
for m in (19, 99, 299):
    at_limit = [conformal_p_value(torch.tensor([0.1]), each) for each in torch.rand(2000, m)]
    simulated = (torch.cat(at_limit) < 0.0501).double().mean().item()  # 0.05, and rounding
    chances[m] = float(unlucky_chance(m, 0.05, 0.1)), simulated
show_table(
    ["Calibration images", "Your formula", "Simulated"],
    [(m, *(f"{chance:.2%}" for chance in pair)) for m, pair in chances.items()],
)
confirm(max(abs(a - b) for a, b in chances.values()) < 0.04, "the formula matches the simulation.")
confirm(chances[19][0] > 0.1 and chances[299][0] < 0.001, "with 299 images, such bad luck is rare.")

# %% [markdown]
# ## Recap
#
# - The ELBO needs only draws and their density, so a flow can be the variational family. It gets
#   far closer than a Gaussian, and still errs on the narrow side.
# - Fix the rules before a comparison: fit, tune and report on separate splits, include a simple
#   baseline, and give every method the same features.
# - Compare two methods by the interval of their difference on the same data.
# - A p-value puts any score on one scale, and limits the share of familiar images that we turn
#   away. It promises nothing about the outliers that we let in.
# - In many dimensions the typical points are not the most probable ones.

# %% [markdown]
# ### Question 9.1
#
# We trained the same network in two ways: on the funnel by the ELBO, and on the codes by maximum
# likelihood. Which KL does each minimise? What kind of error does each forgive, and what does that
# mean for a detector?

# %% [markdown]
# **Your answer:**

# %% [markdown]
# <details><summary>Model answer</summary>
#
# The ELBO minimises the *reverse* KL, $\mathrm{KL}(q \,\|\, p)$, an average over the flow's own draws. It
# forgives missing part of the target, as the funnel's mouth showed. Maximum likelihood minimises
# the *forward* KL, $\mathrm{KL}(p \,\|\, q)$, an average over the data. It forgives putting a little
# mass where there are no data, such as the bridges between clusters. But those are the very places
# where outliers land, so a flow can have a good likelihood and be a mediocre detector.
#
# </details>
#
# <details><summary>Rubric</summary>
#
# - **Full marks:** gives both KLs the right way round, says that the ELBO forgives missing mass and
#   maximum likelihood forgives extra mass, and concludes that outliers between the clusters can get
#   a fair density.
# - **Half:** the right KLs and errors, with no conclusion for a detector.
#
# </details>

# %% [markdown]
# ### Question 9.2
#
# A colleague says: "With a *perfect* density model, low density would be the right definition of an
# outlier." Apply the change of variables $u = F(x)$ of lesson 5 to a one-dimensional $x$. What
# becomes of their definition?

# %% [markdown]
# **Your answer:**

# %% [markdown]
# <details><summary>Model answer</summary>
#
# The percentile $u$ is uniform, so every point has the same density and none is an outlier,
# although no information was lost. Other invertible maps can make any point the least probable. A
# density depends on the coordinates, so choosing the features is part of defining "foreign". A
# *ratio* of two densities, familiar against some idea of the outliers, does not depend on them,
# because the Jacobians cancel.
#
# </details>
#
# <details><summary>Rubric</summary>
#
# - **Full marks:** says that $u$ is uniform, so that no point has a low density although nothing
#   was lost, and concludes that the definition depends on the coordinates.
# - **Half:** sees that $u$ is uniform, but draws no conclusion.
#
# </details>
#
# ## Your own data
#
# Put a table of ordinary cases in `my_familiar`, with at least 200 rows and two to about ten
# continuous columns. Put the rows that you want judged in `my_new`. Each may be a CSV file's path, a
# data frame or an array; if both name their columns, we match them by name. Ours are days in Seattle:
# the day of the year, and its lowest and highest temperatures in °C. Every number in the new rows is
# common on its own, but row 1 is a summer's day in January and row 2 has its low above its high.
#
# Three detectors judge each row, so each gets a third of $\alpha = 0.05$. If your rows are independent, at
# most one ordinary row in twenty is then called foreign, on average, however badly a model fits. A high
# p-value proves nothing: the row may be odd in a way that none of the three can see.

# %%
my_familiar = pd.read_csv(datasets.WEATHER_FILE)[["day", "low", "high"]]
my_new = [[200, 14.0, 26.0], [20, 14.0, 26.0], [120, 13.0, 9.0]]

my_table = read_table(my_familiar, min_rows=200, min_columns=2)
my_new_rows = my_table.matching(my_new)
my_texts = my_table.texts(my_new_rows)
my_rows, my_queries = inputs.for_a_density(my_table, my_new_rows)
my_rows = my_rows[torch.randperm(len(my_rows))]
my_calibration, my_training = my_rows.tensor_split([len(my_rows) // 3])

my_models = [fit(my_training, steps=100) for fit in (flow_density, copula_density)]
my_models.append(neighbour_score(my_training, k=4))
my_p = [conformal_p_value(model(my_queries), model(my_calibration)).tolist() for model in my_models]
my_verdicts = ["foreign" if min(p) <= 0.05 / 3 else "cannot tell" for p in zip(*my_p, strict=True)]
show_table(
    ["New row", *my_table.names, "p by the flow", "the copula", "the neighbours", "Verdict"],
    [
        (i, *texts, *(f"{p[i]:.2g}" for p in my_p), my_verdicts[i])
        for i, texts in enumerate(my_texts)
    ],
)
print(f"The least possible p-value here is {1 / (len(my_calibration) + 1):.2g}.")

# %% [markdown]
# ## Challenge
#
# First give every detector sixteen codes in place of eight. Who gains, and who loses?
#
# Then beat the neighbours. Add the length of what the codes leave out as one more column for all, or
# combine several detectors by the mean of their log p-values. Choose on the validation split. You
# have now seen the test results, so report on something new as well:
# `fashion.clothes("test")[0][2000:]` holds 8,000 garments that we did not use, and `.flip(2)` turns
# them upside down.
#
# <details><summary>Rubric</summary>
#
# - **Full marks:** compares the detectors on the same sixteen codes, chooses a new detector on the
#   validation split alone, and reports its paired interval against the neighbours on images not
#   used before, whether it wins or loses.
# - **Half:** only the sixteen codes, or a comparison with no interval or on the test images already
#   seen.
#
# </details>

# %% [markdown]
# **Your answer:**

# %% [markdown]
# ## Reading
#
# - Rezende and Mohamed, [Variational inference with normalizing
#   flows](https://arxiv.org/abs/1505.05770) (2015).
# - Sun, Ming, Zhu and Li, [Out-of-distribution detection with deep nearest
#   neighbors](https://arxiv.org/abs/2204.06507) (2022).
# - Lee, Lee, Lee and Shin, [A simple unified framework for detecting out-of-distribution samples and
#   adversarial attacks](https://arxiv.org/abs/1807.03888) (2018).
# - Houlsby, Huszár, Ghahramani and Lengyel, [Bayesian active learning for classification and
#   preference learning](https://arxiv.org/abs/1112.5745) (2011): the measure of disagreement.
# - Bates, Candès, Lei, Romano and Sesia, [Testing for outliers with conformal
#   p-values](https://arxiv.org/abs/2104.08279) (2023).
# - Nalisnick, Matsukawa, Teh, Görür and Lakshminarayanan, [Do deep generative models know what they
#   don't know?](https://arxiv.org/abs/1810.09136) (2019), and Nalisnick, Matsukawa, Teh and
#   Lakshminarayanan, [Detecting out-of-distribution inputs to deep generative models using
#   typicality](https://arxiv.org/abs/1906.02994) (2019).
# - Le Lan and Dinh, [Perfect density models cannot guarantee anomaly
#   detection](https://arxiv.org/abs/2012.03808) (2021), for question 9.2.
#
# ## Where you stand

# %%
progress()
