"""Decide whether a control, which ought to fail, has found a shortcut."""

MARGIN = 15  # points of balanced accuracy over chance


def is_shortcut(balanced_accuracy: float, interval_low: float, classes: int) -> bool:
    """Both figures are in percent."""
    chance = 100 / classes
    return balanced_accuracy >= chance + MARGIN and interval_low > chance
