"""When and how a table's vector index is built."""

import math
from typing import Any

NUM_PROBES = 24


def update_vector_index(table: Any, vector_column: str, filter_column: str, min_row_count: int) -> None:
    """Index both columns at `min_row_count` rows and after each fourfold growth. Compaction adds rows in between."""
    from lancedb.index import BTree, IvfSq

    row_count = table.count_rows()
    if row_count < min_row_count:
        return
    index_name = f"{vector_column}_{int(math.log(row_count / min_row_count, 4))}"
    existing_names = [index.name for index in table.list_indices() if index.columns == [vector_column]]
    if all(name < index_name for name in existing_names):
        for name in existing_names:
            table.drop_index(name)
        table.create_index(filter_column, config=BTree())
        config = IvfSq("dot", math.isqrt(row_count), max_iterations=10, sample_rate=32)
        table.create_index(vector_column, config=config, name=index_name)
