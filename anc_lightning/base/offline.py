"""Keep libraries off the network, unless they must download something."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


def forbid_update_checks() -> None:
    """Call this before importing what a config names: Albumentations calls home on import."""
    os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"


@contextmanager
def timm_cache_first() -> Iterator[None]:
    """Have timm ask Hugging Face only for files that are not cached. It has no option for that.

    The hub's offline mode would also stop the first download, and even with `local_files_only` the
    hub's client calls home.
    """
    from huggingface_hub import try_to_load_from_cache
    from huggingface_hub.errors import LocalEntryNotFoundError
    from timm.models import _hub

    hub: Any = _hub
    download = hub.hf_hub_download

    def cache_first(repo_id: str, filename: str, **options: Any) -> str:
        where = {key: options.get(key) for key in ("cache_dir", "revision")}
        cached = try_to_load_from_cache(repo_id, filename, **where)
        if cached is None:
            return download(repo_id, filename, **options)
        if not isinstance(cached, str):  # the cache also remembers that a repository lacks a file
            raise LocalEntryNotFoundError(f"{repo_id} has no {filename}")
        return cached

    hub.hf_hub_download = cache_first
    try:
        yield
    finally:
        hub.hf_hub_download = download
