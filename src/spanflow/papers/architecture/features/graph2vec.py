"""graph2vec (Narayanan 2017): a graph is a document whose words are the neighbourhoods of its nodes."""

import numpy as np

from spanflow.arrays import Array
from spanflow.jit import kernel
from spanflow.papers.architecture.features.graphs import add_neighbours

DIMENSIONS = 16
_ROUNDS = 2
_EPOCHS = 10
_NOISE_WORDS = 5
_LEAST_USES = 5
_FIRST_RATE, _LAST_RATE = 0.025, 0.0001
_BLOCK = 200_000


def _scrambled(labels: Array) -> Array:
    """SplitMix64's mixing, after which sums of different labels all but never agree."""
    labels = labels + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        labels ^= labels >> np.uint64(shift)
        labels *= np.uint64(factor)
    labels ^= labels >> np.uint64(31)
    return labels


def subtree_words(edges: Array, kind: Array) -> Array:
    """Nodes x 3: each node's kind, and its label after each Weisfeiler-Lehman round."""
    words = [_scrambled(kind.astype(np.uint64)[:, None])]
    for _ in range(_ROUNDS):
        sums = words[-1].copy()
        add_neighbours(edges, _scrambled(sums), sums)
        words.append(_scrambled(sums))
    return np.hstack(words)


@kernel
def _descend(graphs: Array, vocabulary: Array, owners: Array, words: Array, rates: Array) -> None:
    """Skip-gram steps. A row of `words` has a word of the graph in `owners`, and then noise words."""
    # A loop of known length would be unrolled, and then be done one number at a time.
    dimensions = graphs.shape[1]
    change = np.zeros(dimensions, np.float32)
    for step in range(len(owners)):
        graph = np.uint64(owners[step])
        for place in range(words.shape[1]):
            word = np.uint64(words[step, place])
            if place and words[step, place] == words[step, 0]:
                continue
            product = np.float32(0)
            for d in range(dimensions):
                product += graphs[graph, d] * vocabulary[word, d]
            error = np.float32(rates[step] * ((place == 0) - 1 / (1 + np.exp(-product))))
            for d in range(dimensions):
                change[d] += error * vocabulary[word, d]
                vocabulary[word, d] += error * graphs[graph, d]
        for d in range(dimensions):
            graphs[graph, d] += change[d]
            change[d] = 0


def embed(documents: list[Array], rng: np.random.Generator) -> Array:
    """Graphs x DIMENSIONS, from each graph's words. A graph with only rare words gets NaN."""
    vectors = rng.uniform(-1, 1, (len(documents), DIMENSIONS)).astype(np.float32) / DIMENSIONS
    if not documents:
        return vectors
    owners = np.repeat(np.arange(len(documents)), [len(document) for document in documents])
    _, words, uses = np.unique(np.concatenate(documents), return_inverse=True, return_counts=True)
    common = uses >= _LEAST_USES
    owners = owners[common[words]]
    words = (np.cumsum(common) - 1)[words[common[words]]]
    noise = np.repeat(np.arange(common.sum()), np.round(uses[common] ** 0.75).astype(int))
    vocabulary = np.zeros((common.sum(), DIMENSIONS), np.float32)
    for epoch in range(_EPOCHS):
        order = rng.permutation(len(words))
        for start in range(0, len(order), _BLOCK):
            steps = order[start : start + _BLOCK]
            progress = (epoch + (start + np.arange(len(steps))) / len(order)) / _EPOCHS
            drawn = np.c_[words[steps], rng.choice(noise, (len(steps), _NOISE_WORDS))]
            rates = np.interp(progress, [0, 1], [_FIRST_RATE, _LAST_RATE])
            _descend(vectors, vocabulary, owners[steps], drawn, rates)
    vectors[np.bincount(owners, minlength=len(documents)) == 0] = np.nan
    return vectors
