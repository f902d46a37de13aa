# %% [markdown]
# # 7. ODIN: does this input belong here?
#
# **A classifier always answers. Can it tell us when the question makes no sense?** A network trained
# on ten kinds of clothing will call a photograph of a cat a bag, since "none of these" is not among
# its options. Inputs like its training data are **in-distribution**; we will call them *familiar*.
# All others are **out-of-distribution** (OOD), or *outliers*. ODIN turns a trained classifier into a
# detector of outliers, with no new training and two knobs: a temperature $T$ and a step size
# $\varepsilon$.
#
# In this lesson you will:
#
# - turn a classifier's output into a score, and judge a score by its ROC curve;
# - write ODIN, and see what each of its knobs does and why;
# - tune it without fooling yourself, and put error bars on the result;
# - watch the tuned detector do worse than a coin, find out why, and meet a simpler
#   rival.
#
# **Module:** ODIN. **You have** a trained classifier. **You get** a test of whether an input is
# foreign to it. **Afterwards you can** build, tune and fairly test an outlier detector.
#
# **You need** lesson 0, for its gradient with respect to an input. Nothing is downloaded and nothing
# is trained. **Time:** 135 minutes, and 10 more to go further.

# %%
# On Colab this cell installs the course. Anywhere else it does nothing.
import subprocess
import sys

COURSE_URL = ""
if "google.colab" in sys.modules:
    assert COURSE_URL, "Not published yet: set COURSE_URL to git+https://..., your clone's address."
    for pip_step in (
        ["pip", "install", "--no-deps", COURSE_URL],
        ["helpers.tools.colab", "07_odin"],
    ):
        pip = subprocess.run([sys.executable, "-m", *pip_step], capture_output=True)
        assert pip.returncode == 0, pip.stderr.decode()

# %%
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from helpers import check, confirm, hint, progress, set_up, solution
from helpers.kit.bars import progress_bar
from helpers.kit.controls import choice, slider, step_slider
from helpers.kit.explorer import explore
from helpers.kit.output import show_table
from helpers.kit.style import MODEL
from helpers.odin import fashion, figures, inputs, live

set_up()
figures.gate()

# %% [markdown]
# *Where we will end.* A gate in front of the classifier, built from nothing but the classifier itself.
# These are the real verdicts of ODIN, at a high temperature and with no step, on the first six images
# of each kind. We will find out why it gets some right and others wrong.
#
# ## A classifier and three strangers
#
# Our classifier is a small convolutional network, trained on Fashion-MNIST: grey images of clothes,
# 28 pixels square. For an image $x$ it returns $C = 10$ real numbers $f_1(x), \dots, f_C(x)$, the
# **logits**. The softmax turns them into probabilities, and the largest is the network's
# **confidence**.
#
# We have three kinds of outlier: patches of photographs, handwritten digits, and uniform noise. All
# the images come in two splits. We explore and tune on the **validation** split, and keep the
# **test** split for the final report. The network has trained on neither.

# %%
classifier = fashion.load_classifier()
clothes, labels = fashion.clothes("validation")
outliers = fashion.outliers("validation")
image_sets = {"clothes": clothes, **outliers}
set_logits = {name: classifier(images).double() for name, images in image_sets.items()}

share_right = (set_logits["clothes"].argmax(1) == labels).double().mean()
confirm(share_right > 0.91, f"the classifier is right on {share_right:.1%} of the clothes.")

# %% [markdown]
# **Predict:** how confident will it be about a handwritten digit? An even spread over the ten
# classes would give 10%.

# %%
rows = []
for name, images in image_sets.items():
    confidences, guesses = set_logits[name][:8].softmax(1).max(1)
    captions = [f"{fashion.CLASSES[i]} {p:.0%}" for p, i in zip(confidences, guesses, strict=True)]
    rows.append((name, fashion.view(images[:8]), captions))
figures.gallery(rows, "Clothes, photos, digits and noise, each with a class and a high confidence.")

# %%
sure = {name: (each.softmax(1).amax(1) > 0.9).double().mean() for name, each in set_logits.items()}
show_table(["Images", "Confidence above 90%"], [(name, f"{s:.0%}") for name, s in sure.items()])
confirm(sure["digits"] > sure["clothes"] - 0.05, "it is about as sure of digits as of clothes.")

# %% [markdown]
# <details><summary>What we saw</summary>
#
# These are simply the first eight images of each set. The network is more than 90% sure about four
# digits in five, and about a quarter of the pure noise.
#
# It has done nothing wrong. It learnt $p(\text{class} \mid x)$: *given* that this is a garment, which
# one? Whether $x$ is a garment at all is a question about the density $p(x)$, which we cannot write
# down and which it was never asked to learn. Our hope is that its logits hold a trace of the answer
# anyway.
#
# </details>
#
# ## From a classifier to a detector
#
# A detector is a **score**, meant to be high for familiar images, and a **threshold** $\delta$. An
# image is let in when its score is at least $\delta$. The obvious score is the confidence (Hendrycks
# and Gimpel, 2017), and we call that the **baseline**. ODIN first divides the logits by a
# **temperature** $T > 0$:
#
# $$S_i(x; T) = \frac{e^{f_i(x)/T}}{\sum_{j=1}^C e^{f_j(x)/T}}, \qquad
# \text{score}(x) = \max_i S_i(x; T) = S_{\hat y}(x; T) .$$
#
# Here $\hat y$ is the predicted class, the one with the largest logit. No temperature can change it.
# The baseline is $T = 1$.
#
# ### Exercise 7.1: the softmax score (4 minutes)
#
# Return the score of each row, in the dtype of `logits`. It must also work for logits in the hundreds,
# whose exponentials overflow.


# %%
def softmax_score(logits: Tensor, temperature: float) -> Tensor:
    """Return the largest softmax probability at this temperature: (n, classes) to (n,)."""
    # YOUR CODE: one line
    raise NotImplementedError("softmax_score")


# %%
check(softmax_score)

# %% [markdown]
# A 32-bit float cannot tell 0.99999999 from 1, so confident images would all tie. That is why we
# converted the logits with `.double()`.
#
# Scores also crowd together, which makes a poor histogram. So we draw each one at the *lead* that would
# produce it. Imagine that the top logit leads nine equal rivals by $\ell$. Its score is
#
# $$S = \frac{e^{\ell/T}}{e^{\ell/T} + 9}, \qquad \text{so} \qquad \ell = T \log \frac{9 S}{1 - S} .$$
#
# At $T = 1$, a score of 0.1 is no lead at all, 0.9 is a lead of 4.4, and 0.9999 one of 11.4. We call
# $\ell$ the **stretched** score. It keeps the images in the same order, so it changes only the picture.
#
# The last bin below also takes whatever lies beyond it. Beside the histograms stand twelve images of
# each kind, evenly spaced from the highest score to the lowest.
#
# **Predict:** is there a threshold that turns away nine photos in ten and keeps nine garments in ten?

# %%
baseline = {name: softmax_score(each, 1.0) for name, each in set_logits.items()}
baseline_gate = live.GatePicture(temperature=1.0, top=25)


@explore(
    baseline_gate,
    threshold=step_slider("threshold δ", [0.2, 0.4, 0.6, 0.8, 0.9, 0.97, 0.99, 0.999, 0.9999], 0.9),
    kind=choice("outliers", list(outliers)),
)
def explore_threshold(threshold: float, kind: str) -> None:
    baseline_gate.show(clothes, baseline["clothes"], outliers[kind], baseline[kind], threshold)


# %% [markdown]
# <details><summary>What we saw</summary>
#
# No. The photos score lower on the whole, but the histograms overlap, and each step to the right
# throws out clothes along with them. A threshold only chooses between two kinds of mistake. To make
# fewer of both, we need a better score.
#
# </details>
#
# ## Judging a score
#
# Call familiar images *positive*, as the ODIN paper does. Each threshold then gives two rates:
#
# $$\begin{aligned}
# \mathrm{TPR}(\delta) &= \text{the share of familiar images with score} \ge \delta, \\
# \mathrm{FPR}(\delta) &= \text{the share of outliers with score} \ge \delta .
# \end{aligned}$$
#
# We want the **true positive rate** high and the **false positive rate** low. As $\delta$ comes down
# from above every score, the point (FPR, TPR) climbs from (0, 0) to (1, 1). Its path is the **ROC
# curve**. A perfect score goes by way of the top left corner, and a useless one along the diagonal.
#
# ### Exercise 7.2: the ROC curve (10 minutes)
#
# Start with the point (0, 0). Then add one point for each *distinct* score in either set, taken as
# the threshold, from the highest to the lowest. The two sets may differ in size, and scores may tie.
# For `scores_in = [3, 2]` and `scores_out = [2, 1]`, the thresholds are 3, 2 and 1, so the FPRs are
# `[0, 0, 0.5, 1]` and the TPRs `[0, 0.5, 1, 1]`.
#
# We will compute these metrics thousands of times, on thousands of scores. Comparing every score with
# every threshold is right, but hundreds of times slower than sorting. For a sorted `a`,
# `torch.searchsorted(a, b)` counts the entries of `a` that lie below each entry of `b`.


# %%
def roc_points(scores_in: Tensor, scores_out: Tensor) -> tuple[Tensor, Tensor]:
    """Return the FPRs and then the TPRs, each of shape (distinct scores + 1,)."""
    # YOUR CODE: about six lines; `torch.unique` sorts, and drops repeats
    raise NotImplementedError("roc_points")


# %%
check(roc_points)

# %% [markdown]
# ### Exercise 7.3: the area under it (6 minutes)
#
# The area under the ROC curve, **AUROC**, sums it up with no threshold at all. It also has a plain
# meaning. Pick one familiar image and one outlier at random, with scores $s_\text{in}$ and
# $s_\text{out}$. Then
#
# $$\mathrm{AUROC} = P(s_\text{in} > s_\text{out}) + \tfrac12 P(s_\text{in} = s_\text{out}) .$$
#
# To see why, follow the curve: each outlier moves it one step to the right, at a height that is the
# share of familiar images that beat it. So 1 is perfect, and 0.5 is a coin. Compute it by either
# route, the area or the pairs. There will be millions of pairs, so count them by sorting.


# %%
def auroc(scores_in: Tensor, scores_out: Tensor) -> float:
    """Return the chance that a familiar image outscores an outlier, counting a tie as half."""
    # YOUR CODE: two to four lines
    raise NotImplementedError("auroc")


# %%
check(auroc)

# %% [markdown]
# ### Exercise 7.4: the FPR at 95% TPR (6 minutes)
#
# A gate in use has one threshold. The custom is to accept the loss of 5% of familiar images, and ask
# how many outliers still get in. Find the **highest** threshold at which `score >= threshold` keeps
# **at least** the share `tpr` of `scores_in`, and return the FPR there. That threshold is always one
# of the scores, so do not interpolate. From here on, "FPR" alone means this number.


# %%
def fpr_at_tpr(scores_in: Tensor, scores_out: Tensor, tpr: float = 0.95) -> float:
    """Return the share of outliers let in by the highest threshold that keeps `tpr` of the rest."""
    # YOUR CODE: two to four lines; sort, or read it off your ROC curve
    raise NotImplementedError("fpr_at_tpr")


# %%
check(fpr_at_tpr)

# %% [markdown]
# Now we can put numbers on the baseline.


# %%
def evaluate(scores_in: Tensor, scores_out: Tensor) -> figures.Roc:
    """Return the ROC curve, with its AUROC and its FPR at 95% TPR."""
    fpr, tpr = roc_points(scores_in, scores_out)
    area, fpr95 = auroc(scores_in, scores_out), fpr_at_tpr(scores_in, scores_out)
    return figures.Roc(fpr, tpr, float(area), float(fpr95))


# %%
baseline_rocs = {kind: evaluate(baseline["clothes"], baseline[kind]) for kind in outliers}
confirm(min(roc.fpr95 for roc in baseline_rocs.values()) > 0.6, "most outliers get in.")
figures.roc_curves(baseline_rocs, figures.OUTLIER_COLOURS)

# %% [markdown]
# The dots mark 95% TPR. An AUROC of 0.86 on photos sounds respectable, yet two photos in three get
# through the gate. The two numbers ask different questions: AUROC is about typical images, while the
# FPR is set by the 5% of clothes that score *worst*. Which clothes are those?
#
# ## The first knob: temperature
#
# Here is one of them, with a confidence under 60%, beside a photo. We have not hunted for striking
# cases: each is the middle one of its group, by the measure that we are about to meet.


# %%
def margin(logits: Tensor) -> Tensor:
    """Return how far the top logit stands above the mean logit: (n, classes) to (n,)."""
    return logits.amax(1) - logits.mean(1)


doubted = baseline["clothes"] < 0.6
groups = [
    (clothes[doubted], set_logits["clothes"][doubted]),
    (outliers["photos"], set_logits["photos"]),
]
middles = [int(margin(logits).median(0).indices) for _, logits in groups]
garment, photo = [(fashion.view(x)[i], f[i]) for (x, f), i in zip(groups, middles, strict=True)]

pair = torch.stack([garment[1], photo[1]])
winners = softmax_score(pair, 1.0).argmax(), margin(pair).argmax()
confirm(winners == (1, 0), "the photo has the higher confidence, but the garment the taller bar.")
figures.logit_bars(garment, photo)

# %% [markdown]
# The garment is torn between two similar classes, but both stand well above the rest. The photo has a
# clearer winner, but a lower one. These are two kinds of doubt, "which one?" and "what is this?",
# and the baseline confuses them. At $T = 1$ the exponential makes all but the top two or three logits
# negligible, so the score sees little more than the gap to the runner-up.
#
# A high temperature gives every logit a say. When $T$ is large, $e^{f/T} \approx 1 + f/T$. Put that into
# the softmax, use $1/(1 + a) \approx 1 - a$ for small $a$, and drop the term in $1/T^2$:
#
# $$S_{\hat y}(x; T) \approx \frac{1 + f_{\hat y}/T}{C\,(1 + \bar f/T)}
# \approx \frac1C \Big(1 + \frac{f_{\hat y}}{T}\Big)\Big(1 - \frac{\bar f}{T}\Big)
# \approx \frac1C + \frac{f_{\hat y} - \bar f}{C\,T},$$
#
# where $\bar f$ is the mean of the logits. The score now ranks images by their **margin**
# $f_{\hat y} - \bar f$, the height of the tallest bar above. That all scores are near $1/C$ does not
# matter, since a detector needs only their order.
#
# **Predict:** will $T = 1000$ be much better than $T = 100$? Can $T$ be too high?

# %%
inside, outside = set_logits["clothes"], set_logits["photos"]
by_score = {
    f"T = {t}": evaluate(softmax_score(inside, t), softmax_score(outside, t))
    for t in (1, 3, 10, 100, 1000)
}
by_score["the margin"] = evaluate(margin(inside), margin(outside))
show_table(
    ["Against photos", "AUROC", "FPR"],
    [(name, roc.auroc, f"{roc.fpr95:.1%}") for name, roc in by_score.items()],
)

cold, hot, limit = by_score["T = 1"], by_score["T = 1000"], by_score["the margin"]
confirm(hot.fpr95 < cold.fpr95 / 2, "the temperature alone more than halves the FPR.")
confirm(abs(hot.auroc - limit.auroc) < 0.001, "at T = 1000 the score is as good as the margin.")

# %% [markdown]
# <details><summary>What we saw</summary>
#
# Most of the gain has come by $T = 10$. Once $T$ is far larger than the logits, the order is the
# margin's, and nothing more can change. Here the margin is as good as any temperature, so $T$ cannot
# be too high, until rounding merges the scores. The paper found the same, and simply uses $T = 1000$.
#
# </details>
#
# **A good place to stop.** You can now judge any score, and have improved one with a temperature.
#
# ## The second knob: a step in the input
#
# An **adversarial attack** nudges every pixel by $\varepsilon$ in whichever direction *lowers* the
# probability of the right class (the *fast gradient sign method*, FGSM, of Goodfellow, Shlens and
# Szegedy, 2015). ODIN is its mirror image. It nudges every pixel to *raise* the probability of the
# predicted class, and so needs no label:
#
# $$\tilde x = x + \varepsilon\, \mathrm{sign}(g), \qquad g = \nabla_x \log S_{\hat y}(x; T) .$$
#
# Why the sign? To first order, moving pixel $k$ by $\Delta_k$ adds $g_k \Delta_k$ to the log score. If no
# pixel may move by more than $\varepsilon$, the best that each can do is $\Delta_k = \pm\varepsilon$, with
# the sign of $g_k$. It then adds $\varepsilon |g_k|$:
#
# $$\log S_{\hat y}(\tilde x; T) \approx \log S_{\hat y}(x; T) + \varepsilon \sum_k |g_k| .$$
#
# Outliers gain as well, of course. ODIN is a **bet** that familiar images gain more: they lie where
# training has made the network's features responsive, so their gradients should be larger. If so, the
# step pulls the two histograms apart. Nothing guarantees it, and we will test it.
#
# One matter of units. We quote $\varepsilon$ on the scale where black is 0 and white is 1, but the
# network takes *normalised* images, $(x - \mu_c) / \sigma_c$ in colour channel $c$. So the step is
# $\varepsilon\, v$ in normalised units, with the **direction**
#
# $$v = \mathrm{sign}(g) \,/\, \sigma_c .$$
#
# Normalising changes no sign, so we may take $g$ with respect to the normalised image.
#
# ### Exercise 7.5: the direction of the step (10 minutes)
#
# Return $v$ for a batch of normalised images, shape `(n, channels, height, width)`. `std` holds one
# $\sigma_c$ a channel: our clothes have one channel, but colour images have three. A pixel whose
# gradient is exactly 0 does not move. As in lesson 0, `images` must stay a plain tensor, and no
# gradient may be left on the weights.


# %%
def odin_direction(model: nn.Module, images: Tensor, temperature: float, std: Tensor) -> Tensor:
    """Return the change in the normalised images for each unit of epsilon, in their shape."""
    # YOUR CODE: about four lines; `log_softmax` is safer than `softmax` and then `log`
    raise NotImplementedError("odin_direction")


# %%
check(odin_direction)

# %% [markdown]
# ### Exercise 7.6: take the step (3 minutes)
#
# Move the images by $\varepsilon\, v$. Do not clip the result to the range of real pixels: only the
# network will see it. A negative `epsilon` must step the other way.


# %%
def perturb(
    model: nn.Module, images: Tensor, temperature: float, epsilon: float, std: Tensor
) -> Tensor:
    """Return the normalised images after ODIN's step. `epsilon` is in pixel units, 0 to 1."""
    # YOUR CODE: one line
    raise NotImplementedError("perturb")


# %%
check(perturb)

# %% [markdown]
# With a negative $\varepsilon$, your function is the attack, aimed at the predicted class.
#
# **Predict:** if no pixel moves by more than 3% of the way from black to white, how many of the
# network's answers will change?

# %%
rows, changed = [], {}
for name, eps in [("original", 0.0), ("ODIN", 0.03), ("attack", -0.03)]:
    stepped = perturb(classifier, clothes, 1.0, eps, fashion.STD).detach()
    confidences, guesses = classifier(stepped).softmax(1).max(1)
    changed[name] = (guesses != set_logits["clothes"].argmax(1)).double().mean()
    captions = [f"{fashion.CLASSES[i]} {p:.0%}" for p, i in zip(confidences, guesses, strict=True)]
    rows.append((name, fashion.view(stepped[:8]), captions))

confirm(changed["attack"] > 0.5, f"the attack changes {changed['attack']:.0%} of the answers.")
confirm(changed["ODIN"] < 0.05, f"ODIN's step changes {changed['ODIN']:.1%} of them.")
figures.gallery(rows, "Eight garments before and after a step each way. The rows look the same.")

# %% [markdown]
# <details><summary>What we saw</summary>
#
# We can hardly tell the rows apart, yet the attack overturns most of the answers. Each of the 784
# pixels moves only a little, but all of them push the same way. ODIN puts that sensitivity to use, as
# a probe of how the network responds *around* an image.
#
# </details>
#
# ### Exercise 7.7: ODIN (4 minutes)
#
# Put the two ideas together: take the step, run the network again, and score the new logits. Both
# stages use the same temperature. To avoid ties, convert the logits to `float64` before you score
# them. So this result, unlike the others, is always `float64`. It should carry no gradient.


# %%
def odin_score(
    model: nn.Module, images: Tensor, temperature: float, epsilon: float, std: Tensor
) -> Tensor:
    """Return ODIN's score of each image: shape (n,), float64, higher for familiar images."""
    # YOUR CODE: three lines
    raise NotImplementedError("odin_score")


# %%
check(odin_score)

# %% [markdown]
# ## Both knobs in your hands
#
# Every frame below runs your code on 200 garments and 200 outliers. It opens at the paper's
# temperature, with a small step. Take both sliders to the left for the baseline. Then raise $T$, and
# watch the left tail of the clothes pull clear. Then raise $\varepsilon$.
#
# **Predict:** is a larger step always better? Will one $\varepsilon$ suit all three kinds of outlier?

# %%
odin_picture = live.OdinPicture("clothes", top=70, with_images=True)


@explore(
    odin_picture,
    temperature=step_slider(
        "temperature T", [float(f"{10 ** (k / 10):.2g}") for k in range(31)], value=1000.0
    ),
    epsilon=slider("step ε", 0.0, 0.15, value=0.01, step=0.005),
    kind=choice("outliers", list(outliers)),
)
def explore_odin(temperature: float, epsilon: float, kind: str) -> None:
    images = torch.cat([clothes[:200], outliers[kind][:200]])
    moved = perturb(classifier, images, temperature, epsilon, fashion.STD).detach()
    scores_in, scores_out = softmax_score(classifier(moved).double(), temperature).split(200)
    odin = evaluate(scores_in, scores_out)
    plain = evaluate(baseline["clothes"][:200], baseline[kind][:200])
    odin_picture.show(
        scores_in, scores_out, temperature, odin, plain, (images[::200], moved[::200])
    )


# %% [markdown]
# <details><summary>What we saw</summary>
#
# The temperature is a safe gain on photos and noise. The step is another matter. At $T = 1000$, noise
# likes a small one, near 0.01, and is hurt by a large one. Photos gain only from a large one. With
# digits, the outliers' histogram *overtakes* that of the clothes, and the ROC curve sinks below the
# diagonal. We will come back to that.
#
# With 200 images, the FPR also jumps about as you drag: its threshold rests on just ten garments. It
# would be easy to stop at a lucky spot and believe it.
#
# </details>
#
# ## Tune on one split, report on another
#
# Suppose that photos are the outliers we expect. We try a grid of settings on the whole validation
# split, and keep the one with the lowest FPR. The direction does not depend on $\varepsilon$, so one
# gradient serves a whole row of the grid, and each further $\varepsilon$ costs one forward pass. Allow
# a few seconds.

# %%
temperatures = [1.0, 10.0, 100.0, 1000.0]
epsilons = [0.0, 0.005, 0.01, 0.02, 0.04, 0.07, 0.1, 0.15]
tuning_images = torch.cat([clothes, outliers["photos"]])

validation_fprs = {}
for t in progress_bar(temperatures, "Tuning"):
    direction = odin_direction(classifier, tuning_images, t, fashion.STD).detach()
    for eps in epsilons:
        tried = softmax_score(classifier(tuning_images + eps * direction).double(), t)
        validation_fprs[t, eps] = float(fpr_at_tpr(tried[: len(clothes)], tried[len(clothes) :]))

best_t, best_epsilon = min(validation_fprs, key=lambda setting: validation_fprs[setting])
confirm(best_t >= 100 and best_epsilon >= 0.04, f"T = {best_t:g} and ε = {best_epsilon:g} win.")
cold_gains = [validation_fprs[t, 0] - validation_fprs[t, e] for t in (1, 10) for e in epsilons]
confirm(max(cold_gains) <= 0, "at T = 1 and T = 10, no step lowers the FPR.")
figures.tuning_curves(validation_fprs, (best_t, best_epsilon))

# %% [markdown]
# At $T = 1$ and $T = 10$, no step beats $\varepsilon = 0$. The knobs interact, so we tune them together.
#
# The winner of 32 noisy trials owes something to luck, so its validation FPR tends to flatter it. An
# honest figure needs images that had no say in the choice, and an error bar.
#
# Lesson 0's standard error is for a mean. Our FPR is not a plain mean, as its threshold is estimated
# too. The **bootstrap** works for both: treat the sample as if it were the population, draw new
# samples from it, and see how much the result varies.
#
# ### Exercise 7.8: a bootstrap interval (8 minutes)
#
# Do this `repeats` times: draw from `scores_in`, **with replacement**, as many scores as it holds; do
# the same for `scores_out`; and compute `metric` of the two. Return the 2.5% and 97.5% quantiles of
# the results, which bound a 95% interval.


# %%
def bootstrap_interval(
    metric: Callable[[Tensor, Tensor], float], scores_in: Tensor, scores_out: Tensor, repeats: int
) -> tuple[float, float]:
    """Return the low and high ends of a 95% interval for `metric(scores_in, scores_out)`."""

    # YOUR CODE: about five lines; `torch.randint` draws positions with replacement
    raise NotImplementedError("bootstrap_interval")


# %%
check(bootstrap_interval)

# %% [markdown]
# Now we open the test split: 2,000 new garments, and 2,000 outliers of each kind. Its photos are cut
# from other photographs than those we tuned on. The middle row shows what the temperature does alone.
# With 300 resamples the ends of an interval are noisy too: an FPR's may move by a few points.

# %%
test_sets = {"clothes": fashion.clothes("test")[0][:2000], **fashion.outliers("test")}
settings = {"baseline": (1.0, 0.0), "T alone": (best_t, 0.0), "tuned ODIN": (best_t, best_epsilon)}
test_scores = {
    (detector, name): odin_score(classifier, images, t, eps, fashion.STD)
    for detector, (t, eps) in settings.items()
    for name, images in test_sets.items()
}


def interval(metric: Callable[[Tensor, Tensor], float], *scores: Tensor) -> tuple[float, float]:
    def measure(*resamples: Tensor) -> float:
        return float(metric(*map(torch.as_tensor, resamples)))

    return bootstrap_interval(measure, scores[0], scores[1], 300)


def with_interval(metric: Callable[[Tensor, Tensor], float], *scores: Tensor) -> str:
    low, high = interval(metric, *scores)
    digits = ".3f" if metric is auroc else ".1%"
    return f"{metric(*scores):{digits}} ({low:{digits}} to {high:{digits}})"


def report(kind: str) -> dict[str, figures.Roc]:
    """Show each detector's test results against one kind of outlier, and return them."""
    pairs = {each: (test_scores[each, "clothes"], test_scores[each, kind]) for each in settings}
    entries = [
        (name, with_interval(auroc, *pair), with_interval(fpr_at_tpr, *pair))
        for name, pair in progress_bar(pairs.items(), "Resampling")
    ]
    show_table([f"Against {kind}", "AUROC (95% interval)", "FPR (95% interval)"], entries)
    return {name: evaluate(*pair) for name, pair in pairs.items()}


# %%
on_photos = report("photos")
plain_fpr, hot_fpr, tuned_fpr = (roc.fpr95 for roc in on_photos.values())
confirm(tuned_fpr < plain_fpr / 2, "tuned ODIN lets in under half as many photos as the baseline.")
confirm(plain_fpr - hot_fpr > 3 * abs(hot_fpr - tuned_fpr), "most of that is the temperature's.")

# %% [markdown]
# ODIN works: the FPR falls to about a quarter of the baseline's, far beyond what the intervals allow
# for chance. Nearly all of the gain comes from the temperature. The step seems to add a little, but
# the last two intervals overlap, and this table alone cannot vouch for it.
#
# Mind what an interval covers. The bootstrap takes the images to be independent, but our patches come
# from five photographs. It tells us about more patches of *these* five, not about photographs at large.
#
# ## Where it fails: outliers that we did not tune for
#
# We ship the tuned detector. Then someone uploads a handwritten digit.
#
# **Predict:** tuning has chosen a large step. From what the sliders showed, put the three detectors of
# that table in order, first on noise and then on digits.

# %%
on_noise, on_digits = report("noise"), report("digits")
confirm(on_noise["tuned ODIN"].fpr95 > 2 * on_noise["T alone"].fpr95, "on noise, the step hurts.")
confirm(on_digits["tuned ODIN"].auroc < 0.25, "on digits, tuned ODIN is far worse than a coin.")

# %% [markdown]
# On noise, the step gives back much of what the temperature won. On digits, the tuned detector is worse
# than a coin: most digits outscore most garments.
#
# Try to rescue it with the threshold. The slider starts where it keeps 95% of the validation clothes,
# which is how we would set it in practice. At this temperature all scores lie just above $1/C = 0.1$.

# %%
tuned = odin_score(classifier, clothes, best_t, best_epsilon, fashion.STD)
lowest, usual, highest = 0.1, tuned.quantile(0.05).item(), tuned.max().item()
tuned_gate = live.GatePicture(temperature=best_t, top=70)


@explore(
    tuned_gate,
    threshold=slider("threshold δ", lowest, highest, value=usual),
    kind=choice("outliers", ["digits", "photos", "noise"]),
)
def explore_tuned_threshold(threshold: float, kind: str) -> None:
    scores_in, scores_out = test_scores["tuned ODIN", "clothes"], test_scores["tuned ODIN", kind]
    tuned_gate.show(test_sets["clothes"], scores_in, test_sets[kind], scores_out, threshold)


# %% [markdown]
# No threshold helps: raise it, and the clothes leave first. To see why, we test ODIN's bet directly.
# How fast does each kind of image gain as the step grows?

# %%
margins = {}
for name, images in image_sets.items():
    direction = odin_direction(classifier, images, 1000.0, fashion.STD).detach()
    margins[name] = torch.stack([margin(classifier(images + e * direction)) for e in epsilons])

first = {name: (each[1] - each[0]).mean() for name, each in margins.items()}
whole = {name: (each[-1] - each[0]).mean() for name, each in margins.items()}
confirm(first["noise"] < first["clothes"] < first["digits"], "noise starts slower, digits faster.")
confirm(whole["photos"] < whole["clothes"] / 2, "in the end photos gain under half as much.")
confirm(whole["digits"] > 2 * whole["clothes"], "digits gain more than twice as much as clothes.")
figures.margin_curves(epsilons, margins)

# %% [markdown]
# Each line is a mean, and each band holds the middle 90% of the images. The slope at
# $\varepsilon = 0$ measures the size of the gradient. A detector does well where the bands are apart.
#
# - **Photos** start about as steeply as clothes, so a small step gains nothing. They stall sooner,
#   which is why tuning chose a step far too large for the first-order argument to apply.
# - **Noise** starts on a gentler slope, so the bet holds and a small step helps. But it keeps climbing
#   while the weakest clothes level off, so a large step hurts.
# - **Digits** respond *more* strongly than clothes. The bet is lost, and every step makes it worse.
#
# So $\varepsilon$ is tuned to the outliers that we thought of, and the point of a detector is the ones
# that we did not. The curves also belong to this one network. We trained three, about equally
# accurate, and chose this one for the lesson because the step helps it on photos. It did not lower the
# FPR of the other two. Measure before you trust.
#
# ## A simpler rival: Mahalanobis distance
#
# ODIN needs only the classifier. If we also have its training images, there is an older idea to try.
# The logits are made from 64 **features** $h$, the outputs of the layer before them. Fit a Gaussian to
# the features of each class $i$, with its own mean $m_i$ and one shared covariance $\Sigma$. Then ask how
# far an image is from the nearest class (Lee and colleagues, 2018):
#
# $$\text{score}(x) = -\min_i \sqrt{(h - m_i)^\top \Sigma^{-1} (h - m_i)} .$$
#
# The root is the **Mahalanobis distance**, which counts in standard deviations. If two uncorrelated
# features have deviations 2 and 0.1, a move of 1 is a distance of 0.5 along the first, and of 10 along
# the second. To compute it, we write $\Sigma = L L^\top$ (the **Cholesky factor**). Then the distance is
# just the length of $L^{-1}(h - m_i)$. A feature that never varies would make us divide by 0, so we
# first add a small *ridge* to every variance.


# %%
def fit_mahalanobis(
    rows: Tensor, classes: Tensor, ridge: float = 0.001
) -> Callable[[Tensor], Tensor]:
    """Fit to features, (n, d), and their classes, (n,). Return a score for new features."""
    rows, (names, own) = rows.double(), classes.unique(return_inverse=True)
    means = torch.stack([rows[classes == name].mean(0) for name in names])
    covariance = (rows - means[own]).T.cov()
    covariance.diagonal().add_(ridge * covariance.diagonal().mean())
    whiten = torch.linalg.inv(torch.linalg.cholesky(covariance)).T
    return lambda new: -torch.cdist(new.double() @ whiten, means @ whiten).amin(1)


# %% [markdown]
# We fit it to 4,000 training images. It gets one choice, made as ODIN's were, by the FPR on the
# validation photos: to take the features as they are, or to scale each image's to length 1.
#
# **Predict:** will it beat tuned ODIN on photos, which ODIN was tuned for? And on digits?


# %%
def mahalanobis_detector(scaled: bool) -> Callable[[Tensor], Tensor]:
    def features(images: Tensor) -> Tensor:
        return normalize(classifier.features(images)) if scaled else classifier.features(images)

    training_images, training_labels = fashion.clothes("train")
    score = fit_mahalanobis(features(training_images), training_labels)
    return lambda images: score(features(images))


rivals = {"raw": mahalanobis_detector(False), "scaled": mahalanobis_detector(True)}
rival_fprs = {name: fpr_at_tpr(d(clothes), d(outliers["photos"])) for name, d in rivals.items()}
confirm(
    rival_fprs["scaled"] < rival_fprs["raw"] / 2,
    "on the validation photos, the FPR is "
    + " and ".join(f"{fpr:.0%} with {name} features" for name, fpr in rival_fprs.items())
    + ".",
)

# %%
distances = {name: rivals["scaled"](images) for name, images in test_sets.items()}
contest = {
    kind: {name: roc.fpr95 for name, roc in rocs.items()}
    | {"Mahalanobis": float(fpr_at_tpr(distances["clothes"], distances[kind]))}
    for kind, rocs in {"photos": on_photos, "digits": on_digits, "noise": on_noise}.items()
}
confirm(
    all(
        2 * fprs["Mahalanobis"] < min(fprs[name] for name in settings) for fprs in contest.values()
    ),
    "on every kind, Mahalanobis distance lets in under half as many as the best of the others.",
)
figures.fpr_bars(contest)

# %% [markdown]
# <details><summary>What we saw</summary>
#
# **Mahalanobis distance wins**, on all three kinds and with no gradient. It even turns away most
# digits. So the features held the evidence against them, and ODIN's score did not use it. But it owes its
# win to the scaling, and we needed outliers to choose that.
#
# Why learn ODIN, then? It needs no training data, which may not come with a model. And the ranking
# belongs to this problem: in the next lesson, with another network and other images, ODIN wins.
#
# </details>
#
# ## Going further: fool the AUROC
#
# Papers often report the AUROC alone. How good can it look for a gate that stops nothing?
#
# ### Exercise 7.9: a fine AUROC and a useless gate (10 minutes)
#
# Invent finite scores for $n \ge 20$ familiar images and $m \ge 1$ outliers, such that the FPR at 95% TPR
# is **100%**, and the AUROC is **as high as it can then be**. Work it out on paper for $n = 20$ first:
# where is the threshold, and where must the outliers go? Any scores with those two properties pass.


# %%
def misleading_scores(n: int, m: int) -> tuple[Tensor, Tensor]:
    """Return `scores_in`, (n,), and `scores_out`, (m,), with an FPR of 1 and the best AUROC."""
    # YOUR CODE: two lines, once you have seen it
    raise NotImplementedError("misleading_scores")


# %%
check(misleading_scores)

# %%
misled = evaluate(*misleading_scores(1000, 1000))
confirm(
    misled.auroc > 0.94 and misled.fpr95 == 1, "the AUROC is near 0.95, and every outlier gets in."
)
figures.roc_curves({"your scores": misled}, [MODEL], zoom=True)

# %% [markdown]
# The area loses only the thin strip above 95% TPR, and that strip is where the gate works. So report
# both numbers.
#
# ## Recap
#
# - A classifier's confidence says which class, not whether the input belongs to any.
# - A score is judged by its ROC curve. AUROC sums up all thresholds; the FPR at 95% TPR is one of them.
# - A high temperature ranks images by their margin over the mean logit. It is cheap and seldom hurts.
# - The step is an adversarial attack in reverse. It helps only if familiar images gain more from it.
# - Tune on one split, report on another with intervals, and test on outliers that you did not tune for.
# - If you have the training data, try Mahalanobis distance too, on features scaled to length 1. Here that
#   beats ODIN.

# %% [markdown]
# ### Question 7.1
#
# Dividing the logits by $T$ never changes which class wins. How can it change which of two *images*
# has the higher score? Could it do so for a classifier with only two classes?

# %% [markdown]
# **Your answer:**

# %% [markdown]
# <details><summary>Model answer</summary>
#
# The score is $1 / \sum_j e^{-(f_{\hat y} - f_j)/T}$, a summary of the $C - 1$ gaps below the top
# logit, and $T$ sets how they are weighed. A low $T$ attends to the smallest gap, and a high $T$ to
# their mean. The logits (5, 4, −9) lose to (2, −1, −1) at $T = 1$, by 0.73 to 0.91, and beat them at
# $T = 1000$. With two classes there is only one gap. The score rises with it at every $T$, so the
# order, and with it the ROC curve, cannot change.
#
# </details>
#
# <details><summary>Rubric</summary>
#
# - **Full marks:** says that $T$ changes how the gaps below the top logit are weighed, from the
#   smallest gap towards their mean, and that two classes have only one gap, so their order cannot
#   change.
# - **Half:** one of the two parts is right, with its reason.
#
# </details>

# %% [markdown]
# ### Question 7.2
#
# An AUROC of 0.1 on digits becomes 0.9 if we turn away *high* scores in place of low ones. A colleague
# proposes to do so. What do you reply, and what would you ship if you did not know which outliers
# will come?

# %% [markdown]
# **Your answer:**

# %% [markdown]
# <details><summary>Model answer</summary>
#
# Flipping the score would let in the photos and the noise, which score low. It could be done only by
# someone who knows the kind of outlier in advance, and it would be a choice made on the test split.
# Not knowing, use a high temperature and $\varepsilon = 0$: in our tables that is never clearly worse
# than the baseline, and it needs no outliers to tune. Say plainly that it misses digits. Turning away
# *both* tails is a fair idea too, if it is then tested on a kind of outlier that did not suggest it.
# With the training images at hand, ship Mahalanobis distance on scaled features, which won on all three
# kinds.
#
# </details>
#
# <details><summary>Rubric</summary>
#
# - **Full marks:** objects that flipping lets in the photos and noise, or that it is a choice made
#   on the test outliers; and ships a setting that needs no more tuning, such as a high $T$ with no
#   step or scaled Mahalanobis distance, naming what it misses.
# - **Half:** a sound objection or a justified choice, but not both.
#
# </details>
#
# ## Your own classifier
#
# Put in any PyTorch classifier that returns logits, some normalised images that it should accept, some
# that it should not, and the standard deviations that you normalised with. Our outliers here are
# clothes turned upside down. The images go through the model in batches: make those smaller if your
# images are large. The table says what so many images can tell. If you pick a setting from it, report
# that setting on other images.

# %%
my_model, my_std, my_batch_size = classifier, fashion.STD, 100
my_familiar, my_foreign = clothes[:500], clothes[500:].flip(2)

inputs.require_usable(my_model, my_familiar, my_foreign, my_std)


def my_scores(images: Tensor, temperature: float, epsilon: float) -> Tensor:
    batches = images.split(my_batch_size)
    scores = torch.cat([odin_score(my_model, b, temperature, epsilon, my_std) for b in batches])
    # Your metrics may compare all pairs. Of many scores, an even spread gives much the same curve.
    return scores.cpu().sort().values[:: 1 + len(scores) // 4000]


my_rocs, my_table = {}, []
for t, eps in progress_bar([(1, 0.0), (1000, 0.0), (1000, 0.002), (1000, 0.02)], "Scoring"):
    my_pair = my_scores(my_familiar, t, eps), my_scores(my_foreign, t, eps)
    my_name = f"T = {t}, ε = {eps:g}"
    my_rocs[my_name] = evaluate(*my_pair)
    my_low, my_high = interval(auroc, *my_pair)
    my_verdict = "yes" if my_low > 0.5 else "no, worse" if my_high < 0.5 else "cannot tell"
    my_fpr = "cannot tell: too few familiar images"
    if len(my_familiar) >= inputs.FEWEST_FOR_AN_FPR:
        my_fpr = with_interval(fpr_at_tpr, *my_pair)
    my_table.append((my_name, f"{my_low:.3f} to {my_high:.3f}", my_verdict, my_fpr))
show_table(
    ["Setting", "AUROC's 95% interval", "Better than a coin?", "FPR (95% interval)"], my_table
)
figures.roc_curves(my_rocs)

# %% [markdown]
# ## Challenge
#
# Can you choose $\varepsilon$ with no outliers at all? Hsu and colleagues take the step that most
# raises the mean score of *familiar* validation images. Try it, and compare the result on all three
# kinds of outlier. Then fit Mahalanobis distance to an earlier layer, such as the 32 numbers of
# `classifier.features[:3](images).mean((2, 3))`. Which layer catches the digits best?
#
# <details><summary>Rubric</summary>
#
# - **Full marks:** chooses $\varepsilon$ from familiar validation images alone, builds a score on
#   an earlier layer, reports both against the baseline on all three kinds of test outlier, and says
#   what happens to the digits.
# - **Half:** only one of the two detectors, or settings chosen on the images that are reported.
#
# </details>

# %% [markdown]
# **Your answer:**

# %% [markdown]
# ## Reading
#
# - Liang, Li and Srikant, [Enhancing the reliability of out-of-distribution image detection in neural
#   networks](https://arxiv.org/abs/1706.02690) (2018). The ODIN paper.
# - Hendrycks and Gimpel, [A baseline for detecting misclassified and out-of-distribution examples in
#   neural networks](https://arxiv.org/abs/1610.02136) (2017).
# - Goodfellow, Shlens and Szegedy, [Explaining and harnessing adversarial
#   examples](https://arxiv.org/abs/1412.6572) (2015).
# - Hsu, Shen, Jin and Kira, [Generalized ODIN](https://arxiv.org/abs/2002.11297) (2020).
# - Lee, Lee, Lee and Shin, [A simple unified framework for detecting out-of-distribution samples and
#   adversarial attacks](https://arxiv.org/abs/1807.03888) (2018): Mahalanobis distance.
# - In practice, use the library **pytorch-ood**, which has these detectors as `MaxSoftmax` (the
#   baseline, often called MSP), `ODIN` and `Mahalanobis`. Its scores are high for *outliers*.
#   scikit-learn has the metrics, as `roc_curve` and `roc_auc_score`.
# - The images: Fashion-MNIST (Xiao, Rasul and Vollgraf, 2017), MNIST (LeCun, Cortes and Burges), and
#   photographs credited in `data/odin/README.md`.
#
# ## Where you stand

# %%
progress()
