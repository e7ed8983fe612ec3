"""What a model keeps in place of its training rows, so that it can go on learning without them."""

from dataclasses import dataclass, replace

import numpy as np

from maxent._util.types import Array
from maxent.linear.weights import Pairs


@dataclass(frozen=True, eq=False)
class Recollection:
    curvatures: Array
    """float32: how firmly the rows hold each predicate's weights."""
    label_sizes: Array
    """float32: the total weight of each label's rows."""
    unit: float
    """A typical value of a text feature."""
    pairs: Pairs
    sums: Array
    """float32: for a blended model, each of these pairs' total over the rows. Otherwise there are no pairs."""

    @staticmethod
    def of(curvatures: Array, label_sizes: Array, unit: float, table: Array | None) -> "Recollection":
        every = Pairs(len(curvatures), len(label_sizes))
        if table is None:
            nothing = np.zeros(every.n_predicates + 1, np.int64), np.empty(0, np.uint32)
            pairs, sums = Pairs(every.n_predicates, every.n_labels, 0, *nothing), np.empty(0, np.float32)
        else:
            present = table.ravel() != 0
            pairs, sums = every.only(present), table.ravel().compress(present)
        return Recollection(curvatures.astype(np.float32), label_sizes.astype(np.float32), unit, pairs, sums)

    def take(self, columns: Array) -> "Recollection":
        """With the named columns in this order, and then the bias if there is one."""
        predicates = np.append(columns, np.arange(len(columns), len(self.curvatures)))
        pairs, sums = self.pairs.take(predicates, self.sums)
        return replace(self, curvatures=self.curvatures[predicates], pairs=pairs, sums=sums)
