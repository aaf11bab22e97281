"""Numbers for words, and vectors for them from a pretrained encoder."""

from collections import Counter
from collections.abc import Iterable

import torch
from torch import Tensor
from torch.nn.functional import layer_norm

from edgewise.core.errors import InputError
from edgewise.core.progress import progress

UNKNOWN, WORDS_AT_ONCE, MOST_PIECES = 0, 256, 16


class Vocabulary:
    """Number 0 stands for whatever was not seen."""

    def __init__(self, seen: Iterable[str]) -> None:
        counted = Counter(seen).most_common()
        self.entries = ["", *(entry for entry, _ in counted)]
        self.counts = torch.tensor([0, *(count for _, count in counted)])
        self._numbers = {entry: number for number, entry in enumerate(self.entries)}

    def __len__(self) -> int:
        return len(self.entries)

    def __call__(self, entries: Iterable[str]) -> Tensor:
        return torch.tensor([self._numbers.get(entry, UNKNOWN) for entry in entries], dtype=torch.long)


@torch.no_grad()
def word_vectors(words: list[str], encoder: str) -> Tensor:
    """The encoder reads each word by itself, and its pieces' states are averaged.

    `encoder` is a name on Hugging Face, or a folder.
    """
    try:
        from transformers import AutoModel, AutoTokenizer
    except ImportError as error:
        raise InputError("A pretrained encoder needs: pip install 'edgewise[nlp]'") from error
    try:
        tokenise, model = AutoTokenizer.from_pretrained(encoder), AutoModel.from_pretrained(encoder).eval()
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot load the encoder {encoder}. Check its name, or give a folder.") from error
    parts = []
    with progress("Embedding words", len(words)) as bar:
        for start in range(0, len(words), WORDS_AT_ONCE):
            own = words[start : start + WORDS_AT_ONCE]
            pieces = tokenise(own, padding=True, truncation=True, max_length=MOST_PIECES, return_tensors="pt")
            present = pieces["attention_mask"][..., None]
            parts.append((model(**pieces).last_hidden_state * present).sum(1) / present.sum(1))
            bar.update(len(own))
    return layer_norm(vectors := torch.cat(parts).float(), vectors.shape[1:])
