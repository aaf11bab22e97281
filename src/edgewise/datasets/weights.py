"""Released weights."""

import torch
from safetensors.torch import load_file
from torch import Tensor

from edgewise.datasets.files import fetch

_NAME = "gcn_supervised_contextpred"
URL = f"https://github.com/snap-stanford/pretrain-gnns/raw/master/chem/model_architecture/{_NAME}.pth"
SHA256 = "3428f1e1f7bb5e32ff019ee0001cfe3b595d15dacff489cbeeb43d4e99900005"


def load_hu_weights() -> dict[str, Tensor]:
    """Hu et al.'s GCN, trained by context prediction and then on ChEMBL assays."""
    path = fetch(f"weights/{_NAME}.pth", URL, None, (f"weights/hu2020_chem_{_NAME}.safetensors", SHA256))
    if path.suffix == ".safetensors":
        return load_file(path)
    return torch.load(path, map_location="cpu", weights_only=True)
