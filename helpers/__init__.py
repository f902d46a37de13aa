"""Densities and Doubt: the words that every lesson uses."""

from helpers.kit.references import reference
from helpers.kit.session import confirm, set_up
from helpers.kit.student import check, hint, progress, solution

__all__ = ["check", "confirm", "hint", "progress", "reference", "set_up", "solution"]
