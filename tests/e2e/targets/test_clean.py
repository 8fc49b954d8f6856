"""clean removes what traintrace made under a target, and nothing else."""

import pytest

from rig.paths import TRACES


def files_under(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


@pytest.fixture
def prepared(traintrace, jpeg_capture, folder):
    traintrace.run("prepare", jpeg_capture.trace, "--target", folder)
    return folder


def test_removes_a_data_set_and_leaves_its_neighbours(traintrace, prepared):
    data = list(prepared.glob("traintrace-data/*/d*/f*"))
    size = sum(path.stat().st_size for path in data)
    (prepared / "notes").write_text("mine")
    report = traintrace.json("clean", "--target", prepared)
    assert size > 0
    assert (report["removed_files"], report["removed_bytes"]) == (len(data), size)
    assert report["warnings"] == []
    assert list(prepared.iterdir()) == [prepared / "notes"]


def test_leaves_and_reports_a_stranger_in_the_data_set(traintrace, prepared):
    stranger = next(prepared.glob("traintrace-data/*/d*")) / "notes"
    stranger.write_text("mine")
    assert stranger.parent.parent.name in traintrace.run("clean", "--target", prepared).stderr
    assert files_under(prepared) == sorted([stranger, prepared / "traintrace-data/marker"])


def test_a_target_with_nothing_of_ours_is_clean(traintrace, tmp_path):
    assert traintrace.json("clean", "--target", tmp_path)["removed_files"] == 0
    assert list(tmp_path.iterdir()) == []


def test_refuses_a_folder_of_our_name_without_the_marker(traintrace, tmp_path):
    mine = tmp_path / "traintrace-data/0123456789abcdef/d0/f0"
    mine.parent.mkdir(parents=True)
    mine.write_text("mine")
    result = traintrace.run("clean", "--target", tmp_path, status=1)
    assert "traintrace-data" in result.stderr
    assert files_under(tmp_path) == [mine]


@pytest.mark.parametrize("empty_marker", [False, True])
def test_a_folder_left_by_a_kill_is_taken_up(traintrace, tmp_path, empty_marker):
    (tmp_path / "traintrace-data").mkdir()
    if empty_marker:
        (tmp_path / "traintrace-data/marker").touch()
    traintrace.run("prepare", TRACES / "fork.ttr", "--target", tmp_path)
    traintrace.run("clean", "--target", tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_needs_an_existing_folder(traintrace, tmp_path):
    assert "--target" in traintrace.run("clean", status=2).stderr
    assert "No such file" in traintrace.run("clean", "--target", tmp_path / "x", status=1).stderr
