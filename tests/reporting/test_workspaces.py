import json
import sys
from pathlib import Path

import pytest

from anc_lightning.reporting import dashboard
from anc_lightning.study.store import Study


@pytest.mark.slow
def test_each_split_has_a_workspace_of_its_own_which_a_new_layout_renews(
    train, service, monkeypatch
):
    environment, received = service
    for name, value in environment.items():
        monkeypatch.setenv(name, value)

    def sweep(*overrides):
        received.clear()
        try:
            result = train("-m", "model=rbfnn", "study=O'Neil=1", "logger.mode=online", *overrides)
        finally:
            sys.modules["wandb"].teardown()
        views = (json.loads(body) for _, body in received if b"upsertView" in body)
        assert "warning" not in result.err
        return result.out, [json.loads(view["variables"]["spec"])["section"] for view in views]

    def filters(view):
        own = view["runSets"][0]["filters"]["filters"]
        return {item["key"]["name"]: item["value"] for item in own}

    _, (first,) = sweep()
    out, (second,) = sweep("seed=1")
    one, two = Study(Path("O'Neil=1")).splits
    assert filters(first) == {"group": "O_Neil_1", "split_id": [one, "all", None]}
    assert filters(second) == {"group": "O_Neil_1", "split_id": [two, "all"]}
    assert "(phantom by patient[seed=1])" in out
    runs = [json.loads(body)["variables"] for _, body in received if b"upsertBucket" in body]
    configs = [json.loads(run["config"]) for run in runs if run.get("config")]
    assert {config["split_id"]["value"] for config in configs} == {two, "all"}
    assert {run["groupName"] for run in runs if run.get("groupName")} == {"O_Neil_1"}

    monkeypatch.setattr(dashboard, "_LAYOUT", -1)
    assert len(sweep()[1]) == 2


def test_the_bar_plot_shows_every_fit_of_the_paper():
    view = dashboard.make_workspace("lab", "project", "study", "data", ["id"])
    (bars,) = (panel for panel in view.sections[0].panels if type(panel).__name__ == "BarPlot")
    assert min(bars.max_runs_to_show, bars.max_bars_to_show, view.settings.max_runs) >= 1300


def test_the_hint_to_browse_turns_telemetry_off(train):
    Path("study/wandb/offline-run-1").mkdir(parents=True)
    assert "Browse: WANDB_ERROR_REPORTING=false wandb leet study" in train("model=rbfnn").out
