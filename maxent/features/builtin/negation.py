"""Words in the scope of a negation (Das and Chen 2001)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from maxent._util.types import Array
from maxent.errors import MaxentError
from maxent.features.builtin.ngrams import word_ngrams
from maxent.features.function import FUNCTIONS, Batch, TokenFunction, check_whole_number
from maxent.features.key_tables import KeyTable
from maxent.features.terms import Terms
from maxent.kernels.jit import kernel

_ENDINGS = (*".,;:!?。、", "but")
_AUXILIARIES = "ai are ca could did do does had has have is might must need sha should was were wo would"
_NEGATOR, _ENDING, _APOSTROPHE, _T, _OTHER = range(5)


@kernel
def find_scope(found: Array, roles: Array, indptr: Array, reach: int, negated: Array) -> None:
    """Mark the negated words, given each word's number among those that have one of `roles`."""
    for i in range(len(indptr) - 1):
        left, previous = 0, _OTHER
        for t in range(indptr[i], indptr[i + 1]):
            role: Any = np.int64(roles[min(found[t], len(roles) - 1)])
            negates = (role == _NEGATOR) | ((role == _T) & (previous == _APOSTROPHE))
            negated[t] = (left > 0) & (role == _OTHER)
            left, previous = (reach if negates else 0 if role == _ENDING else left - 1), role


@FUNCTIONS.register
@dataclass(frozen=True, kw_only=True)
class Negation(TokenFunction):
    """The words after a negator or n't, up to punctuation or "but", and at most `reach` of them."""

    name = "negation"

    negators: tuple[str, ...] = ("not", "no", "never", "cannot", "without", "nor", "neither", "n't", "不", "没", "沒")
    reach: int = 5

    def __post_init__(self) -> None:
        super().__post_init__()
        check_whole_number(self.reach, "reach", 1, 1000)

    @cached_property
    def roles(self) -> tuple[KeyTable, Array]:
        """The words that begin or end a scope, and what each does, followed by what any other word does."""
        roles = dict.fromkeys(_ENDINGS, _ENDING) | {"'": _APOSTROPHE}
        tokens = self.tokens_of(list(self.negators))
        single = {
            word for position in range(len(tokens)) for word in tokens.of(position) if tokens.sizes[position] == 1
        }
        for position, negator in enumerate(self.negators):
            words = tokens.of(position)
            if words[-2:] == ["'", "t"]:
                roles["t"] = _T
            elif words and words[-1] in single:  # Treebank rules make "can" and "not" of "cannot".
                roles[words[-1]] = _NEGATOR
            else:
                raise MaxentError(
                    f"The negator '{negator}' makes {len(words)} tokens, and must make one. Is it a stop word?"
                )
        if "n't" in single:  # This tokeniser may leave contractions whole.
            whole = self.tokens_of([f"{verb}n't" for verb in _AUXILIARIES.split()])
            roles |= {whole.of(position)[0]: _NEGATOR for position in np.flatnonzero(whole.sizes == 1).tolist()}
        return KeyTable.of_phrases(list(roles)), np.array([*roles.values(), _OTHER], np.int64)

    def terms(self, batch: Batch) -> Sequence[Terms]:
        words, (phrases, roles) = word_ngrams(self.tokens(batch)), self.roles
        negated = np.empty(len(words), bool)
        find_scope(phrases.find(words), roles, words.indptr, self.reach, negated)
        return [words.where(negated)]
