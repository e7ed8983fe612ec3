"""From texts to vectors, with a tokeniser and an ONNX graph."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from maxent._util.extras import require
from maxent._util.types import Array
from maxent.errors import MaxentError
from maxent.features.builtin.embedding.files import first_line

# Each takes texts × tokens × dimensions, with no padding.
POOLINGS: dict[str, Callable[[Array], Array]] = {
    "mean": lambda states: states.mean(axis=1, dtype=np.float32),
    "max": lambda states: states.max(axis=1),
    "cls": lambda states: states[:, 0],
    "last": lambda states: states[:, -1],
}
_TOKENS_PER_RUN = 1024
_INTEGERS = {"tensor(int64)": np.int64, "tensor(int32)": np.int32}


class Encoder:
    """A sentence model that starts no threads of its own, and can be shared between threads and across a fork."""

    def __init__(self, graph: bytes, tokeniser: bytes, source: str) -> None:
        onnxruntime, tokenizers = require("onnxruntime", "embed"), require("tokenizers", "embed")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        try:
            self._tokeniser = tokenizers.Tokenizer.from_str(tokeniser.decode()).compile()
            self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            raise MaxentError(
                f"{source}: cannot load the sentence model: {first_line(error)} It must be complete, with its weights "
                "inside the one ONNX file."
            ) from None
        self._source = source
        self._special = {number for number, token in self._tokeniser.added_tokens.items() if token.special}
        self._inputs = {each.name: _INTEGERS.get(each.type) for each in self._session.get_inputs()}
        self.takes_positions = "position_ids" in self._inputs
        self._outputs = [each.name for each in self._session.get_outputs() if len(each.shape) == 3][:1]
        if not self._outputs or self._outputs == ["logits"]:
            raise MaxentError(f"{source} gives no vector for each token. Export it for feature extraction.")
        # Dynamic quantisation takes its scale from the whole batch, which would make a text depend on its neighbours.
        self._tokens_per_run = 1 if b"DynamicQuantize" in graph else _TOKENS_PER_RUN

    def vectors(self, texts: Sequence[str], prefix: str, max_tokens: int, pooling: str) -> tuple[Array, Array]:
        """Return whether each text has a token that the model knows, and a vector for each that has."""
        from tokenizers import Truncation

        truncation = Truncation(max_tokens)

        def tokens(text: str) -> tuple[int, ...]:
            valid = text.encode(errors="replace").decode()
            return tuple(self._tokeniser.encode(valid, padding=None, truncation=truncation).ids)

        stripped = [text.strip() for text in texts]
        bare = {text: tokens(text) for text in stripped if text}
        ids = {
            text: tokens(prefix + text) if prefix else own
            for text, own in bare.items()
            if not self._special.issuperset(own)
        }
        # Texts run with others of exactly their length, so that no work goes on padding.
        lengths, found = defaultdict[int, list[str]](list), dict[str, Array]()
        for text, own in ids.items():
            lengths[len(own)].append(text)
        for length, alike in lengths.items():
            step = max(self._tokens_per_run // length, 1)
            for run in (alike[start : start + step] for start in range(0, len(alike), step)):
                states = self._states(np.array([ids[text] for text in run]))
                found.update(zip(run, np.array(POOLINGS[pooling](states), np.float32), strict=True))
        rows = [found[text] for text in stripped if text in found]
        known = np.array([text in found for text in stripped], bool)
        return known, np.stack(rows) if rows else np.empty((0, 0), np.float32)

    def _states(self, ids: Array) -> Array:
        offered = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        offered["position_ids"] = np.indices(ids.shape)[1]
        feed = {name: offered[name].astype(kind) for name, kind in self._inputs.items() if name in offered}
        try:
            states: Array = self._session.run(self._outputs, feed)[0]
        except Exception as error:
            raise MaxentError(
                f"{self._source} failed on a text of {ids.shape[1]} tokens: {first_line(error)} Check that it is a "
                "sentence encoder, and that max_tokens is within its limit."
            ) from None
        if not np.isfinite(states).all():
            raise MaxentError(f"{self._source} gave numbers that are not finite. Use its full-precision ONNX file.")
        return states
