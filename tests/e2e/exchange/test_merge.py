"""merge, on the ranks of one real job that were captured apart."""

from dataclasses import replace

import pytest

from conftest import NPZ_JOB
from rig.paths import TRACES
from rig.traces import edit_header, read_trace

# Steps so long that a wait for a core is a small part of one.
JOB = replace(NPZ_JOB, workers=1, batch_size=2, step_s=0.16, epochs=1, options="--straggler 1.5")
STEPS = JOB.dataset.files // JOB.batch_size // 2
SIM = ("--target", "sim:bandwidth=2.5MB/s")


@pytest.fixture(scope="module")
def ranks(root, traintrace, npz_dataset, tmp_path_factory):
    traces = [tmp_path_factory.mktemp("rank") / f"{rank}.ttr" for rank in range(2)]
    JOB.capture_ranks(traintrace, npz_dataset, traces, "--path", npz_dataset)
    return traces


def on_hosts(traces, folder, ahead_s=0):
    """The traces as two hosts would have written them, with the second's wall clock ahead."""
    def move(rank):
        def edit(header):
            header["host"]["name"] = f"node{rank}"
            header["started_unix_ns"] += int(rank * ahead_s * 1e9)
        return edit_header(traces[rank], folder / f"node{rank}.ttr", edit)
    return [move(0), move(1)]


@pytest.mark.parametrize("ahead_s", [0, 0.013, -0.7, 7200])
def test_hosts_become_one_job_whatever_their_clocks_say(traintrace, ranks, tmp_path, out, ahead_s):
    report = traintrace.json("merge", *on_hosts(ranks, tmp_path, ahead_s), "-o", out)
    assert (report["hosts"], report["ranks"], report["complete"]) == (2, 2, True)
    assert [each["offset_source"] for each in report["inputs"]] == ["reference", "barriers"]
    # The ranks had one clock, and leave a barrier within a tenth of a step of each other.
    error_s = traintrace.json("merge", *on_hosts(ranks, tmp_path), "-o", tmp_path / "true.ttr"
                              )["inputs"][1]["clock_ahead_s"]
    assert error_s == pytest.approx(0, abs=JOB.step_s / 10)
    assert report["inputs"][1]["clock_ahead_s"] == pytest.approx(ahead_s + error_s, abs=1e-5)
    merged, apart = traintrace.json("analyze", out), [traintrace.json("analyze", t) for t in ranks]
    assert [merged["workload"][key] for key in ("ranks", "steps", "workers_per_rank")] == [
        2, STEPS, 1]
    assert merged["events"] == sum(each["events"] for each in apart)
    for layer in ("file_io", "block_io"):
        assert merged[layer]["read_bytes"] == sum(each[layer]["read_bytes"] for each in apart)
    assert sorted(drive["name"][:6] for drive in merged["drives"]) == ["node0:", "node1:"]
    # The first rank's wait for the straggler is no longer taken for compute.
    assert merged["step_compute_s"]["mean"] == pytest.approx(JOB.step_s * 1.25, rel=0.12)


def test_a_merged_trace_replays_all_ranks(traintrace, ranks, tmp_path, out):
    traintrace.run("merge", *on_hosts(ranks, tmp_path), "-o", out)
    merged, one = traintrace.json("replay", out, *SIM), traintrace.json("replay", ranks[0], *SIM)
    assert merged["accelerators"] == 2
    assert merged["requested_read_bytes"] == pytest.approx(2 * one["requested_read_bytes"], 0.1)
    assert merged["utilization_pct"] < 0.7 * one["utilization_pct"]
    assert traintrace.json("replay", out, *SIM, "--level", "block")["accelerators"] == 2


def test_a_file_counts_once_where_hosts_share_it(traintrace, ranks, npz_dataset, tmp_path, out):
    def paths(*arguments):
        traintrace.run("merge", *arguments, "-o", out, "--force")
        return [file["path"] for file in read_trace(traintrace, out).files.values()]

    hosts = on_hosts(ranks, tmp_path)
    copies = paths(*hosts)
    assert len(set(copies)) < len(copies)
    assert sorted(paths(*hosts, "--shared", npz_dataset)) == sorted(set(copies))
    assert sorted(paths(*ranks)) == sorted(set(copies))  # of one machine, and so of one drive
    assert len(traintrace.json("analyze", out)["drives"]) == 1


def test_a_cut_input_leaves_the_result_marked(traintrace, ranks, tmp_path, out):
    cut = tmp_path / "cut.ttr"
    cut.write_bytes(ranks[1].read_bytes()[:-20])
    report = traintrace.json("merge", ranks[0], cut, "-o", out)
    assert not report["complete"] and "cut.ttr" in report["warnings"][0]
    assert not traintrace.json("analyze", out)["complete"]


def test_traces_that_do_not_belong_together_are_refused(traintrace, ranks, tmp_path, out):
    def refusal(*traces):
        result = traintrace.run("merge", *traces, "-o", out, status=1)
        assert not out.exists()
        return result.stderr

    def on(accelerator, trace):
        return edit_header(trace, tmp_path / accelerator,
                           lambda header: header.update(accelerator=accelerator))

    traintrace.run("scale", ranks[1], "-n", 4, "-o", tmp_path / "scaled.ttr")
    assert "same" in refusal(ranks[0], ranks[0])
    assert "scaled.ttr" in refusal(ranks[0], tmp_path / "scaled.ttr")
    assert {"a100", "h100,"} <= set(refusal(on("a100", ranks[0]), on("h100", ranks[1])).split())
    assert "--wall-clock" in refusal(ranks[0], TRACES / "fork.ttr")
    assert "missing.ttr" in refusal(ranks[0], tmp_path / "missing.ttr")
    before = ranks[0].read_bytes()
    assert "itself" in traintrace.run("merge", *ranks, "-o", ranks[0], "--force", status=1).stderr
    assert ranks[0].read_bytes() == before


def test_runs_of_other_times_are_joined_with_a_lasting_warning(traintrace, out):
    report = traintrace.json("merge", TRACES / "spin.ttr", TRACES / "compute.ttr", "-o", out)
    assert report["warnings"]
    assert any("merged" in warning
               for warning in traintrace.json("analyze", out)["warnings"])


def test_a_host_without_probes_keeps_its_rank(traintrace, out):
    hosts = [TRACES / f"evaluation-tfdata{kind}.ttr" for kind in ("-probed", "")]
    traintrace.run("merge", *hosts, "-o", out, "--wall-clock")
    assert traintrace.json("analyze", out)["workload"]["ranks"] == 2
