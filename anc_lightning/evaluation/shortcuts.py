"""Decide whether a control, which ought to fail, has found a shortcut."""

CONTROLS = {
    "control_metadata": "File metadata alone",
    "control_histogram": "Grey histogram alone",
    "control_border": "Image border alone",
}
MARGIN = 15  # points of balanced accuracy over chance


def is_shortcut(balanced_accuracy: float, interval_low: float, classes: int) -> bool:
    """Both figures are in percent."""
    chance = 100 / classes
    return balanced_accuracy >= chance + MARGIN and interval_low > chance


def is_undecided(balanced_accuracy: float, interval_low: float, classes: int) -> bool:
    """Whether it scores as a shortcut would, with an interval that reaches chance."""
    return balanced_accuracy >= 100 / classes + MARGIN and interval_low <= 100 / classes


def shortcut_warning(
    control: str, accuracy: float, balanced: float, interval: tuple[float, float], classes: int
) -> str | None:
    """`interval` is that of the balanced accuracy."""
    low, high = interval
    if not is_shortcut(balanced, low, classes):
        return None
    return (
        f"Shortcut: {control} gives {accuracy:.1f}% accuracy (balanced {balanced:.1f}, "
        f"95% interval {low:.1f} to {high:.1f}; chance {100 / classes:.0f}). "
        "A method can score well here without seeing disease."
    )
