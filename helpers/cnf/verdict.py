"""Say who won on a table whose density nobody knows, and how far the figures can be trusted."""

import math
from collections.abc import Mapping

from scipy.stats import sem
from torch import Tensor

from helpers.cnf.tables import Entry
from helpers.kit.output import say, show_table

STILL_GAINING = 0.02  # nats a row, from the second most flexible setting to the most
MEMORISING = 0.3  # nats a row, by which the training rows may outscore the others
VAGUE = 0.15  # nats a row, as a standard error

FLOOR = (
    "Each figure estimates a floor: the true density would score at least as much, and the rows "
    "alone cannot tell us how much more."
)


def show_verdict(entries: Mapping[str, Entry]) -> None:
    """Show each method's test score beside that of the entry "flow", and what follows from them."""
    rows = []
    for name, entry in entries.items():
        lead = "" if name == "flow" else _with_error(entry.test - entries["flow"].test, "+")
        rows.append((name, f"{entry.chosen or ''}", _with_error(entry.test), lead))
    show_table(
        ["Method", "Setting", "Test log-likelihood (nats a row)", "Lead over the flow"], rows
    )
    scores = {name: entry.test for name, entry in entries.items()}
    say(" ".join([winner(scores), *doubts(entries), FLOOR]))


def winner(scores: Mapping[str, Tensor]) -> str:
    """Name the best of several models, from their log-densities on the same test rows."""
    first, *others = sorted(scores, key=lambda name: -scores[name].mean().item())
    if level := [name for name in others if not _beats(scores[first], scores[name])]:
        return f"Too close to call: {', '.join([first, *level])}."
    return f"The winner on these test rows: {first}."


def doubts(entries: Mapping[str, Entry]) -> list[str]:
    """Return the signs that the flow is far from the true density."""
    flow, found = entries["flow"], []
    *shorter, longest = (flow.validation[steps] for steps in sorted(flow.validation))
    if not shorter or longest > max(shorter) + STILL_GAINING:
        found.append("**The flow has not converged:** its longest training was its best.")
    elif any(_beats(entry.test, flow.test) for entry in entries.values()):
        found.append("**The flow has not found the density:** a simpler model scores higher.")
    if (gap := flow.training[flow.chosen] - flow.validation[flow.chosen]) > MEMORISING:
        found.append(
            f"**Too few rows to pin the density down:** the flow scores {gap:.1f} nats more on "
            "its training rows than on others."
        )
    if not _error(flow.test) < VAGUE:
        found.append(
            "**The flow's score is uncertain:** the test rows are few, or some lie far out. If a "
            "column has a long tail, try its logarithm."
        )
    return found


def _beats(first: Tensor, second: Tensor) -> bool:
    lead = first - second
    return lead.mean().item() > 2 * _error(lead)


def _error(scores: Tensor) -> float:
    return float(sem(scores.detach().numpy()))


def _with_error(scores: Tensor, sign: str = "") -> str:
    error = _error(scores)
    digits = max(2, -math.floor(math.log10(error))) if 0 < error < 1 else 2
    return f"{scores.mean():{sign}.{digits}f} ± {error:.{digits}f}"
