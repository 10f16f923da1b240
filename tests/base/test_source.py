import importlib
import site
import sys
from pathlib import Path

import pytest

from anc_lightning.base.source import source_digest


@pytest.fixture
def digest_of(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    sys.modules.pop("own_network", None)  # another test's

    def digest(network, constants):
        Path("own_network.py").write_text(
            f"import json\ndef g():\n    from own_constants import WIDTH\n{network}"
        )
        Path("own_constants.py").write_text(constants)
        importlib.import_module("own_network")
        return source_digest.__wrapped__("own_network")

    yield digest
    del sys.modules["own_network"]
    sys.modules.pop("own_constants", None)


def test_digest_follows_code_and_local_imports_but_not_comments(digest_of):
    original = digest_of("def f(): return 1", "WIDTH = 8")
    assert digest_of('def f():\n    """Doc."""\n    return (1)  # why', "WIDTH=8") == original
    assert digest_of("def f(): return 2", "WIDTH = 8") != original
    assert digest_of("def f(): return 1", "WIDTH = 9") != original


def test_an_upgrade_of_an_installed_model_counts_but_our_libraries_do_not(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(site, "getusersitepackages", lambda: str(tmp_path))
    Path("lab_models").mkdir()
    Path("lab_models/__init__.py").touch()
    digests = set()
    for width in (8, 9):
        Path("lab_models/blocks.py").write_text(f"WIDTH = {width}")
        Path("lab_network.py").write_text(f"WIDTH = {width}  # a package of one file")
        digests |= set(map(source_digest.__wrapped__, ["lab_models.network", "lab_network"]))
    assert len(digests) == 4
    for module in ("torch.optim.adamw", "sklearn.svm._classes", "builtins"):
        assert source_digest(module) == ""
