"""Find what a method's id needs and its settings do not say, by running its parts."""

import json
from dataclasses import asdict, replace
from functools import partial
from importlib.metadata import version

import numpy as np
from hydra.utils import instantiate
from torch import nn

from anc_lightning.base.caching import load_or_make
from anc_lightning.base.errors import blaming
from anc_lightning.base.files import digest, write_json
from anc_lightning.base.offline import forbid_update_checks, timm_cache_first
from anc_lightning.base.source import layers_digest
from anc_lightning.data.dataset import Dataset
from anc_lightning.models.building import RESIZE
from anc_lightning.study.labels import Record
from anc_lightning.sweep import parts
from anc_lightning.sweep.features import digest_features
from anc_lightning.sweep.identity import is_ours
from anc_lightning.sweep.model_settings import Findings, Traits
from anc_lightning.sweep.settings import Settings
from anc_lightning.training.fingerprint import are_alike, fingerprint
from anc_lightning.training.freezing import has_statistics, moving_norms, start_training

_TIMM = "anc_lightning.models.timm_classifier.TimmClassifier"
_HUB = "anc_lightning.models.hub_classifier.HubClassifier"


def examine(settings: Settings, dataset: Dataset) -> Settings:
    """The settings, with their model's findings."""
    forbid_update_checks()
    model, classes = settings.model, len(dataset.classes)
    if model.network:
        unablated = replace(settings, ablation=replace(settings.ablation, network={}))
        traits = _traits(unablated, classes)
        if not settings.ablation.network:
            return _with(settings, Findings(traits, traits))
        return _with(settings, Findings(traits, _traits(settings, classes)))
    if is_ours(model.features):
        return settings
    values = {"dataset": dataset.id, "digest": digest_features(settings, dataset)}
    traits = Traits(rules=["values"])
    function = instantiate(model.features, _partial_=True, _convert_="all")
    first, again = (fingerprint(function, settings.protocol.size) for _ in range(2))
    # A function that draws random numbers has no fingerprint.
    return _with(settings, Findings(traits, traits, values, first * are_alike(first, again)))


def _with(settings: Settings, findings: Findings) -> Settings:
    return replace(settings, model=replace(settings.model, findings=findings))


def _traits(settings: Settings, classes: int) -> Traits:
    config = settings.ablated_network
    with blaming("model.network"):
        described = _hub_description(config)
    find = partial(_find_traits, _with(settings, Findings(ablated=Traits(described))), classes)
    if not (is_ours(config) and settings.model.optimizer["_target_"].startswith("torch.optim.")):
        return find()
    # Building networks takes seconds, which a finished sweep need not spend.
    code = [layers_digest("models", "training", "sweep"), version("timm")]
    return load_or_make(
        settings.cache_folder / f"{digest([config, described, settings.protocol.size, code])}.json",
        lambda file: Traits(**json.loads(file.read_bytes())),
        find,
        lambda file, traits: write_json(file, asdict(traits)),
    )


def _find_traits(settings: Settings, classes: int) -> Traits:
    config, size = settings.ablated_network, settings.protocol.size
    added = dict(settings.model.findings.ablated.network)
    if is_ours(config):  # of which we know enough without a download
        with blaming("model.network"):
            network = parts.make_bare_network(settings, classes)
    else:
        network = parts.make_checked_network(settings, classes)
    side = _side_for_patches(network, size)
    if side != size:
        added[RESIZE] = side
    held = start_training(network)
    will_load = is_ours(config) and config.get("pretrained")
    with blaming("model.optimizer"):
        optimizer = parts.optimizer_factory(settings)(network.parameters())
        rates = {group["lr"] for group in optimizer.param_groups} | {optimizer.defaults["lr"]}
    rules = {
        "statistics": any(will_load or has_statistics(norm) for norm in moving_norms(network)),
        "frozen": bool(held),
        "rates": len(rates) > 1,
        "patches": side != size,
    }
    return Traits(added, [rule for rule, applies in rules.items() if applies])


def _side_for_patches(network: nn.Module, size: int) -> int:
    """The least side, from `size` up, of which timm's patches leave out no row or column."""
    # By name: once that module is imported, building any network imports timm.
    if _TIMM not in (f"{base.__module__}.{base.__name__}" for base in type(network).__mro__):
        return size
    cuts = []
    for part in network.modules():
        for layer in part.children():
            if type(layer) is nn.Conv2d and layer.in_channels <= 3 and layer.stride[0] > 2:
                cuts.append((layer.kernel_size[0], layer.stride[0], int(layer.padding[0])))
                if hasattr(part, "grid_size"):  # TNT cuts larger patches from that layer's maps
                    patch = int(np.max(getattr(part, "patch_size", 1)))
                    cuts.append((patch, patch, 0))

    def is_covered(side: int) -> bool:
        return all((side + 2 * pad - kernel) % stride <= pad for kernel, stride, pad in cuts)

    return next(filter(is_covered, range(size, 2 * size)), size)


def _hub_description(config: Record) -> Record:
    """The keys that build one of timm's `hf-hub:` or `local-dir:` models without its source."""
    if config["_target_"] != _TIMM or ":" not in str(config.get("name")):
        return {}
    from timm.models import _hub, parse_model_name
    from timm.models._pretrained import PretrainedCfg

    source, name = parse_model_name(config["name"])
    with timm_cache_first():
        if source == "hf-hub":
            given, architecture, arguments = _hub.load_model_config_from_hf(name)
        else:
            given, architecture, arguments = _hub.load_model_config_from_path(name)
    keys = ("input_size", "fixed_input_size", "mean", "std")
    inputs = {key: given.get(key, getattr(PretrainedCfg, key)) for key in keys}
    found = {"architecture": architecture, "arguments": arguments, "inputs": inputs}
    return json.loads(json.dumps({"_target_": _HUB, **found}))  # lists, as a study stores them
