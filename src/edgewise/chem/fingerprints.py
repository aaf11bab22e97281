"""Morgan fingerprints, and how like the training molecules another one is."""

from collections.abc import Sequence

import numpy as np
import torch
from rdkit import Chem
from rdkit.Chem.rdFingerprintGenerator import GetMorganGenerator
from scipy.sparse import csr_matrix
from torch import Tensor

RADIUS, BITS = 2, 2_048
FAR = 0.3  # a Tanimoto similarity below which molecules are seldom analogues
MOST_KNOWN = 50_000

Fingerprint = np.ndarray  # [2, bits that are on]: each bit, and its count

_MORGAN = GetMorganGenerator(radius=RADIUS, fpSize=BITS)


def fingerprint(molecule: Chem.Mol) -> Fingerprint:
    counts = _MORGAN.GetCountFingerprintAsNumPy(molecule)
    (bits,) = counts.nonzero()
    return np.stack([bits, counts[bits]]).astype(np.int16)


def as_matrix(fingerprints: Sequence[Fingerprint]) -> csr_matrix:
    bits, counts = np.concatenate(fingerprints, axis=1)
    starts = np.cumsum([0, *(own.shape[1] for own in fingerprints)])
    return csr_matrix((counts.astype(np.float32), bits, starts), (len(fingerprints), BITS))


def pack(fingerprints: Sequence[Fingerprint]) -> Tensor:
    """Eight bits to a byte, of `MOST_KNOWN` molecules at most."""
    kept = fingerprints[:: (len(fingerprints) - 1) // MOST_KNOWN + 1]
    return torch.from_numpy(np.packbits(as_matrix(kept).astype(bool).toarray(), axis=1))


class Neighbours:
    def __init__(self, packed: Tensor) -> None:
        self.holders = np.unpackbits(packed.numpy().T.copy(), axis=0)  # [bits, molecules]
        self.sizes = self.holders.sum(0, dtype=np.float32)

    def similarity(self, other: Fingerprint) -> float:
        """Tanimoto's, to the nearest. Only the rows of the other's few bits are read."""
        bits = other[0]
        shared = self.holders[bits].sum(0, dtype=np.uint8 if len(bits) < 256 else np.uint16)
        return round(float((shared / (self.sizes + len(bits) - shared)).max()), 4)
