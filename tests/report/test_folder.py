"""An output folder survives crashes, full disks and its owner's edits."""

import errno
import os
from pathlib import Path

import pytest

import hta
from hta.core.user_files import digest
from hta.report.folder import publish, read_manifest, recover

OLD = {"report.html": b"old", "results.json": b"old", "figures/figure-01.svg": b"old"}
NEW = {"report.html": b"new", "results.json": b"new"}
FULL = {"redacted": False}


def contents(folder):
    names = read_manifest(folder)["outputs"]
    assert all(digest(folder / name) == recorded for name, recorded in names.items())
    return {name: (folder / name).read_bytes() for name in names}


def test_a_rerun_replaces_its_own_files_only(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    publish(tmp_path, OLD, FULL)
    (tmp_path / "report.html").write_text("my edits")
    kept = publish(tmp_path, NEW, FULL)
    assert contents(tmp_path) == NEW
    assert [path.read_text() for path in kept] == ["my edits"]
    assert (tmp_path / "notes.txt").read_text() == "mine"
    assert not (tmp_path / "figures/figure-01.svg").exists()


@pytest.mark.parametrize("name", ["report.html", "manifest.json"])
def test_a_stranger_s_file_is_never_replaced(tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(hta.InputError, match=name):
        publish(tmp_path, NEW, FULL)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["{}"]


def test_redacted_output_never_joins_full_output(tmp_path):
    publish(tmp_path, OLD, FULL)
    with pytest.raises(hta.InputError, match="apart"):
        publish(tmp_path, NEW, {"redacted": True})


def test_a_full_disk_leaves_the_earlier_output(tmp_path, monkeypatch):
    publish(tmp_path, OLD, FULL)
    before = sorted(tmp_path.rglob("*"))

    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        publish(tmp_path, NEW, FULL)
    assert contents(tmp_path) == OLD
    assert sorted(tmp_path.rglob("*")) == before


@pytest.mark.parametrize("moves", range(6))
def test_a_crash_at_any_step_leaves_one_whole_output(tmp_path, monkeypatch, moves):
    publish(tmp_path, OLD, FULL)
    replace, left = Path.replace, iter(range(moves))
    with monkeypatch.context() as patch, pytest.raises(StopIteration):
        patch.setattr(Path, "replace", lambda *paths: (next(left), replace(*paths)))
        publish(tmp_path, NEW, FULL)
    recover(tmp_path)
    assert contents(tmp_path) == (OLD if moves < 3 else NEW)


@pytest.mark.parametrize("then", [recover, lambda folder: publish(folder, NEW, FULL)])
def test_edits_saved_after_a_run_met_the_document_open_are_kept(tmp_path, monkeypatch, then):
    publish(tmp_path, OLD | {"report.docx": b"old"}, FULL)
    replace = Path.replace

    def as_on_windows(source, target):
        if target == tmp_path / "report.docx":
            raise PermissionError(errno.EACCES, "Access is denied")
        return replace(source, target)

    with monkeypatch.context() as patch, pytest.raises(hta.InputError, match="report.docx is open"):
        patch.setattr(Path, "replace", as_on_windows)
        publish(tmp_path, NEW | {"report.docx": b"new"}, FULL)
    assert contents(tmp_path) == OLD | {"report.docx": b"old"}

    (tmp_path / "report.docx").write_text("a day of edits")
    with pytest.warns(UserWarning, match="report.edited-1.docx"):
        then(tmp_path)
    assert (tmp_path / "report.edited-1.docx").read_text() == "a day of edits"


def test_an_edited_document_is_kept_when_the_next_run_writes_none(tmp_path):
    publish(tmp_path, OLD | {"report.docx": b"old"}, FULL)
    (tmp_path / "report.docx").write_text("edits")
    assert [path.read_text() for path in publish(tmp_path, NEW, FULL)] == ["edits"]


def test_only_the_same_study_replaces_an_output_unasked(tmp_path):
    first = FULL | {"command": "run", "home": "..", "files": ["study.py"]}
    publish(tmp_path, OLD, first)
    others = [{"files": ["other.py"]}, {"home": "../other"}, {"command": "analyse"}]
    for record in [*(first | change for change in others), FULL | {"title": "Mine", "script": ""}]:
        with pytest.raises(hta.InputError, match=r"holds the output of `hta run \.\./study\.py`.*overwrite"):
            publish(tmp_path, NEW, record)
    assert contents(tmp_path) == OLD
    publish(tmp_path, NEW, record, overwrite=True)
    with pytest.raises(hta.InputError, match="a study called 'Mine'"):
        publish(tmp_path, OLD, record | {"title": "Yours"})
