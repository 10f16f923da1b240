"""Indicators and their intervals, from labels and probabilities alone."""

from anc_lightning.evaluation.confusion import indicators

__all__ = ["indicators"]
