"""The modelled drive, through the commands."""

import pytest

from rig.paths import TRACES

TRACE = TRACES / "pytorch-npz.ttr"


def test_readahead_hides_latency_and_direct_reads_do_not_have_it(traintrace):
    def sustained_pct(more, *options):
        return traintrace.json("replay", TRACES / "tfdata.ttr", "--target",
                               f"sim:latency=60ms{more}", *options)["sustained_utilization_pct"]

    assert sustained_pct("") > 1.4 * sustained_pct(",readahead=0")
    assert sustained_pct("", "--cache", "direct") == sustained_pct(",readahead=0")


@pytest.mark.parametrize("command", [("replay",), ("replay", "--pace", "max"), ("sweep",)])
def test_a_report_says_that_it_is_simulated(traintrace, command):
    run = (*command, TRACE, "--target", "sim:bandwidth=200MB/s")
    assert traintrace.json(*run)["simulated"] is True
    assert "simulated" in traintrace.run(*run).stdout.splitlines()[0]


def test_a_comparison_of_models_says_so_and_names_their_workload(traintrace, tmp_path):
    paths = tmp_path / "slow.json", tmp_path / "fast.json"
    for path, rate in zip(paths, (50, 90)):
        path.write_text(traintrace.run("replay", TRACE, "--json", "--target",
                                       f"sim:bandwidth={rate}MB/s").stdout)
    text = traintrace.run("compare", *paths).stdout
    assert "simulated" in text.splitlines()[0] and TRACE.name in text


def test_a_stripe_under_full_load_gives_what_its_drives_do_together(traintrace):
    stripe = ("--target", "sim:bandwidth=250MB/s,drives=4")
    result = traintrace.json("replay", TRACE, *stripe, "-n", 200)
    assert result["device_read_bytes"] / result["duration_s"] == pytest.approx(1e9, rel=0.05)
    sweep = traintrace.json("sweep", TRACE, *stripe)
    assert sweep["accelerators_per_drive"] == sweep["max_accelerators"] / 4 > 2


def test_a_burst_hides_the_reads_of_a_job_without_workers_but_cannot_carry_a_run(traintrace):
    def replay(burst):
        return traintrace.json("replay", TRACES / "no-workers.ttr", "--target",
                               f"sim:bandwidth=5MB/s,burst={burst}")

    plain, saving, lavish = replay(0), replay("100ms"), replay("30s")
    fed_pct = 100 * 5e6 / plain["needed_read_bytes_per_s"]
    assert saving["sustained_utilization_pct"] == pytest.approx(fed_pct, abs=2) and saving["valid"]
    assert plain["sustained_utilization_pct"] < fed_pct - 20
    assert lavish["not_valid_codes"] == ["burst"]


@pytest.mark.parametrize("name", ["fork", "no-workers"])
def test_a_short_run_that_a_burst_flatters_is_not_valid(traintrace, name):
    replay = "replay", TRACES / f"{name}.ttr", "--target"
    rate = 0.8 * traintrace.json(*replay, "sim:")["needed_read_bytes_per_s"]
    for burst, codes in ("100ms", []), ("500ms", ["burst"]), ("1s", ["burst"]):
        drive = f"sim:bandwidth={rate:.0f},burst={burst}"
        short, long = (traintrace.json(*replay, drive, "--metric=mlperf", *more)
                       for more in ([], ["--duration=100s"]))
        gain = short["utilization_pct"] - long["utilization_pct"]
        assert long["valid"] and long["sustained_utilization_pct"] < 81
        assert short["sustained_utilization_pct"] == pytest.approx(
            long["sustained_utilization_pct"], abs=1)
        assert short["not_valid_codes"] == codes and (gain > 3) == bool(codes)


def test_calls_and_copies_take_their_time_unless_they_are_direct(traintrace):
    def replay(keys, *options):
        return traintrace.json("replay", TRACES / "no-workers.ttr", "--target", f"sim:{keys}",
                               *options)

    assert replay("call_time=100us")["read_latency_s"]["mean"] == pytest.approx(100e-6)
    copying = replay("copy_bandwidth=50MB/s")
    assert copying["read_latency_s"]["mean"] * copying["read_ops"] == pytest.approx(
        copying["requested_read_bytes"] / 50e6, rel=0.001)
    assert copying["utilization_pct"] < replay("")["utilization_pct"] - 10
    assert replay("copy_bandwidth=50MB/s", "--cache", "direct")["read_latency_s"]["max"] == 0


def test_capacity_ends_a_sweep_and_gives_the_wear(traintrace):
    sweep = traintrace.json("sweep", TRACE, "--target", "sim:capacity=200MB,drives=2")
    assert (sweep["max_accelerators"], sweep["limited_by"]) == (2, "room")
    result = traintrace.json("replay", TRACES / "checkpoints.ttr", "--target", "sim:capacity=1TB")
    assert result["drive_writes_per_day"] == pytest.approx(
        result["requested_write_bytes"] / 1e12 / result["duration_s"] * 86400, rel=0.01)


def test_a_warm_cache_that_holds_the_data_tests_no_drive(traintrace):
    def codes(more):
        return traintrace.json("replay", TRACE, "--cache", "warm", "--target",
                               f"sim:bandwidth=50MB/s{more}")["not_valid_codes"]

    assert (codes(""), codes(",page_cache=8MiB")) == (["cache"], [])


@pytest.mark.parametrize("mb_per_s", [20, 28, 31])
def test_readahead_sustains_no_more_than_the_bandwidth(traintrace, mb_per_s):
    result = traintrace.json("replay", TRACES / "tfdata.ttr", "--target",
                             f"sim:bandwidth={mb_per_s}MB/s")
    fed_pct = 100 * mb_per_s * 1e6 / result["needed_read_bytes_per_s"]
    assert result["sustained_utilization_pct"] == pytest.approx(fed_pct, abs=1)
