"""Which of the classes and functions that an estimator's file names may be loaded without trust."""

import pkgutil

# The parts of scikit-learn that fitted estimators are made of. Others read, write or fetch files.
_CLASSES_OF = (
    "_loss calibration cluster compose covariance cross_decomposition decomposition "
    "discriminant_analysis ensemble feature_selection gaussian_process impute isotonic "
    "kernel_approximation linear_model manifold metrics mixture model_selection multiclass "
    "naive_bayes neighbors neural_network pipeline preprocessing semi_supervised svm tree "
    "utils._bunch utils._metadata_requests"
)
_CLASSES = ("anc_lightning.models.", *(f"sklearn.{name}." for name in _CLASSES_OF.split()))
# Scores, kernels and the like, which estimators keep as settings.
_FUNCTIONS = ("sklearn.metrics.", "sklearn.feature_selection.", "sklearn.cluster._kmeans.")
_OTHERS = {"numpy.dtype", "numpy.mean"}  # of imputers and of feature agglomeration


def is_estimator_part(name: str) -> bool:
    """For a name that skops does not trust by itself, such as a tree's or a scorer's."""
    module, _, attribute = name.rpartition(".")
    # By name first, since finding anything else would import it and so run it.
    if not name.startswith(_CLASSES) or ".tests." in name:
        return name in _OTHERS
    try:
        target = pkgutil.resolve_name(f"{module}:{attribute}")
    except (ImportError, AttributeError, ValueError):
        return False
    # A module also holds whatever it imports.
    if getattr(target, "__module__", None) != module:
        return False
    if isinstance(target, type):
        return not hasattr(target, "forward")  # building one of our networks may download weights
    return name.startswith(_FUNCTIONS)
