from unittest.mock import Mock

import numpy as np
import pandas as pd
from running import configure

from spanflow.cells.neighbourhoods import Neighbourhoods, surroundings
from spanflow.features.stored import load_record, load_table
from spanflow.layout import Layout
from spanflow.stats.nearest import Nearest
from spanflow.steps.collect import collect_cells
from spanflow.steps.features import extract_family
from spanflow.steps.phenotypes import write_phenotypes
from spanflow.steps.prepare import prepare_cells
from spanflow.study.folder import Study


def tissue(core, seed, follicle_um):
    """Tumour on the left and stroma on the right, with a round follicle in the stroma and a little dirt."""
    rng = np.random.default_rng(seed)
    x, y = rng.uniform(0, 300, (2, 800))
    types = np.select([np.hypot(x - 225, y - 150) < follicle_um, x < 150], ["B cell", "Tumor"], "Stroma")
    types[::40] = "dirt"
    return pd.DataFrame({"core": core, "x": x, "y": y, "cell_type": types})


def phenotypes(folder, cells, frozen=None, **wanted):
    folder.mkdir()
    cells.to_parquet(folder / "cells.parquet")
    configure(folder, architecture={"neighbourhoods": wanted})
    study = Study.open(folder)
    layout = Layout(folder / "results")
    collect_cells(study, layout)
    prepare_cells(study.settings, layout, None)
    write_phenotypes(study.settings, layout, frozen)
    return pd.read_parquet(layout.phenotypes), study, layout


def test_surroundings_by_hand():
    xy = np.c_[[0.0, 1, 2.5, 3, 9], np.zeros(5)]
    shares = surroundings(xy, xy, np.array([0, 1, -1, 1, 0]), 2, nearest=2)
    assert shares[:, 0].tolist() == [0.5, 0.5, 0, 0, 0.5]
    assert surroundings(xy, xy, np.array([0, -1, -1, -1, -1]), 2, nearest=10)[:, 0].tolist() == [1] * 5
    assert Neighbourhoods(3, [[1, 0]], ["a"]).assign(xy, np.full(5, -1)).tolist() == [-1] * 5


def test_a_follicle_is_found_named_and_frozen(tmp_path):
    cells = pd.concat([tissue("a", 0, 70), tissue("b", 1, 0)])
    table, study, layout = phenotypes(tmp_path / "trained", cells, count=3, nearest=8)
    assert list(table)[:7] == ["core", "patient", "cell_id", "x", "y", "cell_type", "lineage"]
    assert not table.duplicated(["core", "cell_id"]).any()
    assert (len(table), table["cell_type"].isna().sum(), table["neighbourhood"].isna().sum()) == (1600, 40, 0)
    typed = table.dropna(subset="cell_type")
    assert (typed["neighbourhood"].str.partition("% ")[2] == typed["cell_type"]).mean() > 0.93

    extract_family("architecture", study.settings, layout, None)
    shares = load_table("architecture", layout).filter(like="neighbourhood:")
    expected = pd.crosstab(typed["core"], "neighbourhood:" + typed["neighbourhood"], normalize="index")
    np.testing.assert_allclose(shares, expected[shares.columns])
    assert shares.filter(like="B cell").squeeze().round(1).tolist() == [0.2, 0]

    frozen = {"architecture": load_record("architecture", layout).state}
    alone = phenotypes(tmp_path / "new", cells[cells["core"] == "a"].sample(frac=1, random_state=0), frozen)[
        0
    ]
    pd.testing.assert_frame_equal(alone, table[table["core"] == "a"])


def test_one_type_makes_one_neighbourhood_and_no_types_make_none(tmp_path):
    cells = tissue("a", 0, 0)
    assert set(phenotypes(tmp_path / "one", cells.assign(cell_type="Tumor"))[0]["neighbourhood"]) == {
        "100% Tumor"
    }
    untyped = phenotypes(tmp_path / "none", cells.drop(columns="cell_type").assign(Ki67=cells["x"]))[0]
    assert untyped[["cell_type", "lineage", "neighbourhood"]].isna().all(axis=None)


def test_a_slides_cells_go_into_one_tree_however_many_blocks_they_make(monkeypatch):
    rng = np.random.default_rng(0)
    xy = rng.uniform(0, 100, (200, 2))
    kind = rng.integers(-1, 2, 200)
    found = Neighbourhoods(5, [[1, 0], [0.4, 0.6]], ["a", "b"])
    at_once = found.assign(xy, kind)
    tree = Mock(wraps=Nearest)
    monkeypatch.setattr("spanflow.stats.nearest.Nearest", tree)
    monkeypatch.setattr("spanflow.cells.neighbourhoods._BLOCK", 30)
    assert found.assign(xy, kind).tolist() == at_once.tolist()
    assert tree.call_count == 1
