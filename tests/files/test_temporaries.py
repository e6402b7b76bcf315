"""Removing what killed writes left behind."""

from pathlib import Path

from casewright.files.atomic import remove_temporaries, temporaries_of, touch_temporary


def test_only_the_named_files_lose_their_temporaries(tmp_path):
    named = [tmp_path / "a[1].json", tmp_path / "inner" / "b.json"]
    others = [tmp_path / "b.json", tmp_path / "a[1].json.old", tmp_path / "a1.json"]
    for path in (*named, *others):
        touch_temporary(path)
    remove_temporaries(*named, tmp_path / "missing" / "c.json")
    assert [len(temporaries_of(path)) for path in (*named, *others)] == [0, 0, 1, 1, 1]


def test_a_folder_is_listed_once_for_all_its_files(tmp_path, monkeypatch):
    listed = []
    monkeypatch.setattr(Path, "glob", lambda folder, _: listed.append(folder) or [])
    remove_temporaries(*(tmp_path / f"{n}.json" for n in range(50)))
    assert len(listed) == 1
