from itertools import permutations

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import shapely
from numpy.testing import assert_allclose
from scipy import stats
from scipy.spatial.distance import cdist

from spanflow.errors import BadCore
from spanflow.papers.architecture.features.boundary import derive_boundary, drawn_boundary, profiles, zones_of
from spanflow.papers.architecture.features.classes import Contacts, classify
from spanflow.papers.architecture.features.communities import CommunityTypes, communication, find_communities
from spanflow.papers.architecture.features.entropy import distance_sums, spatial_entropy
from spanflow.papers.architecture.features.graph2vec import _descend, embed, subtree_words
from spanflow.papers.architecture.features.graphs import (
    components_of,
    contact_graph,
    short_edges,
    triangles_of,
)
from spanflow.papers.architecture.features.measures import moments
from spanflow.papers.architecture.features.populations import Population, nearest_distances, risk_scores
from spanflow.papers.architecture.features.proximity import TypedGraph
from spanflow.settings.architecture import CoreClasses


def line(*x):
    return np.c_[x, np.zeros(len(x))]


def flags(text):
    return np.array([letter == "1" for letter in text])


def lattice(width, height):
    """Cells 10 µm apart, from (5, 5)."""
    return np.stack(np.meshgrid(np.arange(5.0, width, 10), np.arange(5.0, height, 10)), -1).reshape(-1, 2)


def test_entropy_by_hand():
    kind, each = np.array([0, 0, 1, 1]), np.eye(3, dtype=bool)
    counts = np.bincount(kind, minlength=3)
    # Within each type 2, between them 10, and two classes of a half give one bit.
    assert spatial_entropy(distance_sums(line(0, 2, 10, 12), kind, 3), counts, each) == pytest.approx(0.2)
    sums = distance_sums(line(0, 2, 10, 12, 30), np.array([0, 0, 1, 1, 2]), 3)
    # The means to the other types, 10 with 29 and 10 with 19, are not weighted by the types' sizes.
    expected = -0.4 * np.log2(0.4) * (2 / 19.5 + 2 / 14.5)
    assert spatial_entropy(sums, np.array([2, 2, 1]), each) == pytest.approx(expected)
    assert spatial_entropy(sums, counts, each[:, :1]) == 0
    assert np.isnan(spatial_entropy(sums, counts, each[:, 2:]))


def test_pooled_distances_are_within_a_thousandth():
    rng = np.random.default_rng(0)
    xy, kind = (
        np.r_[rng.normal(0, 90, (3000, 2)), rng.uniform(0, 900, (2500, 2))],
        np.repeat([0, 1], [3000, 2500]),
    )
    exact = [[cdist(xy[kind == a], xy[kind == b]).sum() for b in (0, 1)] for a in (0, 1)]
    assert_allclose(distance_sums(xy, kind, 2), exact, rtol=1e-3)


def test_mixing_score_by_hand():
    graph = TypedGraph.of(contact_graph(line(0, 20, 40, 60, 81), 20), np.array([0, 0, 1, 2, 2]), 3)
    contacts = Contacts.of(graph.pairs, graph.counts, np.c_[flags("110"), flags("001")])
    assert contacts == (3, 2, 4, 1, 0)
    assert contacts.mixing_score() == 0.25


@pytest.mark.parametrize(
    ("contacts", "area", "expected"),
    [
        ((200, 500, 1000, 100, 3000), 0.3, "compartmentalized"),
        ((200, 500, 1000, 300, 3000), 0.3, "hot"),
        ((59, 500, 1000, 100, 3000), 0.3, "cold"),
        ((20, 40, 100, 10, 240), 0.03, "compartmentalized"),
        ((20, 40, 100, 30, 240), 0.01, "hot"),
        ((1, 40, 0, 6, 240), 0.01, None),
        ((900, 500, 5000, 100, 3000), 5.0, "cold"),
        ((900, 60, 5000, 300, 20), 0.3, "hot"),
    ],
)
def test_classes(contacts, area, expected):
    assert classify(Contacts(*contacts), area, False, CoreClasses()) == expected


def test_the_classes_of_format_1_count_the_cells_of_a_small_core():
    assert (
        classify(Contacts(199, 500, 1000, 100, 3000), 0.3, False, CoreClasses(), by_density=False) == "cold"
    )


def test_positions_that_are_not_micrometres_are_refused():
    with pytest.raises(BadCore, match="in µm"):
        contact_graph(np.random.default_rng(0).random((5000, 2)), 20)


def proximity(edges, positive, known=None, least=1):
    return TypedGraph.of(edges, np.zeros(len(positive), int), 1).proximity(positive, known, least)


def counted(graph, positive, orders):
    dense, positive = np.zeros((len(positive),) * 2, np.float32), positive.astype(np.float32)
    dense[*graph.T] = dense[*graph.T[::-1]] = 1
    return np.array([positive[order].T @ dense @ positive[order] for order in orders], float)


def test_z_scores_are_exact_over_all_permutations():
    graph = contact_graph(line(0, 10, 25, 40, 45, 60, 100), 20)
    positive = np.c_[flags("1110000"), flags("0111100"), flags("0000011")]
    counts = counted(graph, positive, map(list, permutations(range(7))))
    assert_allclose(proximity(graph, positive), (counts[0] - counts.mean(axis=0)) / counts.std(axis=0))


def test_z_scores_agree_with_20000_permutations():
    rng = np.random.default_rng(0)
    xy = np.r_[rng.uniform(0, 200, (200, 2)), rng.normal(50, 15, (60, 2))]
    graph, positive = contact_graph(xy, 20), np.c_[xy[:, 0] < 70, rng.random((260, 3)) < [0.05, 0.3, 0.6]]
    null = counted(graph, positive, (rng.permutation(260) for _ in range(20_000)))
    expected = (counted(graph, positive, [np.arange(260)])[0] - null.mean(axis=0)) / null.std(axis=0)
    assert_allclose(proximity(graph, positive), expected, rtol=0.02, atol=0.03)


def test_types_take_a_shorter_way_to_the_same_scores():
    rng = np.random.default_rng(0)
    graph, kind = contact_graph(rng.uniform(0, 200, (300, 2)), 20), rng.choice(4, 300, p=[0.7, 0.28, 0.02, 0])
    members = np.c_[np.eye(4, dtype=bool), flags("1010"), flags("0110")]
    found = TypedGraph.of(graph, kind, 4).group_proximity(members, 5)
    assert_allclose(found, proximity(graph, members[kind], least=5))


def test_a_pair_is_measured_where_both_markers_are():
    rng = np.random.default_rng(0)
    xy, known = rng.uniform(0, 200, (300, 2)), (rng.random((300, 4)) < [0.8, 1, 0.6, 0])[:, [0, 1, 0, 2, 3]]
    positive = known & (rng.random(known.shape) < 0.4)
    found = proximity(contact_graph(xy, 20), positive, known)
    for a, b in np.ndindex(4, 4):
        both = known[:, a] & known[:, b]
        assert found[a, b] == pytest.approx(proximity(contact_graph(xy[both], 20), positive[both])[a, b])
    assert np.isnan(found[4]).all()


def test_a_count_that_cannot_vary_has_no_z_score():
    graph = contact_graph(lattice(200, 200), 20)
    assert np.isnan(np.diag(proximity(graph, np.c_[np.ones(400, bool), np.zeros(400, bool)]))).all()


def test_a_straight_boundary_by_hand():
    xy = lattice(400, 210)
    tumour = xy[:, 0] < 200
    lone = (xy == [55, 105]).all(axis=1)  # an infiltrating cell is no compartment
    boundary = derive_boundary(xy, triangles_of(xy), tumour & ~lone, ~tumour | lone, 15)
    distance = boundary.distances(xy)
    assert boundary.length_um == pytest.approx(200, rel=0.01)
    assert_allclose(distance, xy[:, 0] - 200, atol=0.5)
    assert np.bincount(zones_of(distance, 40)).tolist() == [16 * 21, 4 * 21, 4 * 21, 16 * 21]
    bins, profile = profiles(distance, np.c_[tumour, lone], 200, 20)
    assert bins.tolist() == list(range(-190, 200, 20))
    assert profile[:, 0].tolist() == [42 / 0.2] * 10 + [0] * 10
    assert bins[profile[:, 1] > 0].tolist() == [-150]


def test_a_round_nest_has_its_circumference():
    xy = np.random.default_rng(0).normal(lattice(600, 600), 2)
    radius = np.hypot(*(xy - 300).T)
    boundary = derive_boundary(xy, triangles_of(xy), radius < 150, radius >= 150, 15)
    assert boundary.length_um == pytest.approx(2 * np.pi * 150, rel=0.03)
    assert np.abs(boundary.distances(xy) - (radius - 150)).mean() < 2


def test_an_empty_gap_is_no_boundary():
    xy = np.r_[lattice(200, 200), lattice(200, 200) + np.array([300, 0])]
    assert derive_boundary(xy, triangles_of(xy), xy[:, 0] < 250, xy[:, 0] > 250, 15) is None


def test_a_drawn_outline_counts_only_inside_the_tissue():
    xy = lattice(400, 1000)
    boundary = drawn_boundary(xy, shapely.box(0, 0, 200, 1000), False)
    assert boundary.length_um == pytest.approx(1000, rel=0.06)
    middle = np.abs(xy[:, 1] - 500) < 250
    assert_allclose(boundary.distances(xy)[middle], 200 - xy[middle, 0], atol=0.5)


def test_risk_score_by_hand():
    xy, target = line(0, 10, 30, 40), flags("0110")
    assert risk_scores(xy, target, flags("1000"), flags("0001")).tolist() == [0.25, 0.75]
    assert np.isnan(risk_scores(xy, target, flags("1000"), flags("0000"))).all()
    assert_allclose(nearest_distances(xy, target, flags("0100")), [np.nan, 20])


def test_a_population_is_high_in_any_of_its_markers():
    cells = pd.DataFrame({"A": [2, 0, 0, np.nan, 2], "B": [np.nan, 2, 1, 0, 2]})
    members, rest = Population(["M"], {"A": 1, "B": 1}).split(flags("11110"), cells[["A", "B"]].to_numpy())
    assert (members.tolist(), rest.tolist()) == (flags("11000").tolist(), flags("00100").tolist())


def test_moments_by_group_are_those_of_pandas():
    rng = np.random.default_rng(0)
    values = np.where(rng.random((200, 3)) < [0, 0.3, 1], np.nan, rng.normal(1e4, 1, (200, 3)))
    group = rng.choice([-1, 0, 2], 200)
    grouped = pd.DataFrame(values).groupby(pd.Categorical.from_codes(group, range(3)), observed=False)
    count, mean, squares = moments(values, group, 3)
    assert count.tolist() == grouped.count().to_numpy().tolist()
    assert_allclose(mean, grouped.mean())
    assert_allclose(squares, (grouped.var(ddof=0) * count).fillna(0))


def test_components_are_those_of_networkx():
    graph = nx.gnm_random_graph(400, 260, seed=0)
    edges = np.random.default_rng(0).permuted(np.array(graph.edges, np.int32), axis=1)
    first, size = components_of(edges, 400)
    for component in map(list, nx.connected_components(graph)):
        assert set(first[component]) == {min(component)}
        assert set(size[component]) == {len(component)}


def test_communities_by_hand():
    xy = line(*range(0, 200, 20), *range(201, 380, 20), *[600] * 12)  # chains of 10 and 9, and a heap
    kind = np.repeat([0, 1, 0, 1], [7, 3, 9, 12])
    edges = short_edges(xy, triangles_of(xy), 20)
    member, found = find_communities(edges, kind, 2, 10, np.random.default_rng(0))
    assert member.tolist() == [0] * 10 + [-1] * 9 + [1] * 12
    assert found.counts.tolist() == [[7, 3], [0, 12]]
    assert [len(words) for words in found.words] == [30, 36]


def test_a_type_of_one_patient_is_left_out():
    counts = np.array([[90, 10, 0], [90, 10, 0], [0, 20, 20], [0, 20, 20], [0, 0, 30], [0, 0, 30]])
    kinds = CommunityTypes.fit(counts, np.array(list("pqpqrr")), ["X", "Y", "Z"], 3)
    assert kinds.names == ["A: 90% X", "B: 50% Y, 50% Z", None]
    assert kinds.assign(np.array([[1, 5, 6], [9, 0, 0], [0, 1, 9]])).tolist() == [1, 0, -1]


def test_subtree_words_part_nodes_as_networkx_does():
    graph, kind = nx.gnm_random_graph(300, 330, seed=0), np.random.default_rng(0).integers(2, size=300)
    nx.set_node_attributes(graph, dict(enumerate(map(str, kind))), "kind")
    hashes = nx.weisfeiler_lehman_subgraph_hashes(graph, node_attr="kind", iterations=2)
    words = subtree_words(np.array(graph.edges, np.int32), kind)
    for step in (0, 1):
        theirs = pd.factorize(np.array([hashes[node][step] for node in range(300)]))[0]
        assert pd.factorize(words[:, step + 1])[0].tolist() == theirs.tolist()


def test_a_skip_gram_step_follows_the_gradient():
    rng = np.random.default_rng(0)
    graphs, vocabulary = (rng.normal(0, 0.3, (rows, 16)).astype(np.float32) for rows in (1, 6))
    error = 0.1 * (np.eye(6)[0] - stats.logistic.cdf(vocabulary @ graphs[0]))
    expected = graphs + error @ vocabulary, vocabulary + np.outer(error, graphs[0])
    _descend(graphs, vocabulary, np.array([0]), np.arange(6)[None], np.array([0.1]))
    assert_allclose(np.r_[graphs, vocabulary], np.concatenate(expected), atol=1e-6)


def test_embeddings_tell_mixed_graphs_from_divided_ones_of_the_same_cells():
    rng, documents = np.random.default_rng(0), []
    for divided in np.arange(40) % 2:
        xy = rng.normal(lattice(100, 100), 2)
        kind = (xy[:, 0] > 50) if divided else rng.permutation(xy[:, 0] > 50)
        documents.append(subtree_words(short_edges(xy, triangles_of(xy), 20), kind).ravel())
    vectors = embed(documents, rng)
    nearest = cdist(vectors, vectors, "correlation").argsort(axis=1)[:, 1]
    assert (nearest % 2 == np.arange(40) % 2).all()


def test_communication_counts_spearman_tests():
    rng = np.random.default_rng(0)
    vectors, kind = rng.normal(size=(30, 16)) + rng.normal(size=16), np.arange(30) % 2
    passes = stats.spearmanr(vectors.T).pvalue < 0.05
    alike, pairs = communication(vectors, kind, 2)
    assert pairs.tolist() == [[105, 225], [225, 105]]
    assert alike[0].tolist() == [np.triu(passes[::2, ::2], 1).sum(), passes[::2, 1::2].sum()]
