"""What annotation, chatbot, survey and mail tools export."""

import json
from email.message import EmailMessage

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from maxent.corpus import files
from maxent.corpus.options import Reading
from maxent.corpus.reading import read_batches, read_corpus
from maxent.errors import MaxentError, MaxentWarning

pytestmark = pytest.mark.filterwarnings("error::maxent.errors.MaxentWarning")


def pairs(corpus):
    return list(zip(corpus.texts, corpus.labels, strict=True))


@pytest.fixture
def jsonl(saved):
    return lambda rows: saved("a.jsonl", "".join(json.dumps(row) + "\n" for row in rows))


def answered(*rows):
    return [dict(zip(("text", "label", "answer"), row, strict=True)) for row in rows]


def test_prodigy_s_rejected_labels_are_left_out_and_counted(jsonl):
    path = jsonl(answered(("w", "a", "accept"), ("x", "a", "reject"), ("y", "b", "accept"), ("z", "b", "ignore")))
    with pytest.warns(MaxentWarning, match="left out 2 rows.*1 rejected, 1 ignored"):
        corpus = read_corpus(path)
    assert (pairs(corpus), corpus.rows.tolist()) == ([("w", "a"), ("y", "b")], [1, 3])
    assert sum(map(len, read_batches(path, Reading()))) == 4


def test_prodigy_s_questions_about_one_label_are_accept_against_reject(jsonl):
    with pytest.warns(MaxentWarning, match="1 ignored"):
        corpus = read_corpus(jsonl(answered(("x", "A", "accept"), ("y", "A", "reject"), ("z", "A", "ignore"))))
    assert pairs(corpus) == [("x", "accept"), ("y", "reject")]


def test_a_slip_in_one_row_does_not_hide_prodigy_s_answers(jsonl):
    path = jsonl(answered(("x", "A", "Accept."), ("y", " a", "reject"), ("z", "A", "maybe")))
    with pytest.warns(MaxentWarning, match="1 with no verdict"):
        assert pairs(read_corpus(path)) == [("x", "accept"), ("y", "reject")]


def test_prodigy_s_labels_accepted_for_one_text_are_one_row(jsonl):
    with pytest.warns(MaxentWarning, match="merged the rows of 1 text"):
        corpus = read_corpus(jsonl(answered(("x", "a", "accept"), ("y", "a", "accept"), ("x", "b", "accept"))))
    assert pairs(corpus) == [("x", ("a", "b")), ("y", ("a",))]


def test_prodigy_s_chosen_options_are_the_labels(jsonl):
    options = [{"id": "a", "text": "The first"}, {"id": "b", "text": "The second"}]
    rows = [("x", ["a"], "accept"), ("y", ["b"], "accept"), ("z", ["a", "b"], "reject")]
    path = jsonl({"text": text, "options": options, "accept": ids, "answer": answer} for text, ids, answer in rows)
    with pytest.warns(MaxentWarning, match="1 rejected"):
        assert pairs(read_corpus(path)) == [("x", "a"), ("y", "b")]


def test_another_column_called_answer_is_no_verdict(jsonl):
    assert len(read_corpus(jsonl(answered(("x", "a", "reject"), ("y", "b", "Try again"))))) == 2


SPAN = {"start": 0, "end": 1, "label": "ORG"}


@pytest.mark.parametrize(
    "row",
    [
        {"text": "x", "spans": [SPAN], "_input_hash": 1, "answer": "accept"},
        {"id": 1, "text": "x", "label": [[0, 1, "ORG"]]},
        {"id": 1, "text": "x", "labels": [SPAN]},
        {"data": {"text": "x"}, "annotations": [{"result": [{"from_name": "ner", "value": SPAN}]}]},
    ],
)
def test_spans_are_refused_and_no_flag_is_offered(jsonl, row):
    with pytest.raises(MaxentError, match="spans") as refusal:
        read_corpus(jsonl([row, row]))
    assert "--" not in str(refusal.value)


def annotation(*choices, question="team", kind="choices", **more):
    return {"result": [{"from_name": question, "type": kind, "value": {kind: list(choices)}}], **more}


def tasks(saved, *annotations):
    rows = [
        {"id": n, "data": {"body": f"text {n}", "label": "old"}, "annotations": own, "predictions": [annotation("p")]}
        for n, own in enumerate(annotations)
    ]
    return saved("a.json", json.dumps(rows))


def test_label_studio_s_standing_annotations_give_the_label(saved):
    path = tasks(
        saved,
        [annotation("b", was_cancelled=True), annotation("a")],
        [annotation("a"), annotation("b"), annotation("b")],
        [annotation("a"), annotation("a"), annotation("c", ground_truth=True)],
        [annotation("a"), annotation("b")],
        [annotation("a", was_cancelled=True)],
        [],
    )
    with pytest.warns(MaxentWarning) as caught:
        assert pairs(read_corpus(path)) == [("text 0", "a"), ("text 1", "b"), ("text 2", "c")]
    said = " ".join(str(each.message) for each in caught)
    assert all(part in said for part in ("2 cancelled annotations", "disagree on 2", "3 rows with no label"))


def test_label_studio_s_choices_may_be_several_or_paths_in_a_taxonomy(saved):
    path = tasks(saved, [annotation("a", "b")], [annotation(["a", "c"], kind="taxonomy")])
    assert read_corpus(path).labels == [("a", "b"), ("a > c",)]


def test_one_of_label_studio_s_questions_must_be_named(saved):
    both = {"result": annotation("a")["result"] + annotation("sad", question="sentiment")["result"]}
    with pytest.raises(MaxentError, match="several questions: team, sentiment"):
        read_corpus(tasks(saved, [both]))
    assert read_corpus(tasks(saved, [both]), label="team").labels == ["a"]


def test_a_folder_of_label_studio_s_tasks(saved, tmp_path):
    for n, label in enumerate("ab"):
        saved(f"{n}.json", json.dumps({"data": {"text": f"text {n}"}, "annotations": [annotation(label)]}, indent=1))
    assert pairs(read_corpus(tmp_path)) == [("text 0", "a"), ("text 1", "b")]


def test_label_studio_s_flat_exports(saved, jsonl):
    cells = ["a", {"choices": ["a", "b"]}] * 2
    rows = [{"text": "x", "team": cell, "annotator": n % 2, "lead_time": 1.5} for n, cell in enumerate(cells)]
    table = saved("a.csv", "annotator,team,text\n" + '1,a,x\n2,"{""choices"":[""a"",""b""]}",x\n' * 2)
    assert read_corpus(jsonl(rows)).labels == read_corpus(table).labels == [("a",), ("a", "b")] * 2


def test_a_taxonomy_in_label_studio_s_flat_export(jsonl):
    rows = [{"text": "x", "kind": [{"taxonomy": [["a", leaf]]}]} for leaf in "bcbc"]
    assert read_corpus(jsonl(rows)).labels == ["a > b", "a > c"] * 2


def test_another_column_is_not_chosen_while_a_list_may_hold_the_labels(jsonl):
    path = jsonl({"text": "x", "annotations": [{"label": n // 2, "user": 1}], "team": "ab"[n % 2]} for n in range(4))
    with pytest.raises(MaxentError, match=r"which column holds the label.*annotations\.label"):
        read_corpus(path)
    assert read_corpus(path, label="annotations.label").labels == ["0", "0", "1", "1"]


def test_the_names_in_a_list_of_flags_are_not_offered_as_labels(jsonl):
    path = jsonl([{"paragraphs": [{"raw": "x", "cats": [{"label": "a", "value": 0}, {"label": "b", "value": 1}]}]}])
    with pytest.raises(MaxentError, match=r"Inside those: paragraphs\.cats, paragraphs\.raw\."):
        read_corpus(path)
    assert read_corpus(path, text="paragraphs.raw", label="paragraphs.cats").labels == ["b"]


@pytest.mark.parametrize(("text", "label"), [("text", "label"), ("data", "label"), ("text", "cats")])
def test_doccano(jsonl, text, label):
    rows = [{"id": 1, text: "a late parcel", label: ["a", "b"], "Comments": ["not so sure"]}]
    rows += [{"id": 2, text: "a wrong bill", label: ["b"], "Comments": []}]
    assert pairs(read_corpus(jsonl(rows))) == [("a late parcel", ("a", "b")), ("a wrong bill", ("b",))]


@pytest.mark.parametrize(
    ("cats", "labels"),
    [
        ([{"a": 1.0, "b": 0.0}, {"a": False, "b": True}], ["a", "b"]),
        ([{"a": 1, "b": 1}, {"b": 1}], [("a", "b"), ("b",)]),
        ([{"a": 1, "b": 0}, {"a": 0, "b": 0}], [("a",), ()]),
        ([{"SPAM": 1.0}, {"SPAM": 0.0}], ["SPAM", "not SPAM"]),
        ([[{"label": "a", "value": 1}, {"label": "b", "value": 0}], [{"label": "b", "value": 1}]], ["a", "b"]),
    ],
)
def test_spacy_s_true_keys_are_the_labels(jsonl, cats, labels):
    assert read_corpus(jsonl({"text": "x", "cats": each} for each in cats)).labels == labels
    assert read_corpus(jsonl([f"these are {each}", {"cats": each}] for each in cats)).labels == labels


def test_a_missing_flag_does_not_say_that_no_label_applies(saved):
    content = '{"text": "x", "cats": {"a": 1.0E+00, "b": null}}\n{"text": "y", "cats": {"a": null, "b": 0}}\n'
    with pytest.warns(MaxentWarning, match="1 row with no label"):
        assert read_corpus(saved("a.jsonl", content)).labels == ["a"]


def test_flags_may_be_a_struct_and_probabilities_are_soft_labels_if_their_totals_agree(jsonl):
    assert read_corpus(pa.table({"text": ["x", "y"], "cats": [{"a": 1, "b": 0}, {"a": 0, "b": 1}]})).labels == [
        "a",
        "b",
    ]
    rows = [{"text": "x", "cats": {"a": 0.9, "b": 0.1}}, {"text": "y", "cats": {"a": 0.8, "b": 0.7}}]
    assert read_corpus(jsonl(rows[:1])).labels == [{"a": 0.9, "b": 0.1}]
    with pytest.raises(MaxentError, match=r"'a' is 0\.9\. .*loss=soft"):
        read_corpus(jsonl(rows))


def turns(*said, role="role", content="content"):
    return [{role: who, content: what} for who, what in said]


CHATS = [
    {"messages": turns(("system", "Name the team."), ("user", "late box"), ("assistant", "delivery"))},
    {"messages": turns(("user", [{"type": "text", "text": "late box"}, {"type": "image"}]), ("assistant", "delivery"))},
    {"messages": turns(("user", "odd fee"), ("assistant", "billing"), ("user", "late box"), ("assistant", "delivery"))},
    {"messages": turns(("user", "late box"), ("assistant", '{"team": "delivery"}'))},
    {"conversations": turns(("human", "late box"), ("gpt", "delivery"), role="from", content="value")},
    {"contents": turns(("user", [{"text": "late box"}]), ("model", [{"text": "delivery"}]), content="parts")},
    {"prompt": turns(("user", "late box")), "completion": turns(("assistant", " delivery\n"))},
    {"messages": turns(("user", "late box"), ("assistant", "I am sorry to hear that.")), "intent": "delivery"},
    {"messages": turns(("user", "late box"), ("assistant", "delivery")), "category": "synthetic"},
]


@pytest.mark.parametrize("row", CHATS)
def test_a_chat_s_user_gives_the_text_and_its_assistant_the_label(jsonl, row):
    assert pairs(read_corpus(jsonl([row, row]))) == [("late box", "delivery")] * 2


def test_a_longer_chat_keeps_all_that_the_user_said_in_parquet_too(tmp_path):
    chat = turns(("user", "hello"), ("assistant", "How can I help?"), ("user", "late box"), ("assistant", "delivery"))
    pq.write_table(pa.table({"messages": [chat]}), tmp_path / "a.parquet")
    assert pairs(read_corpus(tmp_path / "a.parquet")) == [("hello\nlate box", "delivery")]


RASA = """version: "3.1"
nlu:
- intent: no
  examples: |
    - not to [Paris](city), #1
    - nor [New York]{"entity": "city", "value": "NYC"}
- synonym: NYC
  examples: |
    - the big apple
- intent: faq/010
  examples:
  - text: |
      what is it
    metadata: {sentiment: neutral}
stories:
- story: one
  steps:
  - intent: no
"""
RASA_MARKDOWN = """## intent:no
- not to [Paris](city), #1 <!-- a note -->
* nor [New York](city:NYC)

## synonym:NYC
- the big apple

## intent:faq/010
- what is it
"""
INTENTS = [("not to Paris, #1", "no"), ("nor New York", "no"), ("what is it", "faq/010")]
ARFF = """% Tickets
@RELATION 'my tickets'
@attribute\ttext\tstring
@attribute 'sent on' date "yyyy-MM-dd"
@attribute amount numeric % in pounds
@attribute @@class@@ {billing, 'late parcel'}
@data
'it\\'s wrong,\\nagain',2024-05-03,1.10,billing
% A note
"where is it",?,007,'late parcel'
{0 'a sparse row', 1 2024-05-04}
"""


@pytest.mark.parametrize(("name", "content"), [("a.yml", RASA), ("a", RASA), ("a.md", RASA_MARKDOWN)])
def test_rasa_s_examples_are_read_without_their_marks(saved, name, content):
    assert pairs(read_corpus(saved(name, content))) == INTENTS


def test_rasa_s_data_folder(saved, tmp_path):
    saved("nlu.yml", RASA)
    saved("rules.yml", 'version: "3.1"\nrules:\n- rule: one\n  steps:\n  - intent: no\n')
    saved("domain.yml", "intents: [no]\nresponses:\n  utter_hi:\n  - text: hello there\n")
    with pytest.warns(MaxentWarning, match="no examples of intents"):
        assert pairs(read_corpus(tmp_path)) == INTENTS


def test_yaml_whose_aliases_multiply_is_refused(saved):
    content = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(9))
    with pytest.raises(MaxentError, match="aliases included"):
        read_corpus(saved("a.yml", content))


@pytest.mark.parametrize("name", ["a.arff", "a"])
def test_arff_cells_stay_as_typed(saved, name):
    corpus = read_corpus(saved(name, ARFF), label="@@class@@")
    assert corpus.texts == ["it's wrong,\nagain", "where is it", "a sparse row"]
    assert corpus.labels == ["billing", "late parcel", "billing"]
    assert corpus.table["amount"].to_pylist() == ["1.10", "007", "0"]


@pytest.mark.parametrize("row", ["'x',?,1,unlisted", "'x',billing", "'never closed,?,1,billing"])
def test_a_bad_arff_row_is_refused_with_its_line(saved, row):
    with pytest.raises(MaxentError, match=r"a\.arff:12: cannot read"):
        read_corpus(saved("a.arff", ARFF + row))


def test_a_list_of_arff_values_that_never_closes_is_refused_at_once(saved):
    with pytest.raises(MaxentError, match=r"a\.arff:2: cannot read"):
        read_corpus(saved("a.arff", "@relation a\n@attribute kind {" + "value," * 200 + "\n@data\n"))


@pytest.mark.parametrize("content", [RASA, RASA_MARKDOWN, ARFF])
@pytest.mark.parametrize("format", ["label-first", "events"])
def test_a_format_that_would_find_junk_labels_is_refused(saved, content, format):
    with pytest.raises(MaxentError, match=f"not {format}"):
        read_corpus(saved("a", content), format=format)


@pytest.mark.parametrize("content", ["<rows>\n<row kind='a'>x y</row>\n</rows>\n", "# Notes\n- one thing\n- another\n"])
def test_label_first_is_not_offered_for_markup(saved, content):
    with pytest.raises(MaxentError, match="found text but no labels") as refusal:
        read_corpus(saved("a", content))
    assert "label-first" not in str(refusal.value)


def test_dialogflow_s_phrases_are_read_by_intent(saved, tmp_path):
    parts = [{"text": "fly to "}, {"text": "Paris", "meta": "@city"}]
    saved("es/agent.json", "{}")
    saved("es/entities/city_entries_en.json", '[{"value": "Paris"}]')
    saved("es/intents/book_flight.json", '{"name": "book/flight"}')
    saved("es/intents/book_flight_usersays_en.json", json.dumps([{"data": parts}, {"data": parts[1:]}]))
    saved("cx/intents/book_flight/book_flight.json", '{"name": "7f", "displayName": "book/flight"}')
    phrases = {"trainingPhrases": [{"parts": parts}, {"parts": parts[1:]}]}
    saved("cx/intents/book_flight/trainingPhrases/en.json", json.dumps(phrases))
    for folder in ("es", "es/intents", "cx"):
        assert pairs(read_corpus(tmp_path / folder)) == [("fly to Paris", "book/flight"), ("Paris", "book/flight")]


def class_labels(path, column, feature):
    metadata = {"huggingface": json.dumps({"info": {"features": {"label": feature}}})}
    pq.write_table(pa.table({"text": ["x"] * len(column), "label": column}, metadata=metadata), path)
    return path


def test_hugging_face_s_class_numbers_become_their_names(tmp_path):
    path, names = tmp_path / "a.parquet", {"names": ["neg", "pos"], "_type": "ClassLabel"}
    with pytest.warns(MaxentWarning, match="1 row with no label"):
        assert read_corpus(class_labels(path, [1, -1, 0], names)).labels == ["pos", "neg"]
    for feature in ([names], {"feature": names, "_type": "Sequence"}):
        assert read_corpus(class_labels(path, [[0, 1], [], [1]], feature)).labels == [("neg", "pos"), (), ("pos",)]
    with pytest.raises(MaxentError, match="holds class 2"):
        read_corpus(class_labels(path, [2], names))


@pytest.mark.parametrize(
    "headings",
    [
        'ResponseId,Q1,Q2\nResponse ID,Team?,"Why?\nSay it, please"\n"{""ImportId"":""a""}","{""ImportId"":""b""}",\n',
        "ResponseId,Q1,Q2\nResponse ID,Which team?,What went wrong?\n",
        "Respondent ID,Q1,Q2\n,Response,Open-Ended Response\n",
    ],
)
def test_a_survey_s_further_header_rows_are_not_data(saved, headings):
    with pytest.warns(MaxentWarning, match="further header row"):
        corpus = read_corpus(saved("a.csv", headings + "R_1,a,late box\nR_2,b,odd fee\n"), text="Q2", label="Q1")
    assert pairs(corpus) == [("late box", "a"), ("odd fee", "b")]


def message(body, subject="Café", **options):
    mail = EmailMessage()
    mail["From"], mail["Subject"] = "a@example.org", subject
    mail.set_content(body, **options)
    return mail


def mixed():
    mail = message("très cher")
    mail.add_alternative("<p>the same in HTML</p>", subtype="html")
    mail.add_attachment("not the body", filename="notes.txt")
    return mail


MESSAGES = {
    "base64": message("très cher", cte="base64").as_bytes(),
    "trailing spaces": message("très cher", cte="base64").as_bytes().replace(b"\n", b" \n"),
    "quoted-printable": message("très cher", charset="latin-1", cte="quoted-printable").as_bytes(),
    "8bit": message("très cher", charset="latin-1", cte="8bit").as_bytes().replace(b"\n", b"\r\n"),
    "html": message("<style>p {}</style><p>tr&egrave;s\n<b>ch</b>er</p>", subtype="html").as_bytes(),
    "attachment": mixed().as_bytes(),
    "no charset": "From: a@example.org\nMessage-ID: <1@example.org>\nSubject: Café\n\ntrès cher\n".encode(),
}


@pytest.mark.parametrize("kind", MESSAGES)
@pytest.mark.parametrize("name", ["1.eml", "cur/1700.host"])
def test_a_message_is_its_subject_and_decoded_body(saved, tmp_path, kind, name):
    saved(f"spam/{name}", MESSAGES[kind])
    assert pairs(read_corpus(tmp_path)) == [("Café\ntrès cher", "spam")]


def test_messages_named_by_a_pattern_are_labelled_by_their_folders(saved, tmp_path):
    for name in ("ham/1", "ham/2", "spam/1"):
        saved(f"{name}.eml", MESSAGES["base64"])
    assert read_corpus(tmp_path / "*" / "*.eml").labels == ["ham", "ham", "spam"]


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"])
def test_a_mailbox_for_each_label(saved, tmp_path, monkeypatch, line_end):
    monkeypatch.setattr(files, "BATCH_BYTES", 70)
    entry = b"From a@example.org Fri May  3 10:00:00 2024\n" + message("From here on", "Hi").as_bytes() + b"\n"
    saved("ham.mbox", entry.replace(b"\n", line_end) * 2)
    saved("spam.mbox", entry)
    assert pairs(read_corpus(tmp_path)) == [("Hi\nFrom here on", label) for label in ("ham", "ham", "spam")]
