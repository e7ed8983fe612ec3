"""An unpacked Dialogflow agent, ES or CX: the training phrases of each intent, in every language."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from maxent.corpus.files import DataFile
from maxent.corpus.options import Reading
from maxent.corpus.tables.json_cells import as_typed
from maxent.corpus.tables.nested import follow
from maxent.corpus.tables.records import parse_json, table_of_records


def phrase_files(folder: Path) -> dict[Path, Path]:
    """Return each file of phrases in an agent's folder or its intents folder, with the file of their intent."""
    intents = folder / "intents" if (folder / "intents").is_dir() else folder
    files = {
        path: intents / f"{path.name.rpartition('_usersays_')[0]}.json" for path in intents.glob("*_usersays_*.json")
    }
    for path in intents.glob("*/trainingPhrases/*.json") if intents.resolve().name == "intents" else ():
        files[path] = path.parents[1] / f"{path.parents[1].name}.json"
    return {path: files[path] for path in sorted(files) if not path.name.startswith(".")}


def _json_in(path: Path, reading: Reading) -> Any:
    return parse_json(DataFile(path, reading.encoding).text(), str(path))


def read_agent(files: dict[Path, Path], reading: Reading, source: str) -> Iterator[pa.Table]:
    """Read the training phrases in an agent's files, each labelled with its intent."""
    rows = []
    for path, about in files.items():
        # A file's name lacks the characters that a file system forbids.
        intent = _json_in(about, reading) if about.is_file() else None
        name = follow(intent, ["displayName"]) or follow(intent, ["name"]) or about.stem
        phrases = _json_in(path, reading)
        phrases = phrases.get("trainingPhrases") if isinstance(phrases, dict) else phrases
        for phrase in phrases if isinstance(phrases, list) else ():
            parts = follow(phrase, ["data", "text"]) or follow(phrase, ["parts", "text"])
            rows.append({"text": "".join(map(as_typed, parts if isinstance(parts, list) else [parts])), "label": name})
    yield table_of_records(rows, source)
