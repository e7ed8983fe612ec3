import gzip
import re
from pathlib import Path

import pytest

import maxent
from maxent.data.dataset import times_in
from maxent.experiment.config.loading import load_config
from maxent.experiment.config.schema import CorpusSettings, EvaluationSettings, Experiment, json_schema
from maxent.experiment.config.variants import variants_of


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("solvr: gis", "c.yaml:2: unknown key 'solvr'. Did you mean 'solver'?"),
        ("evaluation:\n  fold: 3", "c.yaml:3: unknown key 'fold'. Did you mean 'folds'?"),
        ("evaluation: 5", "c.yaml:2: evaluation holds keys"),
        ("evaluation:\n  group: lable", "c.yaml:3: The documents have no column 'lable'"),
        ("compare:\n  solver:\n    - gis\n    - lbfg", "c.yaml:5: there is no solver 'lbfg'"),
        ("compare:\n  corpus.text: [a, b]", "c.yaml:3: all variants share corpus"),
        ("l1: 0.1\nsolver: lbfgs", "c.yaml:3: solver 'lbfgs' "),
    ],
)
def test_a_mistake_names_its_line(run, lines, message):
    Path("c.yaml").write_text("corpus: {train: data.csv}\n" + lines)
    with pytest.raises(maxent.MaxentError, match=re.escape(message)):
        maxent.run("c.yaml")
    assert not Path("runs").exists()


def test_an_override_wins_and_takes_the_blame(configs):
    assert len(variants_of(load_config(configs / "solvers.yaml", ["solver=gis"]))) == 1
    with pytest.raises(maxent.MaxentError, match=r"^--set l1=-1: "):
        load_config(configs / "solvers.yaml", ["l1=-1"])


def test_shipped_configs_are_valid(configs, forget_plugins):
    assert all(variants_of(load_config(path)) for path in configs.glob("*.yaml") if "embed" not in path.read_text())


def test_the_json_schema_is_current(configs):
    pytest.importorskip("pydantic", "2.13", reason="earlier versions leave some descriptions out of a schema")
    assert (configs / "schema.json").read_text(encoding="utf-8") == json_schema(), "Regenerate it: see docs/config.md."


def test_every_key_is_documented(configs):
    page = (configs.parent / "docs" / "config.md").read_text(encoding="utf-8")
    keys = [key for schema in (Experiment, CorpusSettings, EvaluationSettings) for key in schema.model_fields]
    assert [key for key in keys if f"`{key}`" not in page] == []


@pytest.mark.parametrize("cells", [["03/04/2024"], ["2024-01-01", "7"], ["2024-01-01T00:00Z", "2024-01-02"], [""]])
def test_times_of_uncertain_order_are_refused(cells):
    import numpy as np

    with pytest.raises(maxent.MaxentError, match="row 1 has"):
        times_in(cells, np.arange(1, len(cells) + 1))


def test_a_linked_corpus_is_read_by_the_links_own_name(run):
    Path("blob").write_bytes(gzip.compress(Path("data.csv").read_bytes()))
    Path("link.csv.gz").symlink_to("blob")
    assert run(corpus={"train": "link.csv.gz"}).accuracy == run().accuracy


@pytest.mark.parametrize("written", ["*.csv", "data [1].csv"])
def test_the_name_of_the_configs_folder_is_no_pattern(run, written):
    expected = run().accuracy
    Path("old [2]").mkdir()
    Path("data.csv").rename("old [2]/data [1].csv")
    Path("old [2]/a.yaml").write_text(f"corpus: {{train: '{written}'}}\nfeatures: [words]\nl2: 0.1\n")
    result = maxent.run("old [2]/a.yaml")
    assert result.accuracy == maxent.run(result.folder / "config.yaml").accuracy == expected


def test_an_unknown_home_folder_is_a_missing_file(run):
    with pytest.raises(maxent.MaxentError, match="no such file"):
        run(corpus={"train": "~no-such-user/data.csv"})


def test_setting_an_option_never_swaps_one_function_for_another():
    with pytest.raises(maxent.MaxentError, match=r"--set features\.0\.chars.*words, chars"):
        load_config({"features": ["words"]}, ["features.0.chars.ngrams=[2,3]"])
