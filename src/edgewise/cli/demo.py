import time
from pathlib import Path

from edgewise.cli.options import Epochs, OutFolder, Seed
from edgewise.cli.run import announce


def demo(out: OutFolder = Path("demo"), epochs: Epochs = None, seed: Seed = 0) -> None:
    """Run on a ChEMBL series that RDKit installs. Needs no network."""
    started = time.monotonic()
    from edgewise.chem import workflow
    from edgewise.chem.demo import LABEL, demo_table

    announce(workflow.run(demo_table(), LABEL, out, workflow.Options(epochs=epochs, seed=seed)), out, started)
