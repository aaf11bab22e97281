import pytest
import torch
from torch.nn.functional import layer_norm
from transformers import BertConfig, BertModel, BertTokenizer

from edgewise.core.errors import InputError
from edgewise.nlp.vocabulary import Vocabulary, word_vectors

PIECES = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "cat", "##s"]


def test_unseen_words_get_0_and_the_commonest_1():
    assert Vocabulary("abb")("bax").tolist() == [1, 2, 0]


def test_a_words_vector_is_the_mean_of_its_own_pieces(tmp_path):
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    model = BertModel(BertConfig(vocab_size=len(PIECES), **sizes)).eval()
    model.save_pretrained(tmp_path)
    BertTokenizer(vocab={piece: number for number, piece in enumerate(PIECES)}).save_pretrained(tmp_path)
    means = [model(torch.tensor([own])).last_hidden_state[0].mean(0) for own in ([2, 5, 3], [2, 5, 6, 3])]
    torch.testing.assert_close(
        word_vectors(["cat", "cats"], str(tmp_path)), layer_norm(torch.stack(means), [8])
    )


def test_a_folder_without_an_encoder_is_refused(tmp_path):
    with pytest.raises(InputError, match="Cannot load the encoder"):
        word_vectors(["cat"], str(tmp_path))
