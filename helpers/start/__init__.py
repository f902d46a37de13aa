"""The start lesson: Monte Carlo, log space and autograd."""
