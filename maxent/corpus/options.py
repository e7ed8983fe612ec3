"""How to read a corpus: one declaration for Python keywords, YAML keys and command-line flags."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields

from maxent.errors import MaxentError

# The column into which labels are gathered when each has a column of its own.
JOINED_LABELS = "labels"


@dataclass(frozen=True)
class Reading:
    """The options for reading data. Whatever is left unset is worked out from the data."""

    text: str | list[str] | None = None
    """The column or dotted path that holds the text, or several to join. An empty list means that no text is wanted."""

    label: str | list[str] | None = None
    """The column or dotted path that holds the label, or a column for each label, of 0 and 1 or of shares."""

    format: str | None = None
    """A format's name, such as csv, jsonl, json, parquet, excel, arff, mail, lines, label-first or events."""

    encoding: str | None = None
    """The encoding of a text file, such as utf-8, cp1252 or gb18030."""

    separator: str | None = None
    """The character between cells, or the word tab or space."""

    header: bool | None = None
    """Whether the table starts with a row of column names."""

    columns: list[str] | None = None
    """Names for the columns of a table that has no header."""

    quotes: bool | None = None
    """Whether quotes enclose the cells of a CSV or TSV file. If not, they are text like any other."""

    sheet: str | None = None
    """The sheet to read from a workbook."""

    split: str | None = None
    """The split to read, such as train or test, from a folder or JSON file that has several."""

    label_separator: str | None = None
    """What stands between the labels in a cell, when a row can have several; or the word space, or none."""

    def __post_init__(self) -> None:
        """Check the options' types. Pandas's header=0, for one, would mean the opposite here."""
        for option in (field.name for field in fields(Reading)):
            if (value := getattr(self, option)) is not None and (wanted := _wanted_instead(option, value)):
                raise MaxentError(f"The reading option {option} is {value!r:.80}, but should be {wanted}.")


@dataclass(frozen=True)
class ReadingFor(Reading):
    """The options for reading data that serves as one split, which is taken from a source that has several."""

    purpose: str = "train"
    """train, dev or test."""
    unlabelled: bool = False
    """Whether rows with no label are wanted, so that they are no cause for a warning and may be all there is."""
    expected_labels: tuple[str, ...] = ()
    """Labels that are known from elsewhere. The data then needs no column of labels."""
    soft: bool = False
    """Whether numbers for each label are shares or votes, even if they could be flags."""

    @staticmethod
    def of(reading: Reading) -> "ReadingFor":
        """Return these options as those for training, unless they have a purpose already."""
        return reading if isinstance(reading, ReadingFor) else ReadingFor(**vars(reading))


def _wanted_instead(option: str, value: object) -> str | None:
    """Return what an option takes, if `value` is not that."""
    match option:
        case "text" | "label":
            return None if isinstance(value, Iterable | int) else "a column's name, or a list of names"
        case "header" | "quotes":
            return None if isinstance(value, bool) else "True or False"
        case "columns":
            texts_are_names = isinstance(value, list | tuple) and all(isinstance(name, str) for name in value)
            return None if texts_are_names else "a list of names"
        case "sheet":
            return None if isinstance(value, str | int) else "a sheet's name"
    return None if isinstance(value, str) else "a string"


def separator_of_labels(reading: Reading) -> str | None:
    """Return what stands between several labels, if anything is named."""
    return {"none": None, "space": " ", "\\n": "\n"}.get(reading.label_separator or "", reading.label_separator)


def as_names(names: str | Sequence[str] | None) -> tuple[str, ...]:
    """Return the column names in an option that takes none, one or several."""
    if names is None:
        return ()
    return (str(names),) if isinstance(names, str | int) else tuple(map(str, names))
