import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import jensenshannon
from scipy.stats import fisher_exact, norm

from spanflow.cells.domains import DOMAINS
from spanflow.features.base import Features
from spanflow.features.stored import save_family
from spanflow.formats.gene_sets import read_gmt
from spanflow.formats.output import read_csv, write_csv
from spanflow.layout import Layout
from spanflow.locations import RESOURCES
from spanflow.papers.span.networks.distance import js_distances, pooled_p_values
from spanflow.papers.span.networks.domain import domain_network
from spanflow.papers.span.networks.genes import genes_of
from spanflow.papers.span.networks.pathways import enrichment, shared_pathways
from spanflow.papers.span.paths import network_file, pathways_file
from spanflow.papers.span.steps.pathways import write_pathways
from spanflow.settings.modelling import Networks
from spanflow.stats.outcome import Outcome


def test_the_distance_between_two_normal_groups_is_near_its_true_value():
    rng, labels = np.random.default_rng(0), np.arange(8000) % 2
    values = rng.normal(size=(8000, 3)) + np.outer(labels, [0, 1, 30])
    grid = np.linspace(-8, 9, 2000)
    expected = [0, jensenshannon(norm.pdf(grid), norm.pdf(grid, 1), base=2), 1]
    assert js_distances(values, labels[None])[0] == pytest.approx(expected, abs=0.05)


def test_distances_are_those_of_each_pair_among_its_own_patients():
    rng = np.random.default_rng(1)
    values = np.where(rng.random((60, 400)) < np.linspace(0, 1, 400), np.nan, rng.normal(size=(60, 400)))
    labels = rng.permuted(np.tile(np.arange(60) < 25, (3, 1)), axis=1)
    found = js_distances(values, labels)
    for pair in range(0, 400, 19):
        known = ~np.isnan(values[:, pair])
        smaller = np.bincount(labels[0, known], minlength=2).min()
        if smaller < 5:
            assert np.isnan(found[:, pair]).all()
            continue
        x = np.clip(values[known, pair], *np.quantile(values[known, pair], [0.01, 0.99]))
        width = max(1.06 * x.std() * smaller**-0.2, np.ptp(x) / 24)
        kernels = norm.pdf(np.linspace(x.min() - 2 * width, x.max() + 2 * width, 24), x[:, None], width)
        kernels /= kernels.sum(axis=1, keepdims=True)
        expected = [jensenshannon(own @ kernels, ~own @ kernels, base=2) for own in labels[:, known]]
        assert found[:, pair] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("seed", range(10))
def test_a_permutation_that_repeats_or_swaps_the_groups_counts_against_them(seed):
    rng = np.random.default_rng(seed)
    cases = np.arange(10) < 5
    values = rng.normal(size=(10, 1)) + 8 * cases[:, None]
    labels = np.vstack([cases, rng.permuted(np.tile(cases, (999, 1)), axis=1)])
    as_extreme = (labels == cases).all(axis=1) | (labels != cases).all(axis=1)
    assert pooled_p_values(js_distances(values, labels))[0] == pytest.approx(as_extreme.mean())


def network(seed, shift=0.0, slide_effect=0.0):
    rng, slides = np.random.default_rng(seed), np.arange(150) % 2
    event = rng.random(150) < (0.3 if not slide_effect else 0.1 + 0.5 * slides)
    taus = rng.normal(0.1 + slide_effect * slides[:, None], 0.06, (150, 15))
    taus[:, 0] += shift * event
    taus[rng.random(taus.shape) < 0.1] = np.nan
    outcome = Outcome(np.where(event, 1, 9), event, horizon=5)
    return domain_network(
        taus, list("ABCDEF"), "ABC", outcome, slides, np.full(150, 500), Networks(permutations=200), rng
    )


@pytest.mark.parametrize("slide_effect", [0, 0.15])
def test_noise_seldom_gives_an_edge_even_where_slides_differ(slide_effect):
    assert sum(network(seed, slide_effect=slide_effect)["significant"].any() for seed in range(40)) <= 5


def test_half_the_cells_in_cases_give_no_edge_and_hide_none():
    def edges(seed, shift):
        rng = np.random.default_rng(seed)
        event = rng.random(150) < 0.4
        cells = rng.lognormal(6, 0.4, 150) / (1 + event)
        taus = (0.1 - 8 / cells + rng.normal(size=(15, 150)) / np.sqrt(cells)).T
        taus[:, 0] += shift * event
        outcome = Outcome(np.where(event, 1, 9), event, horizon=5)
        found = domain_network(
            taus, list("ABCDEF"), "", outcome, np.zeros(150), cells, Networks(permutations=200), rng
        )
        return found.index[found["significant"]]

    assert sum(len(edges(seed, 0)) > 0 for seed in range(40)) <= 4
    assert 0 in edges(0, 0.15)


def test_pathways_rest_on_significant_edges_alone(tmp_path):
    layout = Layout(tmp_path)
    save_family(
        "span", Features(pd.DataFrame(index=["P1"]), {"markers": ["CD3", "CD8", "CD20", "CD68"]}), layout
    )
    pairs = pd.DataFrame({"marker_a": ["CD3", "CD20"], "marker_b": ["CD8", "CD68"], "edge": [False, True]})
    for domain in DOMAINS:
        write_csv(pairs.assign(significant=[domain == DOMAINS[0], False]), network_file(domain, layout))
    (tmp_path / "sets.gmt").write_text("immune\t\tCD3E\tCD8A\tMS4A1\tCD68\n")
    write_pathways([tmp_path / "sets.gmt"], {}, 0.05, layout)
    assert [read_csv(pathways_file(domain, layout))["in_network"][0] for domain in DOMAINS] == [2, 0, 0]


def test_a_planted_edge_comes_first_in_both_networks():
    found = network(0, shift=0.1)
    assert list(found.iloc[0][["marker_a", "marker_b", "significant", "edge"]]) == ["A", "B", True, True]
    assert found["selected"].sum() == found["selected_distance"].count() == 3


def test_antibody_names_find_their_genes_and_not_their_aliases():
    expected = {
        "SMA": "ACTA2",
        "αSMA": "ACTA2",
        "ER": "ESR1",
        "Ki-67": "MKI67",
        "phospho-S6": "RPS6",
        "pS6": "RPS6",
    }
    expected |= {
        "p53": "TP53",
        "PD1": "PDCD1",
        "β-catenin": "CTNNB1",
        "Na/K ATPase": "ATP1A1",
        "PTPRC": "PTPRC",
    }
    found = genes_of([*expected, "PAR", "CD3"], {"CD3": "cd3e; CD247"})
    assert found == {name: {gene} for name, gene in expected.items()} | {
        "PAR": set(),
        "CD3": {"CD3E", "CD247"},
    }


def test_the_table_knows_200_antibodies_and_no_name_means_two_things():
    table = pd.read_csv(RESOURCES / "marker_genes.csv")
    assert len(table) >= 200
    for row in table.itertuples():
        assert set(genes_of(row.names.split(";"), {}).values()) == {frozenset(row.genes.split())}, row.names


def test_enrichment_is_fishers_test_on_the_panels_targets():
    panel = {f"M{m}": frozenset([f"G{m}"]) for m in range(20)} | {
        "pM0": frozenset(["G0"]),
        "unknown": frozenset(),
    }
    sets = {
        "hit": {"G0", "G1", "G2", "G3", "X"},
        "all": {f"G{m}" for m in range(20)},
        "far": {f"X{m}" for m in range(999)},
    }
    table = enrichment(["M0", "pM0", "M1", "M2", "unknown"], panel, sets)
    assert list(table["pathway"]) == ["hit", "all"]
    assert list(table["p"]) == pytest.approx([fisher_exact([[3, 0], [1, 16]], "greater").pvalue, 1])
    shared = shared_pathways({"a": table, "b": table[1:]}, 0.05)
    assert shared.values.tolist() == [
        ["panel", "hit", True, False, 1],
        ["genome", "all", True, True, 2],
        ["genome", "hit", True, False, 1],
    ]


def test_the_real_gene_sets_are_read(shared):
    sets = read_gmt(shared / "data" / "genesets" / "wikipathways.gmt")
    assert len(sets) == 992
    assert "G6PD" in sets["Glutathione metabolism"]
