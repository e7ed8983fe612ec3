"""Where a dataset's features are kept: in memory, on disk, or on a cluster."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from maxent._util.memory import installed_memory
from maxent.config.settings import Settings
from maxent.errors import SettingError
from maxent.features.extraction import term_counts
from maxent.features.function import Batch, Function
from maxent.features.plugins.functions import JointFeature
from maxent.training.dataset import Dataset

if TYPE_CHECKING:
    from maxent.training.large.store import Store

# Past this many feature values, a corpus goes to disk on any machine. Each takes up to about 32 bytes in memory.
MOST_ENTRIES_IN_MEMORY = 250_000_000
_BYTES_PER_ENTRY = 32
_SURELY_SMALL, _SAMPLE = 2**24, 500


def store_for(dataset: Dataset, settings: Settings, functions: Sequence[Function]) -> "Store | None":
    """None for memory."""
    remote = not isinstance(dataset.documents.items, list) and hasattr(dataset.documents.items, "shards")
    if settings.scheduler is None and not remote and not _needs_disk(dataset, settings, functions):
        return None
    if settings.storage == "memory":
        raise SettingError("a cluster's workers keep their shards on disk. Remove storage.", ("storage",))
    from maxent.training.large import cluster, connection
    from maxent.training.large.store import Store

    if settings.scheduler is None and not remote:
        return dataset.kept("disk", lambda: Store.on_disk(dataset.documents, dataset.threads))
    client = None if remote else connection.client_for(settings.scheduler)
    plugins = [plugin for function in functions for plugin in function.plugins()]
    cluster.send_by_value([*plugins, *filter(None, [settings.candidates])])
    return dataset.kept(
        client, lambda: dataset.documents.items if remote else Store.on_cluster(dataset.documents, client)
    )


def _needs_disk(dataset: Dataset, settings: Settings, functions: Sequence[Function]) -> bool:
    if settings.storage != "auto":
        return settings.storage == "disk"
    documents = dataset.documents
    if dataset.kept("size", lambda: int(documents.sizes.sum()) + 24 * len(documents)) < _SURELY_SMALL:
        return False
    sample = documents[np.arange(0, len(documents), max(len(documents) // _SAMPLE, 1))]
    crossed = [each.fitted(sample, np.arange(len(sample))) for each in functions if not isinstance(each, JointFeature)]

    def entries() -> float:
        found = sum(len(term_counts(crossed, Batch(sample[rows])).keys) for rows in sample.batches())
        return found * len(documents) / len(sample)

    return dataset.kept(crossed, entries) > min(MOST_ENTRIES_IN_MEMORY, installed_memory() // 2 // _BYTES_PER_ENTRY)
