"""Small simulated studies, written as users' files."""

import numpy as np
import pandas as pd
import yaml

MARKERS = ["DNA_1", "PanCK", "CD3", "CD8", "Ki67"]


def tissue(seed=0, cells=120, markers=MARKERS):
    """A core of 160 by 100 µm, whose left part is bright in the second marker."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"x": rng.uniform(0, 160, cells), "y": rng.uniform(0, 100, cells)})
    for at, marker in enumerate(markers):
        table[marker] = rng.lognormal(5, 0.6, cells) * (np.where(table["x"] < 80, 20, 1) if at == 1 else 1)
    return table.round(4)


def patients(count=30, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "patient": [f"P{n:02}" for n in range(1, count + 1)],
            "time": np.linspace(3.5, 96, count).round(1)[rng.permutation(count)],
            "event": np.arange(count) % 2,
            "age": rng.integers(40, 85, count),
            "sex": rng.choice(["female", "male"], count),
        }
    )


def as_mcmicro(cells, pixel_size_um=0.5):
    table = cells.drop(columns=["x", "y"])
    table.insert(0, "CellID", np.arange(1, len(cells) + 1))
    return table.assign(
        X_centroid=cells["x"] / pixel_size_um,
        Y_centroid=cells["y"] / pixel_size_um,
        Area=np.arange(len(cells)) % 50 + 150,
        MajorAxisLength=14.2,
        Eccentricity=0.4,
        Solidity=0.95,
    )


def write_study(folder, count=30, cells=120, **config):
    """cells.csv, cores.csv and clinical.csv, with a core for each patient."""
    folder.mkdir(parents=True, exist_ok=True)
    clinical = patients(count)
    cores = pd.DataFrame({"core": "c" + clinical["patient"].str[1:], "patient": clinical["patient"]})
    table = pd.concat(tissue(seed, cells).assign(core=core) for seed, core in enumerate(cores["core"]))
    for name, sheet in (("cells", table), ("cores", cores), ("clinical", clinical)):
        sheet.to_csv(folder / f"{name}.csv", index=False)
    (folder / "config.yaml").write_text(yaml.safe_dump({"outcome": {"unit": "months"}} | config))
    return folder


def change(path, edit):
    """Rewrite a CSV file as `edit` returns it."""
    edit(pd.read_csv(path, dtype=str, keep_default_na=False)).to_csv(path, index=False)
