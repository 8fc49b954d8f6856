"""PyTorch jobs of less usual shapes. Only counts are checked, which load cannot change."""

import hashlib
import json
from pathlib import Path

import pytest

from rig.paths import JOB_PYTHON

JOB = Path(__file__).with_name("variant_job.py")
FILE_BYTES = 10_000


@pytest.fixture
def analyze(root, traintrace, folder, tmp_path):
    def capture_and_analyze(names, loader=None, **variant):
        for name in names:
            (folder / name).write_bytes(bytes(FILE_BYTES))
        variant["loader"] = {"batch_size": 4, "num_workers": 2, **(loader or {})}
        trace = tmp_path / "job.ttr"
        traintrace.run("capture", "-o", trace, "--",
                       JOB_PYTHON, "-B", JOB, folder, json.dumps(variant))
        return traintrace.json("analyze", trace)
    return capture_and_analyze


def numbered(count):
    return [f"{number:04}.bin" for number in range(count)]


def counts(analysis, *keys):
    return tuple(analysis["workload"][key] for key in keys)


@pytest.mark.parametrize("workers, persistent", [(3, False), (2, False), (2, True)])
def test_evaluation_is_not_taken_for_training(analyze, workers, persistent):
    analysis = analyze(numbered(88), {"persistent_workers": persistent},
                       epochs=2, evaluation_workers=workers)
    assert counts(analysis, "workers_per_rank", "prefetch_batches", "steps", "epochs") == (
        2, 2, 40, 2)
    assert analysis["workload"]["evaluation_passes"] == 2


def test_workers_without_a_batch_are_counted_and_prefetch_is_not_guessed(analyze):
    analysis = analyze(numbered(12), {"num_workers": 4})
    assert counts(analysis, "workers_per_rank", "prefetch_batches", "steps") == (4, None, 3)


@pytest.mark.parametrize("samples, each, batch_size", [(42, 2, 4), (400, 3, 32)])
def test_a_sample_of_several_files(analyze, samples, each, batch_size):
    analysis = analyze(numbered(samples * each), {"batch_size": batch_size, "shuffle": True},
                       files_a_sample=each)
    assert counts(analysis, "batch_size", "dataset_files") == (batch_size, samples * each)
    assert analysis["sample_bytes"]["mean"] == each * FILE_BYTES


def test_names_that_end_in_a_hash_or_look_like_a_library(analyze):
    names = [f"scan.{hashlib.sha256(bytes(number)).hexdigest()}" for number in range(40)]
    names += [f"speech.so.{number}.wav" for number in range(40)]
    assert counts(analyze(names), "batch_size", "dataset_files") == (4, 80)


def test_a_loader_out_of_turn_gives_no_valid_result(analyze, traintrace, tmp_path):
    warning = analyze(numbered(80), turns=[0, 0, 1])["warnings"][0]
    result = traintrace.json("replay", tmp_path / "job.ttr", "--target", "sim:")
    reasons = dict(zip(result["not_valid_codes"], result["not_valid_because"]))
    assert not result["valid"] and reasons["out_of_order"] == warning
