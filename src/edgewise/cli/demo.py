import time
from pathlib import Path

from edgewise.cli.options import Epochs, Method, OutFolder, Seed
from edgewise.cli.run import announce


def demo(out: OutFolder = Path("demo"), epochs: Epochs = None, seed: Seed = 0, method: Method = None) -> None:
    """Run on a ChEMBL series that RDKit installs. Needs no network."""
    started = time.monotonic()
    from edgewise.chem import workflow
    from edgewise.chem.demo import LABEL, demo_table
    from edgewise.chem.intake import Request

    options = workflow.Options(epochs=epochs, seed=seed, method=method)
    announce(workflow.run(demo_table(), Request([LABEL]), out, options), out, started)
