"""Tiny random backbones of the real architectures. Each is saved in a folder, and its name is returned."""

import timm
import torch
from timm.models._hub import save_for_hf
from tokenizers import ByteLevelBPETokenizer
from tokenizers.processors import RobertaProcessing
from transformers import AutoModel, PreTrainedTokenizerFast, RobertaConfig

from multicheck.data.sample import STORIES


def tokenizer():
    bpe = ByteLevelBPETokenizer()
    sentences = [sentence for story in STORIES for sentence in story]
    bpe.train_from_iterator(sentences, 600, 1, show_progress=False, special_tokens=["<s>", "<pad>", "</s>", "<unk>"])
    bpe.post_processor = RobertaProcessing(("</s>", 2), ("<s>", 0))
    names = {"cls_token": "<s>", "pad_token": "<pad>", "sep_token": "</s>", "unk_token": "<unk>"}
    return PreTrainedTokenizerFast(tokenizer_object=bpe._tokenizer, model_max_length=512, **names)


def transformer(folder, config_class, auto_class=AutoModel, **settings):
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 64}
    no_dropout = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
    tokens = {"vocab_size": 600, "max_position_embeddings": 514, "pad_token_id": 1}
    config = config_class(**sizes | no_dropout | tokens | {"initializer_range": 0.2} | settings)
    auto_class.from_config(config).save_pretrained(folder)
    tokenizer().save_pretrained(folder)
    return str(folder)


def roberta(folder):
    return transformer(folder, RobertaConfig)


def vision(folder, architecture, **settings):
    torch.manual_seed(0)
    network = timm.create_model(architecture, pretrained_cfg_overlay={"input_size": (3, 64, 64)}, **settings)
    save_for_hf(network, folder, safe_serialization=True)
    return f"local-dir:{folder}"


def resnet(folder):
    """Has batch norm."""
    return vision(folder, "test_resnet")


def vit(folder):
    """Has no batch norm."""
    return vision(folder, "test_vit", img_size=64, depth=1)
