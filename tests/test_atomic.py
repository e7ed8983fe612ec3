import pytest

from maxent.atomic import check_writable, replacing
from maxent.errors import MaxentError


def write(path):
    with replacing(path) as draft:
        draft.write_text("new")


@pytest.mark.parametrize("attempt", [write, check_writable])
@pytest.mark.parametrize(
    ("name", "message"), [("x" * 300, "cannot write it"), ("~/model", "a folder named ~"), (".", "not an ordinary")]
)
def test_a_bad_path_is_refused_and_nothing_is_made(tmp_path, monkeypatch, attempt, name, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(MaxentError, match=message):
        attempt(name)
    assert not list(tmp_path.iterdir())


def test_a_link_that_leads_to_itself_is_replaced(tmp_path):
    (link := tmp_path / "loop").symlink_to(link)
    write(link)
    assert link.read_text() == "new"


def test_a_path_that_ends_like_a_folder_is_not_made_a_file(tmp_path):
    with pytest.raises(MaxentError, match="Name a file"), replacing(f"{tmp_path}/models/"):
        pass
    assert not list(tmp_path.iterdir())
