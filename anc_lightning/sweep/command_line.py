"""Stand between the user and Hydra: keep paths whole, and make its errors short."""

import os
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf.errors import ConfigAttributeError, OmegaConfBaseException
from yaml import YAMLError

from anc_lightning.base.errors import (
    FULL_ERROR,
    USERS_FULL_ERROR,
    UserError,
    did_you_mean,
    first_line,
)
from anc_lightning.sweep.dataset_settings import PHANTOM_HAS_NO_PATH, TEXT_KEYS

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the configs inside the package. A checkout has them beside it.
CONFIG_FOLDER = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"

_TEXT_KEYS = {"cache", "study", *TEXT_KEYS}


def prepare_arguments(arguments: Sequence[str]) -> list[str]:
    """Quote paths, and gather the overrides: Hydra refuses those that follow a flag among them."""
    overrides = [item for item in arguments if "=" in item and not item.startswith("-")]
    return [*map(_quote_text, overrides), *(item for item in arguments if item not in overrides)]


def with_choices(hydra: Any) -> list[str]:
    """A job's overrides, which name its model and augmentation even if an experiment chose them."""
    overrides = list(hydra.overrides.task)
    chosen = (f"{group}={hydra.runtime.choices[group]}" for group in ("model", "augmentation"))
    return [*(item for item in chosen if item not in overrides), *overrides]


def _quote_text(argument: str) -> str:
    """Hydra would split a path at a comma, read 2024 as a number and reject most punctuation.

    A value that the user quoted is left alone, so `dataset.path="a","b"` still sweeps.
    """
    key, _, value = argument.partition("=")
    is_quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "'\""
    is_plain = re.fullmatch(r"(?!(?i:true|false|null|nan|inf)$)[A-Za-z/][\w./-]*", value, re.ASCII)
    if key.lstrip("+") not in _TEXT_KEYS or is_quoted or is_plain or value == "null":
        return argument
    return f"{key}={QuotedString(value, Quote.single).with_quotes()}"


@contextmanager
def hydra_errors(arguments: Sequence[str]) -> Iterator[None]:
    """Turn a config that does not compose into a `UserError`."""
    os.environ[USERS_FULL_ERROR] = os.environ.get(FULL_ERROR, "")
    os.environ[FULL_ERROR] = "1"  # makes Hydra raise, where it would print and exit
    # Each of our launcher presets overlays the plugin's schema of that name, as Hydra 1.3 allows.
    warnings.filterwarnings("ignore", r"\s*'hydra/launcher/\w+' is validated against")
    try:
        yield
    except (HydraException, OmegaConfBaseException, YAMLError) as error:
        raise UserError(_describe(error, arguments)) from error
    finally:
        os.environ[FULL_ERROR] = os.environ.pop(USERS_FULL_ERROR, "")


def _describe(error: Exception, arguments: Sequence[str]) -> str:
    if isinstance(error, MissingConfigException) and error.options:
        group, _, name = str(error.missing_cfg_file).rpartition("/")
        return f"there is no {group} named {name}. {did_you_mean(name, error.options)}"
    if isinstance(error, OverrideParseException):
        return f"cannot read {error.override}. Write KEY=VALUE, and quote a value with punctuation."
    if isinstance(error, YAMLError):
        return f"a config is not valid YAML: {' '.join(str(error).split())}"
    if found := re.match(r"(?:.*: )?Could not override '(.+?)'", str(error)):
        key = found[1]
        if key == "experiment":
            return "an experiment is added with a plus sign: +experiment=NAME."
        if key == "dataset.path" and not any(item.startswith("dataset=") for item in arguments):
            return PHANTOM_HAS_NO_PATH
        hint = "--help lists the settings."
        if isinstance(cause := error.__cause__, ConfigAttributeError) and cause.parent_node:
            prefix = str(cause.full_key).removesuffix(str(cause.key))
            hint = did_you_mean(str(cause.key), map(str, cause.parent_node))
            hint = hint.replace("Did you mean ", f"Did you mean {prefix}")
        return f"there is no setting {key}. {hint}"
    if str(error).startswith("Ambiguous value"):
        return f"{first_line(error)}. Add -m to sweep over the values, or write a list as [a,b]."
    return f"{first_line(error)}. --help lists the settings."
