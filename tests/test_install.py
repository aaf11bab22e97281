"""The package as users install it, run outside the checkout."""

import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pyarrow.parquet as pq
import pytest

ROOT = Path(__file__).parents[1]
BRIEF_DEMO = """
import sys
from edgewise.chem import forest, fragments, page
from edgewise.cli import main
from edgewise.explainers import learned
assert learned.__file__.startswith(sys.prefix)
learned.MOST_EPOCHS, forest.TREES, fragments.MOST_MEASURED, page.MOST_MOLECULES = 1, 5, 50, 50
sys.argv = ["edgewise", "demo", "--epochs", "1"]
main()
"""


def execute(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def wheel(project):
    execute(sys.executable, "-m", "build", "--no-isolation", cwd=project)  # by way of the source archive
    return next(project.glob("dist/*.whl"))


def git_url(project):
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for step in (["init"], ["add", "."], ["commit", "--message", "test"]):
        execute(*git, *step, cwd=project)
    return f"git+{project.as_uri()}"


@pytest.mark.parametrize("package", [wheel, git_url])
def test_the_installed_demo_works(package, tmp_path):
    project, environment = tmp_path / "project", tmp_path / "environment"
    shutil.copytree(ROOT / "src", project / "src")
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, project)
    venv.create(environment, symlinks=True)
    # The dependencies are borrowed, but not the editable edgewise: .pth files are not followed twice.
    (next(environment.glob("lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    python, offline = environment / "bin" / "python", ["--no-index", "--no-deps", "--no-build-isolation"]
    execute(python, "-m", "pip", "install", "--ignore-installed", *offline, package(project), cwd=tmp_path)
    shutil.rmtree(project)

    assert "demo" in execute(environment / "bin" / "edgewise", "--help", cwd=tmp_path)
    execute(python, "-c", BRIEF_DEMO, cwd=tmp_path)
    errors = pq.read_table(tmp_path / "demo" / "explanations.parquet")["error"].to_pylist()
    assert len(errors) > 1000 and not any(errors)
    assert "CHEMBL2321810" in (tmp_path / "demo" / "report.html").read_text(encoding="utf-8")
