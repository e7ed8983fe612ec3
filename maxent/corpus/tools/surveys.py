"""Survey tools, which write more rows of headings under the column names."""

from collections.abc import Sequence


def _has(row: Sequence[str], *names: str) -> bool:
    return any("".join(cell.split()).casefold() in names for cell in row)


def further_headings(header: Sequence[str], below: Sequence[Sequence[str]]) -> int:
    """How many of the rows below a header are headings too.

    Qualtrics writes the questions, and in CSV then their import ids. SurveyMonkey writes the kinds of answer.
    """
    rows = [(count, row) for count, row in enumerate(below[:8], 1) if any(map(str.strip, row))][:2]
    for count, row in rows:
        if any(cell.lstrip().startswith('{"ImportId"') for cell in row):
            return count
    for count, row in rows[:1]:
        qualtrics = _has(header, "responseid", "startdate", "v1") and _has(row, "responseid", "startdate")
        survey_monkey = _has(header, "respondentid") and _has(row, "response") and not row[0].strip()
        if (qualtrics and row != header) or survey_monkey or _has(row, "open-endedresponse"):
            return count
    return 0
