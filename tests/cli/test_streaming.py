"""Long tables: several processes, interruptions, and torchrun."""

import os
import subprocess
import sys
import time

import psutil
import pytest
from cli.driving import MIXED, SERIES, attempt, read_rows, refusal, snapshot, succeed, write_table

from edgewise.chem import rows, streaming
from edgewise.chem.pretraining import load_pretrained
from edgewise.chem.tables import read_table

CHUNK = 5
IN_SMALL_PARTS = f"""
from edgewise.chem import rows
from edgewise.cli import main
from edgewise.explainers import learned
rows.CHUNK, learned.MOST_EPOCHS = {CHUNK}, 2
if __name__ == "__main__":
    main()
"""
TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
TORCHRUN += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]


@pytest.fixture(autouse=True)
def small_parts(monkeypatch, tmp_path):
    monkeypatch.setattr(rows, "CHUNK", CHUNK)
    monkeypatch.setenv(
        "GLOO_SOCKET_IFNAME", next(name for name in psutil.net_if_addrs() if name.startswith("lo"))
    )
    monkeypatch.chdir(tmp_path)
    (tmp_path / "command.py").write_text(IN_SMALL_PARTS)


def alone(run, table, out):
    return attempt("explain", run.folder, table, "--out", out, "--workers", 1)


def failing_after(count, failure, patch):
    calls, work = [], rows.Rows.__call__

    def call(self, table):
        if len(calls) == count:
            raise failure
        calls.append(table.first)
        return work(self, table)

    patch.setattr(rows.Rows, "__call__", call)
    return calls


@pytest.mark.parametrize(("failure", "status"), [(KeyboardInterrupt(), 130), (OSError(28, "No space"), 2)])
def test_an_interrupted_job_leaves_no_file_and_does_only_the_rest(binary, tmp_path, failure, status):
    alone(binary, binary.table, "whole.parquet")
    with pytest.MonkeyPatch.context() as patch:
        failing_after(6, failure, patch)
        assert alone(binary, binary.table, "out.parquet").status == status
    assert not (tmp_path / "out.parquet").exists()
    with pytest.MonkeyPatch.context() as patch:
        calls = failing_after(None, None, patch)
        assert "Resuming: 30 rows are done." in alone(binary, binary.table, "out.parquet").err
    files = snapshot(tmp_path)
    assert calls == [30, 35, 40] and files["out.parquet"] == files["whole.parquet"]
    assert set(files) == {"command.py", "out.parquet", "whole.parquet"}


def test_parts_of_another_table_are_not_taken_up_and_damaged_ones_are_refused(binary, tmp_path):
    table = write_table(tmp_path / "t.csv", SERIES[:10])
    with pytest.MonkeyPatch.context() as patch:
        failing_after(1, KeyboardInterrupt(), patch)
        alone(binary, table, "out.parquet")
    (part,) = (tmp_path / "out.parquet.unfinished").iterdir()
    part.write_bytes(part.read_bytes()[:-9])
    assert "damaged" in refusal("explain", binary.folder, table, "--out", "out.parquet")
    alone(binary, write_table(table, SERIES[10:20]), "out.parquet")
    assert [row["id"] for row in read_rows(tmp_path / "out.parquet")] == [row["id"] for row in SERIES[10:20]]


def test_a_fault_at_the_tables_end_is_found_before_any_work(binary, tmp_path, monkeypatch):
    calls, table = failing_after(None, None, monkeypatch), write_table(tmp_path / "t.csv", SERIES * 20)
    table.write_text(table.read_text() + 'x,"CCO\n')
    assert "unclosed quotation" in alone(binary, table, "out.csv").err and calls == []


def test_a_pipe_is_read_like_a_file(binary, tmp_path):
    reading, writing = os.pipe()
    with os.fdopen(writing, "w") as pipe:
        pipe.write("id,smiles\n007,CCO\n")
    with os.fdopen(reading):
        alone(binary, f"/dev/fd/{reading}", "out.parquet")
    assert [(row["id"], len(row["scores"])) for row in read_rows(tmp_path / "out.parquet")] == [("007", 2)]


def test_columns_are_found_from_all_along_the_table(tmp_path):
    table = write_table(tmp_path / "t.csv", [{"smiles": "C", "id": number} for number in range(5_000)])
    sample, total = streaming._survey(table)
    assert total == len(read_table(table)) and sample.columns["id"] == list(map(str, range(0, 5_000, 16)))


def test_killed_with_two_workers_it_resumes_to_the_file_that_one_writes(binary, tmp_path):
    table = write_table(tmp_path / "t.csv", MIXED * 2)
    command = [sys.executable, "command.py", "explain", binary.folder, table, "--out=out.csv", "--workers=2"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while not list(tmp_path.glob("out.csv.unfinished/*.parquet")):
            assert process.poll() is None
            time.sleep(0.01)
        workers = psutil.Process(process.pid).children()
        process.kill()
    assert len(workers) >= 2 and not (tmp_path / "out.csv").exists()
    alive = psutil.wait_procs(workers, timeout=3)[1]
    assert "Resuming" in alone(binary, table, "out.csv").err
    alone(binary, table, "whole.csv")
    assert (tmp_path / "out.csv").read_bytes() == (tmp_path / "whole.csv").read_bytes()
    assert all(own.status() == psutil.STATUS_ZOMBIE for own in psutil.wait_procs(alive, timeout=5)[1])


def torchrun(*arguments):
    done = subprocess.run([*TORCHRUN, "command.py", *arguments], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_two_processes_of_torchrun_write_the_rows_that_one_does(binary, tmp_path):
    printed = torchrun("explain", binary.folder, binary.table, "--out=two.csv", "--workers=1")
    assert printed == "Wrote 42 rows to two.csv; 3 of them were refused.\n"
    alone(binary, binary.table, "one.csv")
    files = snapshot(tmp_path)
    assert set(files) == {"command.py", "one.csv", "two.csv"} and files["one.csv"] == files["two.csv"]


def test_two_processes_of_torchrun_pretrain_one_encoder(binary, tmp_path):
    assert torchrun("pretrain", binary.table, "--out=two", "--epochs=2").count("Pre-trained on 39") == 1
    succeed("pretrain", binary.table, "--out=one", "--epochs=2")
    one, two = (load_pretrained(tmp_path / name)[0].nodes.table.detach() for name in ("one", "two"))
    assert 0 < (one - two).abs().max() < 0.01  # two steps from one start, with other batch statistics
