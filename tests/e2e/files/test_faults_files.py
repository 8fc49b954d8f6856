"""The fault matrix of the commands that write a file: it ends up whole, or as it was before."""

import itertools
import os
from dataclasses import replace

import pytest

from rig import drives, faults
from rig.writers import REPORTERS, WRITERS, make_inputs, redirected

OLD = b"<p>What the user had."
PAGE_BYTES = os.sysconf("SC_PAGESIZE")


@pytest.fixture(scope="module")
def inputs(traintrace, tmp_path_factory):
    return make_inputs(tmp_path_factory.mktemp("inputs"))


@pytest.fixture
def spell(inputs, tmp_path_factory):
    return lambda text: text.format(inputs=inputs, scratch=tmp_path_factory.mktemp("work")).split()


@pytest.fixture(params=WRITERS)
def writer(request, spell):
    return spell(WRITERS[request.param])


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def reset(folder, files):
    for name in contents(folder):
        (folder / name).unlink()
    for name, data in files.items():
        (folder / name).write_bytes(data)


def output_points(traintrace, writer, out, calls=faults.CHANGES):
    """qualify runs a disturbed test again, with more calls."""
    return faults.points(traintrace, *writer, out, under=out.parent, calls=calls,
                         only=out if writer[0] == "qualify" else None)


def test_a_kill_leaves_the_outputs_name_as_it_was(traintrace, writer, tmp_path):
    points = output_points(traintrace, writer, tmp_path / "out")
    for point, before in zip(points, itertools.cycle([{}, {"out": OLD}])):
        reset(tmp_path, before)
        point.kill(traintrace, *writer, tmp_path / "out")
        assert {name: data for name, data in contents(tmp_path).items()
                if not name.endswith(".part")} == before, point


def test_one_failed_call_is_named(traintrace, writer, tmp_path):
    reset(tmp_path, {"out": OLD})
    for point in output_points(traintrace, writer, tmp_path / "out", faults.CHANGES + ",close"):
        reset(tmp_path, {"out": OLD})
        message = point.fail(traintrace, *writer, tmp_path / "out").stderr
        assert f"{tmp_path}/out: Input/output error" in message, point
        # A whole file that could not be put in its place is kept, and named.
        assert {name: data for name, data in contents(tmp_path).items()
                if not (name.endswith(".part") and name in message)} == {"out": OLD}, point


def test_a_full_disk(root, traintrace, writer):
    with drives.small_disk(PAGE_BYTES) as disk:
        reset(disk, {"out": OLD})
        for name in ("out", "new"):
            assert "No space left" in traintrace.run(*writer, disk / name, status=1).stderr
            assert contents(disk) == {"out": OLD}


def test_a_drive_that_fails_what_the_page_cache_took(traintrace, latency_drive, writer):
    with latency_drive(0, 8 << 20) as drive:
        reset(drive.path, {"out": OLD})
        drive.chill()
        with drive.failing("write"):
            assert "Input/output" in traintrace.run(*writer, drive.path / "out", status=1).stderr
        assert contents(drive.path) == {"out": OLD}


@pytest.mark.parametrize("name", [name for name, text in WRITERS.items() if "{inputs}" in text])
def test_an_input_that_cannot_be_read_is_not_taken_for_a_short_one(traintrace, spell, inputs,
                                                                   tmp_path, name):
    command = [*spell(WRITERS[name]), tmp_path / "out"]
    reset(tmp_path, {"out": OLD})
    for point in faults.points(traintrace, *command, under=inputs, calls=faults.READS):
        reset(tmp_path, {"out": OLD})
        assert "Input/output error" in point.fail(traintrace, *command).stderr, point
        assert contents(tmp_path) == {"out": OLD}, point


@pytest.mark.parametrize("text", [*(f"{command} --json" for command in REPORTERS.values()),
                                  WRITERS["export-csv"] + " -", WRITERS["scale"] + " -"],
                         ids=[*REPORTERS, "export", "scale"])
def test_standard_output_that_is_sent_to_a_bad_disk(traintrace, latency_drive, spell, text):
    assert "No space left" in redirected(traintrace, "/dev/full").run(*spell(text), status=1).stderr
    with latency_drive(0, 8 << 20) as drive, drive.failing("write"):
        result = redirected(traintrace, drive.path / "result").run(*spell(text), status=1)
    assert "Input/output error" in result.stderr


@pytest.mark.parametrize("name", ["replay", "sweep", "qualify"])
def test_a_result_that_was_cut_short_is_not_compared(traintrace, spell, tmp_path, name):
    whole = traintrace.run(*spell(REPORTERS[name]), "--json").stdout.rstrip()
    for length in (0, len(whole) // 2, len(whole) - 1):
        (tmp_path / "cut.json").write_text(whole[:length])
        assert "cut.json" in traintrace.run("compare", tmp_path / "cut.json", status=1).stderr


def test_a_file_that_cannot_be_read_is_not_taken_for_an_old_page(traintrace, spell, tmp_path):
    command = [*spell(REPORTERS["compare"]), "--html", tmp_path / "out"]
    traintrace.run(*command)
    old = contents(tmp_path)["out"].replace(b"<h1>", b"<h1>Older: ")
    for point in faults.points(traintrace, *command, under=tmp_path, calls=faults.READS):
        reset(tmp_path, {"out": old})
        assert "Input/output error" in point.fail(traintrace, *command).stderr
        assert contents(tmp_path)["out"] == old


def test_a_limit_on_file_size_is_named(traintrace, spell, tmp_path):
    limited = replace(traintrace, launcher=("prlimit", "--fsize=1000"))
    assert "File too large" in limited.run(*spell(WRITERS["scale"]), tmp_path / "out",
                                           status=1).stderr
    assert not contents(tmp_path)


def test_what_a_killed_run_left_is_not_in_the_way(traintrace, tmp_path):
    # In a container, the next run has the same process id.
    same_id = replace(traintrace, launcher=("sh", "-c", 'echo left >"$0.$$.part" && exec "$@"',
                                            str(tmp_path / "out")))
    for _ in ("new", "replacing"):
        same_id.run("synth", "unet3d", "--force", "-o", tmp_path / "out")
    assert traintrace.json("verify", tmp_path / "out")["complete"]
    assert list(contents(tmp_path).values()).count(b"left\n") == 2


def test_the_longest_name_can_be_written_and_replaced(traintrace, tmp_path):
    out = tmp_path / ("n" * os.pathconf(tmp_path, "PC_NAME_MAX"))
    for _ in ("new", "replacing"):
        traintrace.run("synth", "unet3d", "--force", "-o", out)
    assert list(contents(tmp_path)) == [out.name]


def test_a_file_that_appears_meanwhile_is_kept(traintrace, inputs, tmp_path):
    # The log ends only once the output has been begun, and another file has taken its name.
    script = ('{ cat "$0"; until ls "$1".*.part >&2; do sleep 0.05; done; echo mine >"$1"; } |'
              '{ shift; exec "$@"; }')
    piped = replace(traintrace, launcher=("timeout", "60", "sh", "-c", script,
                                          str(inputs / "fio.log"), str(tmp_path / "out")))
    message = piped.run("import", "-", "-o", tmp_path / "out", status=1).stderr
    (part,) = tmp_path.glob("*.part")
    assert str(part) in message and contents(tmp_path)["out"] == b"mine\n"
    assert traintrace.json("verify", part)["complete"]


def test_a_message_is_one_write(traintrace, tmp_path):
    # Or another process's output could land inside it, and a figure in it would shift the points.
    watched = replace(traintrace, launcher=("strace", "-o", str(tmp_path / "log"), "--trace=write"))
    assert "No such file" in watched.run("verify", tmp_path / "absent", status=1).stderr
    assert (tmp_path / "log").read_text().count("write(2,") == 1
