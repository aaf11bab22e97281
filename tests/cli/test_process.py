"""What only a real process can show."""

import re
import shlex
import signal
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from cli.driving import MIXED, read_rows, snapshot, succeed, write_table
from typer.main import get_command

from edgewise.cli import app

MANUAL = Path(__file__).parents[2] / "docs" / "command-line.md"
COMMANDS = get_command(app).commands
EDGEWISE = [sys.executable, "-m", "edgewise"]

HELP = """
import sys
from edgewise.cli import main
for command in ["", *sys.argv[1:]]:
    sys.argv = ["edgewise", *command.split(), "--help"]
    try:
        main()
    except SystemExit as ending:
        assert not ending.code
print(sorted({"torch", "rdkit", "numpy"} & set(sys.modules)))
"""


def test_help_imports_nothing_heavy():
    done = subprocess.run([sys.executable, "-c", HELP, *COMMANDS], capture_output=True, text=True, check=True)
    assert set(COMMANDS) >= {"demo", "run", "explain", "pretrain", "evaluate", "report"}
    assert all(f"Usage: edgewise {command} " in done.stdout for command in COMMANDS)
    assert (done.stdout.splitlines()[-1], done.stderr) == ("[]", "")


def test_the_bare_command_helps():
    assert succeed().out == succeed("--help").out
    assert succeed("--version").out == f"edgewise {version('edgewise')}\n"


def test_a_mistake_is_one_line_on_stderr(tmp_path):
    command = [*EDGEWISE, "run", "absent.csv", "--label", "y", "--out", "out"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, check=False)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr == "Error: absent.csv does not exist. Check the name and the folder.\n"


def test_a_terminated_run_leaves_the_earlier_one(binary, copy):
    command = [*EDGEWISE, "run", binary.table, "--label", "value", "--out", copy]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        # Nothing from RDKit or torch comes before it.
        assert process.stderr.readline().startswith("SMILES column: smiles.")
        process.send_signal(signal.SIGTERM)
        out, err = process.communicate()
    assert (process.returncode, out) == (143, "")
    assert "Traceback" not in err
    assert snapshot(copy) == snapshot(binary.folder)


def test_the_manuals_examples_run_in_order(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    columns = ["id", "smiles", "active"]
    write_table(tmp_path / "molecules.csv", MIXED[:28], columns)
    write_table(tmp_path / "new.csv", MIXED[28:], columns)
    blocks = re.findall(r"```sh\n(.*?)```", MANUAL.read_text(encoding="utf-8"), re.DOTALL)
    examples = [shlex.split(line, comments=True) for block in blocks for line in block.splitlines()]
    assert {example[1] for example in examples} == set(COMMANDS) - {"bench", "demo"}
    for program, command, *arguments in examples:
        assert program == "edgewise"
        succeed(command, *arguments, *(["--epochs", 2] if command in ("run", "pretrain") else []))
    assert len(read_rows(tmp_path / "results" / "explanations.parquet")) == 28


def test_the_manual_has_every_flag_and_column(multiclass):
    manual = MANUAL.read_text(encoding="utf-8")
    parameters = [p for name, command in COMMANDS.items() if name != "bench" for p in command.params]
    flags = {flag for parameter in parameters for flag in parameter.opts if flag.startswith("--")}
    assert flags == set(re.findall(r"--[a-z]+", manual)) - {"--help", "--version", "--nproc"}
    names = {*multiclass.rows[0], *snapshot(multiclass.folder)}
    assert {name for name in names if f"`{name}`" not in manual} == {"id"}  # the user's own column
