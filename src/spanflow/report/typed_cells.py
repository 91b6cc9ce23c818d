"""The table of phenotypes, read a core at a time."""

from collections.abc import Sequence

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from spanflow.formats.cell_store import CellStore
from spanflow.layout import Layout


class TypedCells:
    """The table has a row group for each of the store's cores that has a patient, with its cells in the same order."""

    def __init__(self, store: CellStore, layout: Layout) -> None:
        self._plain = pq.ParquetFile(layout.phenotypes, pre_buffer=False)
        self.schema = self._plain.schema_arrow
        text = [column.name for column in self.schema if column.type == pa.string()]
        self._coded = pq.ParquetFile(layout.phenotypes, metadata=self._plain.metadata, read_dictionary=text)
        self._groups = {core: group for group, core in enumerate(store.patients_cores)}

    def read(self, core: str, columns: Sequence[str] | None = None) -> pa.Table:
        """Text comes as categories, which for a slide's cells is much quicker."""
        return self._coded.read_row_group(self._groups[core], columns, use_threads=False)

    def counts(self) -> pd.DataFrame:
        """`count` by `core`, `cell_type` and `neighbourhood`. One combination may have several rows."""
        keys = ["core", "cell_type", "neighbourhood"]
        batches = (pa.table(batch) for batch in self._plain.iter_batches(columns=keys, use_threads=False))
        parts = [batch.group_by(keys, use_threads=False).aggregate([([], "count_all")]) for batch in batches]
        return pa.concat_tables(parts).to_pandas().rename(columns={"count_all": "count"})
