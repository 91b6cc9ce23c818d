"""Fetching the H&E encoder, fine-tuning it, and embedding the labelled tiles. These steps need PyTorch."""

import logging
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from spanflow.formats.output import read_json, whole, write_json
from spanflow.histology.encoder import Encoder, use_threads
from spanflow.histology.files import HistologyFiles, read_arrays, write_arrays
from spanflow.histology.frozen import TissueModel
from spanflow.histology.labelled import LabelledTiles
from spanflow.settings import Settings

log = logging.getLogger(__name__)


def _labelled(folder: Path, settings: Settings) -> LabelledTiles:
    assert settings.histology.labelled_tiles
    return LabelledTiles(folder / settings.histology.labelled_tiles, settings.histology, settings.seed)


def prepare_encoder(
    folder: Path, settings: Settings, files: HistologyFiles, frozen: dict[str, Any] | None, threads: int = 1
) -> None:
    """Download it once, before any slide, and record which weights it has. `folder` is the study's."""
    use_threads(threads)
    histology = settings.histology
    local = folder / Path(histology.encoder).expanduser()
    own_copy = str(local.resolve()) if local.is_dir() else None
    if frozen:
        model = TissueModel.restore(frozen)
        identity, tuned = model.encoder | ({"source": own_copy} if own_copy else {}), model.tuned
        Encoder.restore(identity, tuned)
    else:
        source, tuned = own_copy or histology.encoder, {}
        encoder = Encoder(source, histology.encoder_options)
        identity = {"source": source, "options": histology.encoder_options, "digest": encoder.digest}
        if histology.fine_tune_epochs:
            tiles = _labelled(folder, settings)
            log.info("Fine-tuning on %s", encoder.device)
            encoder.fine_tune(*tiles.lessons(threads), len(set(tiles.labels)), settings.seed)
            tuned = encoder.weights()
    write_arrays(tuned, files.tuned_weights)
    write_json(identity, files.encoder)


def embed_labelled_tiles(folder: Path, settings: Settings, files: HistologyFiles, threads: int = 1) -> None:
    """Writes tiles x views x numbers."""
    use_threads(threads)
    encoder = Encoder.restore(read_json(files.encoder), read_arrays(files.tuned_weights))
    tiles = _labelled(folder, settings)
    wanted = product(range(len(tiles.paths)), range(tiles.views))
    embeddings = np.concatenate([encoder.embed(batch) for batch in tiles.pictures(wanted, threads)])
    with whole(files.labelled_embeddings) as partial:
        np.save(partial, embeddings.reshape(len(tiles.paths), tiles.views, -1))
