"""anonymize on results, and the results of an anonymized trace: they can be sent on."""

import json
import subprocess

import pytest

from rig import commands, hosts
from rig.paths import REPOSITORY, TRACES

WORD = "qzxsecretjv"
GOLDEN = REPOSITORY / "tests" / "golden"
QUICK = "--steps", 8, "--step-time", "1ms"
SIM = "--target", "sim:bandwidth=100MB/s"


@pytest.fixture
def target(folder):
    (folder / f"my {WORD}").mkdir()
    return "--target", folder / f"my {WORD}"


@pytest.fixture
def anonymize(traintrace, tmp_path):
    """anonymize(RESULT, OPTION...) gives the copy, the report, and how compare sees the two."""
    def run(result, *options):
        original, copy = tmp_path / "original.json", tmp_path / "copy.json"
        original.write_text(json.dumps(result))
        report = traintrace.json("anonymize", original, "-o", copy, "--force", *options)
        return json.loads(copy.read_text()), report, traintrace.json("compare", original, copy)
    return run


def planted(value):
    """With WORD in each text that a user or a host could have chosen, and in a key."""
    if isinstance(value, list):
        return [planted(each) for each in value]
    if not isinstance(value, dict):
        return value
    texts = {"name", "path", "folder", "model", "firmware", "mount_options", "file_system",
             "scheduler", "remedy", "captured_on", "engine"}
    return {key: WORD if key in texts else f"6.1-{WORD}" if key == "kernel" else
            [WORD] if key in ("warnings", "findings", "arguments") else planted(each)
            for key, each in value.items()} | {WORD: 1, f"steps {WORD}": WORD}


def assert_same_verdict(comparison):
    was, now = comparison["results"]
    assert not [each for each in comparison["differences"] if each["weight"] != "note"]
    for key in ("kind", "valid", "passed", "rank", "accelerators", "utilization_pct",
                "utilization_range_pct", "limited_by", "good_grades", "p99_read_latency_s"):
        assert now[key] == was[key]
    assert now["score"]["value"] == pytest.approx(was["score"]["value"], rel=0.001)


@pytest.mark.parametrize("level", [(), ("--exact",)], ids=["strict", "exact"])
@pytest.mark.parametrize("kind", ["replay", "sweep", "qualify", "v1-replay", "v1-sweep"])
def test_a_result_keeps_its_verdict_and_no_name(traintrace, anonymize, target, kind, level):
    options = {"replay": [TRACES / "fork.ttr", *target, *QUICK],
               "sweep": [TRACES / "fork.ttr", *SIM, "--max", 2],
               "qualify": [*target, "--size", "8MiB", "--duration", "10ms", "--threads", 1]}
    result = (traintrace.json(kind, *options[kind]) if kind in options else
              json.loads((GOLDEN / f"{kind}.json").read_text()))
    copy, report, comparison = anonymize(result, *level)
    assert_same_verdict(comparison)
    # A key that results gain must be added to exchange/anonymize/allowed_result.c.
    assert (report["input"], report["left_out_keys"]) == ("result", [])
    assert "/" not in json.dumps(copy) and "other" not in report["strings"]
    assert anonymize(copy, *level)[0] == copy
    copy, report, _ = anonymize(planted(result), *level)
    assert WORD not in json.dumps(copy) and WORD in report["left_out_keys"]


@pytest.fixture
def copy_of(traintrace, tmp_path):
    """copy_of(REPORT) gives the path of its copy, and the keys that were left out."""
    def run(report):
        original, copy = tmp_path / "original.json", tmp_path / "copy.json"
        original.write_text(json.dumps(report))
        left_out = traintrace.json("anonymize", original, "-o", copy, "--force")["left_out_keys"]
        assert WORD not in copy.read_text()
        return copy, left_out
    return run


def test_the_copy_of_a_profile_is_the_same_drive(traintrace, copy_of, tmp_path, out):
    def figures(path):
        result = traintrace.json("replay", TRACES / "fork.ttr", "--target", f"sim:profile={path}")
        return result["target"], result["duration_s"], result["valid"]

    path = tmp_path / "drive.json"
    profile = traintrace.json(
        "profile", "--target", "sim:bandwidth=9MB/s,burst=50ms,burst_bandwidth=1GB/s,capacity=1TB,"
        "call_time=1us,copy_bandwidth=1GB/s", "--size", "16MiB", "-o", path)
    assert copy_of(profile)[1] == []
    profile["target"]["drives"] = [{"model": WORD, "firmware": WORD}]
    copy, _ = copy_of(planted(profile) | {"model": profile["model"]})
    assert figures(copy) == figures(path)
    for model in f"{WORD}=1", f"bandwidth=1{WORD}", f"bandwidth=1,profile={WORD}", "iops=1,", "":
        path.write_text(json.dumps(profile | {"model": model}))
        traintrace.run("anonymize", path, "-o", out, status=1)


def test_the_copy_of_needs_keeps_its_figures(traintrace, copy_of):
    report = traintrace.json("needs", TRACES / "fork.ttr", "--target", "sim:bandwidth=1MB/s")
    assert copy_of(report)[1] == []
    copy = json.loads(copy_of(planted(report) | {"trace": WORD, "drive": WORD})[0].read_text())
    for key in ("least_bandwidth_bytes_per_s", "least_iops", "greatest_latency_s", "drives_needed",
                "drives_limited_by", "at_high_end", "valid"):
        assert copy[key] == report[key] is not None


def test_the_copy_of_a_brief_has_the_same_counts_and_no_name_or_price(traintrace, copy_of):
    def counts(brief):
        return [(cell["accelerator_type"], cell["max_accelerators"], cell["limited_by"])
                for cell in brief["cells"]]

    report = traintrace.json(
        "brief", f"{WORD} job={TRACES / 'fork.ttr'}", "--title", WORD, "--price", f"{WORD}=4321.5",
        "--target", f"{WORD}=sim:bandwidth=9MB/s", "--target", f"old {WORD}=sim:bandwidth=5MB/s")
    assert copy_of(report)[1] == []
    copy, _ = copy_of(planted(report))
    again = traintrace.json("brief", copy)
    assert counts(again) == counts(report) and again["tests"][0]["comparable"]
    assert [drive["target"] for drive in again["drives"]] == ["drive1", "drive2"]
    assert "4321.5" not in copy.read_text()


def test_a_strict_result_has_no_exact_size(traintrace, anonymize):
    result = traintrace.json("replay", TRACES / "queue.ttr", *SIM)
    secrets = result["fingerprint"], str(result["requested_read_bytes"])
    copy, report, _ = anonymize(result)
    assert not [text for text in secrets if text in json.dumps(copy)]
    assert "fingerprint" not in " ".join(report["inferable"])
    exact, report, _ = anonymize(result, "--exact")
    assert all(text in json.dumps(exact) for text in secrets)
    assert "fingerprint" in " ".join(report["inferable"])


def test_a_result_that_is_not_valid_stays_so(traintrace, anonymize):
    result = traintrace.json("replay", TRACES / "fork.ttr", *SIM)
    copy = anonymize(result | {"valid": False, "not_valid_because": [f"/{WORD} is cached"],
                               "not_valid_codes": ["cache"]})[0]
    assert (copy["valid"], copy["not_valid_because"]) == (False, ["cache"])
    copy, _, comparison = anonymize(result | {"error": f"cannot read /{WORD}"})
    assert WORD not in json.dumps(copy) and not comparison["results"][1]["valid"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_result_comes_through_a_pipe(traintrace, encoding):
    text = (GOLDEN / "v1-replay.json").read_text()
    done = subprocess.run([traintrace.path, "anonymize", "-", "-o", "-"], check=True,
                          input=text.encode(encoding), capture_output=True)
    assert json.loads(done.stdout)["utilization_pct"] == json.loads(text)["utilization_pct"]
    assert b"Anonymized" in done.stderr


def test_a_word_is_read_in_any_case_as_compare_reads_it(anonymize):
    result = json.loads((GOLDEN / "v1-replay.json").read_text()) | {"metric": "MLPerf"}
    assert anonymize(result)[0]["metric"] == "mlperf"


def test_other_json_is_refused(traintrace, tmp_path, out):
    other = tmp_path / "other.json"
    other.write_text(json.dumps(traintrace.json("analyze", TRACES / "fork.ttr")))
    assert str(other) in traintrace.run("anonymize", other, "-o", out, status=1).stderr
    assert "--path" in traintrace.run(
        "anonymize", GOLDEN / "v1-replay.json", "--path", "/", "-o", out, status=1).stderr
    assert not out.exists()


@pytest.mark.parametrize("command", [["replay"], ["sweep", "--max", 1]], ids=["replay", "sweep"])
def test_a_strict_copys_results_name_nothing(traintrace, target, tmp_path, command):
    copy, page = tmp_path / f"{WORD}.ttr", tmp_path / f"{WORD}.html"

    def outputs():
        result = traintrace.json(*command, copy, *target, *QUICK, "--html", page)
        return [json.dumps(result), page.read_text()]

    copy.write_bytes((TRACES / "fork.ttr").read_bytes())
    assert all(WORD in text for text in outputs())
    traintrace.run("anonymize", TRACES / "fork.ttr", "-o", copy, "--force")
    copy.write_bytes(copy.read_bytes()[:-9])  # for a warning about the file
    assert not any(WORD in text or str(target[1].parent) in text for text in outputs())
    traintrace.run("analyze", copy, "--html", page)
    assert WORD not in page.read_text()


def test_no_host_is_named(root, traintrace, anonymize, target, out):
    def replay(trace):
        arguments = "replay", trace, *target, *QUICK, "-n", 2, "--json"
        return json.loads(commands.run([
            "unshare", "--uts", "sh", "-c", 'hostname "$0" && exec "$@"', WORD,
            *hosts.command([arguments] * 2)]).stdout)

    result = replay(TRACES / "fork.ttr")
    assert [host["name"] for host in result["hosts"]] == [WORD] * 2
    copy, report, comparison = anonymize(result)
    assert WORD not in json.dumps(copy) and not report["left_out_keys"]
    assert_same_verdict(comparison)
    traintrace.run("anonymize", TRACES / "fork.ttr", "-o", out)
    assert WORD not in json.dumps(replay(out))
