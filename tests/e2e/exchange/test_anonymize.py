"""anonymize: no name survives it, and the answer does."""

import json
import random
import re
import subprocess
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

from conftest import NPZ_JOB
from rig import commands, drives
from rig.logs.dftracer import Run
from rig.paths import JOB_PYTHON, JOBS, REPOSITORY, TRACES
from rig.traces import edit_header, read_trace

WORD = "qzxsecretjv"
DATASET = replace(NPZ_JOB.dataset, files=256)  # 64 steps, from which --strict holds to 2 points
GOLDEN = REPOSITORY / "tests" / "golden" / "v1.ttr"
EXACT = ("--exact",)
LEVELS = pytest.mark.parametrize("level", [EXACT, ()], ids=["exact", "strict"])
UTILIZATIONS = ("utilization_pct", "sustained_utilization_pct", "overall_utilization_pct")


@pytest.fixture
def anonymize(traintrace, tmp_path):
    """anonymize(TRACE, OPTION...) gives the copy's path, and the report."""
    def run(trace, *options):
        copy = tmp_path / f"copy{len(list(tmp_path.glob('copy*')))}.ttr"
        return copy, traintrace.json("anonymize", trace, "-o", copy, *options)
    return run


@pytest.fixture
def key(tmp_path):
    (tmp_path / "key").write_text("a fixed key, so that a test repeats\n")
    return "--key-file", tmp_path / "key"


@pytest.fixture(scope="module")
def secretive(root, loop_devices, traintrace, tmp_path_factory):
    """A capture of a job with WORD in its host's, program's, threads', mount's and files' names."""
    scratch = tmp_path_factory.mktemp("secretive")
    python, mount, trace = scratch / f"{WORD}-python", scratch / f"{WORD}-mount", scratch / "t.ttr"
    python.symlink_to(JOB_PYTHON)
    mount.mkdir()
    data = mount / f"{WORD} данные"
    job = replace(NPZ_JOB, dataset=DATASET, epochs=1, checkpoints=True,
                  options="--marks --checkpoint-every 32 --checkpoint-bytes 3000000 "
                          f"--evaluate={mount}/{WORD}-val")
    with drives.fast_drive() as drive:
        for file in list(DATASET.make(drive.path / data.name).iterdir()):
            file.rename(file.with_name(f"{WORD}-{file.name}"))
        replace(DATASET, files=12, sample_bytes=20_000).make(drive.path / f"{WORD}-val")
        drive.chill()
        commands.run(["unshare", "--uts", "--mount", "sh", "-c",
                      'hostname "$0" && mount --bind "$1" "$2" && shift 2 && exec "$@"',
                      WORD, drive.path, mount, traintrace.path, "capture", "-o", trace, "-g", WORD,
                      "--", python, "-B", JOBS / "secretive.py", WORD, *job.command(data)[3:]])
    return edit_header(trace, scratch / "noted.ttr", lambda header: header.update(
        {WORD: WORD, "source": WORD, "host": header["host"] | {WORD: 1}}))


def all_forms(traintrace, trace):
    """The file, what zstd makes of it, and each export."""
    exports = [traintrace.run("export", trace, "--format", form, "-o", "-").stdout.encode()
               for form in ("jsonl", "csv", "perfetto", "fio")]
    unpacked = subprocess.run(["zstd", "-dc", trace], capture_output=True, check=True).stdout
    return b"\0".join([trace.read_bytes(), unpacked, *exports]).lower()


def strings_in(value):
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return {text for each in value for text in strings_in(each)}
    return {value} if isinstance(value, str) and value else set()


def without_names(report):
    drives = [drive | {"name": None, "model": None} for drive in report["drives"]]
    return report | {"drives": drives,
                     "warnings": [re.sub(r"/\S*", "", text) for text in report["warnings"]]}


@LEVELS
def test_no_planted_word_remains(traintrace, secretive, anonymize, level):
    original = read_trace(traintrace, secretive)
    for places in (original.header["host"]["name"], original.header["command"],
                   original.header["file_systems"], original.threads, original.files):
        assert WORD in json.dumps(places)
    copy, report = anonymize(secretive, *level)
    assert report["same_analysis"] and original.header["accelerator"] in report["warnings"][0]
    forms = all_forms(traintrace, copy)
    for word in (WORD[:7], "данные", "python", "torch/", "/usr/lib", "libc.so",
                 original.header["host"]["kernel"], str(original.header["started_unix_ns"])[:9]):
        assert word.lower().encode() not in forms
    # Times and compressed bytes would spell so short a word now and then, so only text is searched.
    text = traintrace.run("export", copy, "--format", "jsonl", "-o", "-").stdout.lower()
    text = text.replace('"pytorch"', "")  # the program's own name for what it probed
    assert not [word for word in (".npz", "torch", "/usr", "libc", "loop") if word in text]
    trace = read_trace(traintrace, copy)
    texts = strings_in([trace.header, [thread["name"] for thread in trace.threads.values()],
                        [[drive[field] for field in ("name", "model", "scheduler")]
                         for drive in trace.drives.values()]])
    assert texts == set(report["strings"])
    assert all(re.fullmatch(r"(/?[0-9a-f]{16})*/?", file["path"]) for file in trace.files.values())
    assert {file["role"] for file in trace.files.values()} == {"data", "checkpoint", "other"}


@LEVELS
def test_no_word_of_a_log_or_of_another_host_remains(traintrace, anonymize, tmp_path, level):
    logs = Run(workers=2).write(tmp_path)
    for log in logs:
        log.write_text(log.read_text().replace('"/', f'"/{WORD}/'))
    (tmp_path / "msr.csv").write_text("".join(
        f"{128166372003061629 + i * 9000},{WORD},0,Read,{i << 16},4096,1000\n" for i in range(99)))
    traintrace.run("import", *logs, "-o", tmp_path / "dlio.ttr")
    traintrace.run("import", tmp_path / "msr.csv", "-o", tmp_path / "msr.ttr")
    traintrace.run("merge", "-o", tmp_path / "merged.ttr", *(
        edit_header(TRACES / "fork.ttr", tmp_path / f"{host}.ttr",
                    lambda header: header["host"].update(name=f"{WORD}{host}")) for host in (1, 2)))
    for name in ("dlio", "msr", "merged"):
        assert WORD.encode() in all_forms(traintrace, tmp_path / f"{name}.ttr")
        copy, report = anonymize(tmp_path / f"{name}.ttr", *level)
        assert report["same_analysis"] and WORD.encode() not in all_forms(traintrace, copy)


def test_nothing_names_a_drive(traintrace, anonymize):
    original, copy = (read_trace(traintrace, each) for each in (GOLDEN, anonymize(GOLDEN)[0]))
    assert original.drives[1]["model"] and original.drives[1]["size_bytes"]
    for drive in copy.drives.values():
        assert drive["name"] == f"drive{drive['id']}"
        assert not (drive["model"] or drive["size_bytes"])


def test_no_true_id_or_address_remains(traintrace, secretive, anonymize):
    original, copy = (read_trace(traintrace, each)
                      for each in (secretive, anonymize(secretive, *EXACT)[0]))
    assert sorted(file["inode"] for file in copy.files.values()) == list(copy.files)
    assert [thread["tid"] for thread in copy.threads.values()] == list(copy.threads)
    channels = {event["offset"] for event in copy.events
                if event["kind"] in ("send", "receive", "wait")} - {0}
    assert channels == set(range(1, len(channels) + 1))
    assert not any(event["result"] > 99 for event in copy.select("wait"))  # a child's pid
    pairs = list(zip(original.select("block_read"), copy.select("block_read")))
    assert pairs and all(was["offset"] != now["offset"] and
                         (was["offset"] - now["offset"]) % (4 << 20) == 0 for was, now in pairs)


def test_names_are_linked_by_a_key_and_by_nothing_else(traintrace, anonymize, key, tmp_path):
    def paths(trace, *options):
        copy = read_trace(traintrace, anonymize(trace, *EXACT, *options)[0])
        return {file["path"] for file in copy.files.values()} - {"", "/"}

    (tmp_path / "edited").write_bytes(key[1].read_bytes().replace(b"\n", b"\r\n"))
    (tmp_path / "other").write_text("some other key of enough bytes")
    traintrace.run("scale", TRACES / "fork.ttr", "-n", 2, "-o", tmp_path / "scaled.ttr")
    keyed = paths(TRACES / "fork.ttr", *key)
    assert len(keyed) > 256
    assert keyed == paths(tmp_path / "scaled.ttr", "--key-file", tmp_path / "edited")
    assert not paths(GOLDEN, *key) & paths(GOLDEN, "--key-file", tmp_path / "other")
    assert not paths(GOLDEN) & paths(GOLDEN)


def test_strict_blurs_sizes_checkpoints_and_folders(traintrace, secretive, anonymize):
    plain, strict = (read_trace(traintrace, anonymize(secretive, *level)[0])
                     for level in (EXACT, ()))

    def moved(trace, kind, role):
        ids = {file["id"] for file in trace.files.values() if file["role"] == role}
        return [event for event in trace.select(kind) if event.get("file") in ids]

    def ends(trace):
        found = {}
        for read in moved(trace, "read", "data"):
            found[read["file"]] = max(found.get(read["file"], 0), read["offset"] + read["result"])
        return {file: end for file, end in found.items() if end > 1 << 16}  # not the planted ones

    assert len(ends(plain)) == DATASET.files
    for was, now in zip(ends(plain).values(), ends(strict).values()):
        assert was != now == pytest.approx(was, rel=0.03)
    assert all(strict.files[file]["size_bytes"] == end for file, end in ends(strict).items())
    was, now = ([write["result"] for write in moved(trace, "write", "checkpoint")]
                for trace in (plain, strict))
    assert sum(was) != sum(now) == pytest.approx(sum(was), rel=0.04)
    writes = {(write["file"], write["result"]) for write in moved(strict, "write", "checkpoint")}
    assert len(set(was)) > 1 and len(writes) == len(dict(writes))  # one size for each file
    assert len({Path(file["path"]).parent for file in strict.files.values()}) <= 4
    assert sum(file["file_type"] == "folder" for file in strict.files.values()) <= 1


def test_strict_leaves_no_files_exact_size_in_its_calls(traintrace, secretive, anonymize, key):
    plain, strict = (read_trace(traintrace, anonymize(secretive, *key, *level)[0])
                     for level in (EXACT, ()))
    # Inodes are renumbered alike at both levels. A multiple of a page is any call's length.
    sizes = {file["inode"]: file["size_bytes"] for file in plain.files.values()
             if file["size_bytes"] > 4096 and file["size_bytes"] % 4096}
    calls = [(event, sizes.get(strict.files[event["file"]]["inode"]))
             for event in strict.events if event.get("file")]
    assert len(sizes) > 500 and len(calls) > 5000
    assert [file for file in strict.files.values()
            if file["size_bytes"] == sizes.get(file["inode"])] == []
    # One of the other edges may fall there by chance.
    assert sum(size in (event.get("offset", 0) + event.get("length", 0),
                        event.get("offset", 0) + event["result"]) for event, size in calls) < 60


def numbers_in(value):
    if isinstance(value, dict):
        value = [each for key, each in value.items() if not key.endswith("_ns")]
    if isinstance(value, list):
        return {number for each in value for number in numbers_in(each)}
    return {value} if isinstance(value, int) else set()


def test_no_planted_size_remains(root, loop_devices, traintrace, anonymize, key, out):
    def most_found(trace):
        """The most files whose size one kind of event gives, with any one frame around it."""
        events = [event for event in trace.events if event["kind"] not in ("cpu", "wait")]
        places = {"definitions": numbers_in([trace.header, list(trace.files.values())])}
        for event in events:
            offset, length, result = (event.get(name, 0) for name in ("offset", "length", "result"))
            places.setdefault(event["kind"], set()).update(
                {length, result, offset + length, offset + result})
        # The last piece of a long message gives the size less some whole pages.
        return {place: max(Counter(frame for size in sizes for frame in {
            (number - size) % 4096 for number in numbers if number <= size + 64}
            if frame < 64).values(), default=0) for place, numbers in places.items()}

    sizes = [size * 4096 + rest for size, rest in zip(
        [1, 2, 9, 40] * 16, random.Random(1).sample(range(300, 4000), 64))]
    with drives.fast_drive() as drive:
        (drive.path / "data").mkdir()
        for number, size in enumerate(sizes):
            (drive.path / "data" / f"{number}.bin").write_bytes(bytes(size))
        drive.chill()
        traintrace.run("capture", "-o", out, "--path", drive.path, "--path", "/dev/shm", "--",
                       JOB_PYTHON, "-B", JOBS / "passes_files.py", drive.path / "data")
    original = most_found(read_trace(traintrace, out))
    assert [original[place] for place in ("definitions", "read", "send", "receive")] == [64] * 4
    copy, report = anonymize(out, "--strict", *key)
    assert report["same_analysis"]
    # A few are met by chance.
    assert not {place: count for place, count in most_found(read_trace(traintrace, copy)).items()
                if count > 16}


def test_a_strict_copy_does_not_depend_on_the_low_digits_of_sizes(traintrace, anonymize, key,
                                                                  tmp_path):
    def copy_of(size):
        pages, rest = -(-size // 4096) * 4096, size % 65536
        calls = [call for i in range(8) for call in (
            f'openat(AT_FDCWD, "/d/{i}.jpg", O_RDONLY) = 3', f'read(3, "", {size + 1}) = {size}',
            f'mmap(NULL, {size}, PROT_READ, MAP_SHARED, 3, 0) = 0x7f0000000000',
            f'munmap(0x7f0000000000, {size}) = 0', 'close(3) = 0',
            f'openat(AT_FDCWD, "/d/{i}.jpg", O_RDONLY|O_DIRECT) = 3',
            f'read(3, "", {pages}) = {size}', 'close(3) = 0',
            f'openat(AT_FDCWD, "/dev/shm/{i}", O_RDWR|O_CREAT, 0600) = 3',
            f'ftruncate(3, {size}) = 0', f'fallocate(3, 0, 0, {size}) = 0', 'close(3) = 0',
            f'write(5<pipe:[71]>, "", {size + 9}) = {size + 9}', 'read(4<pipe:[71]>, "", 4) = 4',
            f'read(4<pipe:[71]>, "", {size}) = {size - rest}',
            f'read(4<pipe:[71]>, "", {rest}) = {rest}',
            'write(6<socket:[72]>, "", 65536) = 65536',
            f'write(6<socket:[72]>, "", {rest}) = {rest}',
            'read(8<socket:[73]>, "", 65536) = 65536', f'read(8<socket:[73]>, "", 65536) = {rest}',
            f'read(9, "", {size}) = {size}')]
        log, trace = tmp_path / f"{size}.strace", tmp_path / f"{size}.ttr"
        log.write_text("".join(f"7 {1.7e9 + i / 1000:.6f} {call} <0.000100>\n"
                               for i, call in enumerate(calls)))
        traintrace.run("import", log, "-o", trace)
        return read_trace(traintrace, anonymize(trace, "--strict", *key)[0])

    one, other = copy_of((4 << 20) + 1234), copy_of((4 << 20) + 23456)
    assert {"read", "map", "unmap", "truncate", "allocate", "send", "receive"} <= {
        event["kind"] for event in one.events}
    assert vars(one) == vars(other)


@pytest.mark.parametrize("trace", sorted(TRACES.glob("*.ttr")), ids=lambda path: path.stem)
def test_every_shipped_trace_keeps_its_answer(traintrace, anonymize, key, trace):
    plain, strict = (anonymize(trace, *key, *level) for level in (EXACT, ()))
    analysis = traintrace.json("analyze", trace)
    assert without_names(traintrace.json("analyze", plain[0])) == without_names(analysis)
    assert strict[1]["same_analysis"]
    rate = (analysis["accelerator_needs"]["read_bytes_per_s"] or 1e7) * 2
    options = ["--target", f"sim:bandwidth={rate:.0f},latency=4ms"]
    options += ["--step-time", "30ms"] * (bool(analysis["workload"]["steps"]) and
                                          not analysis["step_compute_s"])
    for level in [each for each in ("file", "block") if analysis[f"{each}_io"]["read_ops"]]:
        runs = [traintrace.run("replay", each, *options, "--level", level, "--json", status=None)
                for each in (trace, plain[0], strict[0])]
        if any(run.returncode for run in runs):
            # Batches that came from the page cache made no block request. No copy may make one up.
            assert level == "block" and analysis["cache_hit_pct"] > 99
            assert all(run.returncode == 1 and "--level file" in run.stderr for run in runs)
            continue
        was, now, blurred = (json.loads(run.stdout) for run in runs)
        assert now["fingerprint"] == was["fingerprint"]
        assert blurred["origin"] == was["origin"] | {"blurred": True}
        for figure in UTILIZATIONS:
            assert now[figure] == pytest.approx(was[figure], abs=0.1)
            # The few large requests of a job whose data was cached give no answer to keep.
            assert blurred[figure] == pytest.approx(was[figure], abs=2) or not was["valid"]
        assert blurred["valid"] == was["valid"]
        assert blurred["requested_read_bytes"] == pytest.approx(was["requested_read_bytes"], 0.03)


def test_a_whole_capture_keeps_what_its_names_showed(traintrace, secretive, anonymize):
    def analysis(trace):
        return without_names(traintrace.json("analyze", trace)) | {"accelerator_type": None}

    copy = anonymize(secretive, *EXACT)[0]
    assert analysis(copy) == analysis(secretive)
    assert analysis(copy)["workload"]["evaluation_passes"] == 1
    trace = read_trace(traintrace, copy)
    assert trace.header["workload"]["framework"]
    assert sum(file["role"] == "data" and file["traits"] > 0xff
               for file in trace.files.values()) == 12  # those in the folder named "val"


@LEVELS
def test_a_whole_capture_replays_as_its_copy_does(traintrace, secretive, anonymize, key, folder,
                                                  level):
    traces = secretive, anonymize(secretive, *key, *level)[0]
    was, now = (traintrace.json("replay", each, "--target", "sim:bandwidth=40MB/s")
                for each in traces)
    assert now["utilization_pct"] == pytest.approx(was["utilization_pct"], abs=0.1 if level else 2)
    real = traintrace.json("replay", traces[1], "--target", folder, "--step-time", "1ms")
    assert real["requested_read_bytes"] == pytest.approx(was["requested_read_bytes"],
                                                         0 if level else 0.02)
    assert not level or was["fingerprint"] == now["fingerprint"] == real["fingerprint"]


@LEVELS
@pytest.mark.parametrize("run", [Run(old=True, evaluates=True, checkpoint_us=10_000),
                                 Run(workers=2, prefetch=3, steps=20, evaluates=True)])
def test_imported_spans_keep_their_steps(traintrace, anonymize, key, tmp_path, out, run, level):
    traintrace.run("import", *run.write(tmp_path), "-o", out)
    copy, report = anonymize(out, *key, *level)
    assert report["same_analysis"]
    assert ["--exact" in text for text in report["warnings"]] == [True] * (not level)
    was, now = (traintrace.json("replay", each, "--target", "sim:latency=40ms")
                for each in (out, copy))
    assert (now["steps"], now["valid"]) == (was["steps"], True)
    assert now["utilization_pct"] == pytest.approx(was["utilization_pct"], abs=0.1 if level else 2)


@pytest.mark.parametrize("steps, epochs, warns", [(63, 1, True), (64, 1, False), (20, 4, True)])
def test_strict_warns_of_short_epochs(traintrace, anonymize, tmp_path, out, steps, epochs, warns):
    traintrace.run("import", *Run(steps=steps, epochs=epochs).write(tmp_path), "-o", out)
    assert [f" {steps} " in text and "--exact" in text
            for text in anonymize(out, "--strict")[1]["warnings"]] == [True] * warns


def test_a_short_epoch_keeps_its_answer_under_any_key(traintrace, anonymize, tmp_path):
    def utilization(trace):
        return traintrace.json("replay", trace, "--target",
                               "sim:bandwidth=2144283")["sustained_utilization_pct"]

    trace, key = TRACES / "queue.ttr", tmp_path / "key"  # 29 steps, of small files
    was = utilization(trace)
    for number in range(8):
        key.write_text(f"a fixed key of some length {number}")
        assert utilization(anonymize(trace, "--key-file", key)[0]) == pytest.approx(was, abs=2)


def test_a_log_that_hides_its_steps_still_does(traintrace, load, anonymize, out):
    assert load("".join(f'7 {1.7e9 + i // 4 * 5:.0f} {call} <0.000001>\n' for i in range(80)
                        for call in (f'open("/d/{i}.jpg", O_RDONLY) = 3',
                                     'read(3, "", 99999) = 50000')))[0]["hides_steps"]
    copy, report = anonymize(out)
    assert report["same_analysis"] and traintrace.json("analyze", copy)["workload"]["steps"] is None


def test_path_leaves_out_what_analyze_would(traintrace, secretive, anonymize):
    folder = next(Path(file["path"]).parent for file in read_trace(traintrace, secretive)
                  .files.values() if f"данные/{WORD}" in file["path"])
    copy, report = anonymize(secretive, *EXACT, "--path", folder)
    assert report["filtered"] and not anonymize(secretive)[1]["filtered"]
    was = traintrace.json("analyze", secretive, "--path", folder)
    now = traintrace.json("analyze", copy)
    for each in was, now:  # over the trace's length, and its last event may be left out
        del each["file_io"]["metadata_ops_per_s"]
    for figure in ("workload", "file_io", "block_io", "utilization_pct", "queue_depth"):
        assert now[figure] == was[figure]
    assert report["left_out_events"] > 0
    assert report["made_up_paths"]["count"] <= was["workload"]["dataset_files"] + 1


@LEVELS
def test_traces_of_every_source_anonymize(traintrace, anonymize, key, tmp_path, level):
    made = {name: tmp_path / f"{name}.ttr" for name in ("scaled", "synthetic", "merged", "log")}
    (tmp_path / f"{WORD}.yaml").write_text(
        f"model: {WORD}\ndataset: {{format: npz, num_files_train: 400, record_length: 1234567, "
        f"data_folder: /{WORD}}}\nreader: {{batch_size: 4}}\ntrain: {{computation_time: 0.1}}\n")
    (tmp_path / "iolog").write_text(f"fio version 2 iolog\n/{WORD} add\n/{WORD} open\n" + "".join(
        f"/{WORD} read {offset << 16} 65536\n" for offset in range(99)))
    traintrace.run("scale", TRACES / "fork.ttr", "-n", 3, "--speedup", 2, "-o", made["scaled"])
    traintrace.run("synth", tmp_path / f"{WORD}.yaml", "-o", made["synthetic"])
    traintrace.run("merge", TRACES / "spin.ttr", TRACES / "compute.ttr", "-o", made["merged"])
    traintrace.run("import", tmp_path / "iolog", "-o", made["log"])
    assert WORD.encode() in made["synthetic"].read_bytes()
    for trace in made.values():
        copy = anonymize(trace, *key, *level)[0]
        assert WORD.encode() not in copy.read_bytes() + json.dumps(
            vars(read_trace(traintrace, copy))).encode()
        was, now = (traintrace.json("replay", each, "--target", "sim:bandwidth=12MB/s")
                    for each in (trace, copy))
        assert now["accelerators"] == was["accelerators"]
        assert now["utilization_pct"] == pytest.approx(was["utilization_pct"],
                                                       abs=0.1 if level else 2)
        assert not level or now["fingerprint"] == was["fingerprint"]
        assert now["origin"]["fingerprint"] == was["origin"]["fingerprint"]
        assert bool(was["origin"]["fingerprint"]) == (trace != made["log"])  # it has no times


@LEVELS
def test_every_kind_of_event_and_any_damage_are_kept(traintrace, anonymize, tmp_path, level):
    copy, report = anonymize(GOLDEN, *level)
    assert traintrace.json("verify", copy)["lost_events"] == report["lost_events"] == 12
    assert not level or ([event["kind"] for event in read_trace(traintrace, copy).events] ==
                         [event["kind"] for event in read_trace(traintrace, GOLDEN).events])
    (tmp_path / "cut.ttr").write_bytes(GOLDEN.read_bytes()[:-9])
    copy, report = anonymize(tmp_path / "cut.ttr", *level)
    assert not report["complete"] and not traintrace.json("analyze", copy)["complete"]


def test_strict_is_the_default(traintrace, anonymize, key, out):
    default, strict, exact = (anonymize(GOLDEN, *key, *level)
                              for level in ((), ("--strict",), EXACT))
    assert default[0].read_bytes() == strict[0].read_bytes() != exact[0].read_bytes()
    assert default[1]["strict"] and not exact[1]["strict"]
    refusal = traintrace.run("anonymize", GOLDEN, "-o", out, "--strict", *EXACT, status=2).stderr
    assert "--strict" in refusal and "--exact" in refusal


def test_compare_takes_a_copy_for_its_original(traintrace, secretive, anonymize, key, tmp_path):
    def differences(*runs):
        files = [tmp_path / f"{number}.json" for number in range(len(runs))]
        for file, run in zip(files, runs):
            file.write_text(traintrace.run("replay", *run, "--target", "sim:bandwidth=40MB/s",
                                           "--step-time", "20ms", "--json").stdout)
        return [each["key"] for each in traintrace.json("compare", *files)["differences"]]

    trace = TRACES / "fork.ttr"
    copy = anonymize(trace, *key)[0]
    assert differences([trace], [copy], [anonymize(trace)[0]], [anonymize(copy)[0]]) == []
    assert differences([trace, "-n", 2], [copy, "-n", 2]) == []
    assert differences([secretive], [anonymize(secretive)[0]]) == []
    assert "fingerprint" in differences([TRACES / "spawn.ttr"], [copy])
    assert "fingerprint" in differences([trace, "--checkpoint", "1MB,9"], [copy])
    data = next(Path(file["path"]).parent for file in read_trace(traintrace, secretive)
                .files.values() if f"данные/{WORD}" in file["path"])
    part = anonymize(secretive, "--path", data)[0]  # without the checkpoints
    assert "fingerprint" in differences([secretive], [part])
    assert differences([secretive, "--path", data], [part]) == []


def test_it_works_in_a_pipeline(traintrace):
    result = subprocess.run([traintrace.path, "anonymize", "-", "-o", "-"], check=True,
                            input=GOLDEN.read_bytes(), capture_output=True)
    assert b'"traintrace' in result.stderr and b"inferred" in result.stderr
    subprocess.run([traintrace.path, "verify", "-"], input=result.stdout, check=True)


def test_bad_input_loses_nothing(traintrace, key, tmp_path, out):
    def refusal(*options, output=out):
        return traintrace.run("anonymize", GOLDEN, "-o", output, "--force", *options,
                              status=1).stderr

    (tmp_path / "blank").write_text("\n")
    assert "empty" in refusal("--key-file", tmp_path / "blank").replace(str(tmp_path), "")
    assert f"{tmp_path}: Is a directory" in refusal("--key-file", tmp_path)
    assert "1 MiB" in refusal("--key-file", "/dev/zero")
    assert "/nowhere" in refusal("--path", "/nowhere")
    assert "itself" in refusal(*key, output=key[1])
    assert not out.exists() and key[1].read_text().startswith("a fixed key")
