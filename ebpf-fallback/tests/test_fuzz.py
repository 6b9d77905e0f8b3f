"""A short run of each fuzz target. `make fuzz` runs them for longer."""

import os
import subprocess
from pathlib import Path

import pytest
from fuzz_seeds import write_seeds

ROOT = Path(__file__).parents[2]
TARGETS = sorted(path.stem for path in ROOT.glob("ebpf-fallback/fuzz/*.c"))
RUNS = 10_000


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    make = ["make", "-s", f"-j{os.cpu_count()}", "-f", "ebpf-fallback/fuzz/fuzz.mk", "programs"]
    subprocess.run(make, cwd=ROOT, check=True)
    folder = tmp_path_factory.mktemp("corpus")
    write_seeds(folder)
    return folder


@pytest.mark.parametrize("target", TARGETS)
def test_the_fuzzer_finds_nothing(target, corpus):
    (corpus / target).mkdir(exist_ok=True)
    program = ROOT / "build/fuzz" / target
    options = ["-seed=1", f"-runs={RUNS}", "-timeout=20", f"-artifact_prefix={program}-"]
    run = subprocess.run([program, *options, corpus / target], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr[-4000:]
    assert f"Done {RUNS} runs" in run.stderr
