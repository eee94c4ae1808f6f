# Every table and figure of the paper, and the fusion ablation that it reports in words. For GPUs.
title: The MultiCheck study
seeds: [42, 57, 196, 906]
recipe: paper
backbones:
  RoBERTa + ResNet50: {text_encoder: FacebookAI/roberta-large, image_encoder: resnet50.a1_in1k}
  RoBERTa + ViT: {text_encoder: FacebookAI/roberta-large, image_encoder: vit_base_patch16_224}
  DeBERTa + ViT: {text_encoder: microsoft/deberta-large, image_encoder: vit_base_patch16_224}
  DeBERTa + ResNet50: {text_encoder: microsoft/deberta-large, image_encoder: resnet50.a1_in1k}
  SBERT + ResNet50: {text_encoder: sentence-transformers/all-mpnet-base-v2, image_encoder: resnet50.a1_in1k}
variants:
  with contrastive head: {}
  without contrastive head: {contrastive_weight: 0}
  concatenation: {fusion: concatenation}
others:
  baseline: {base: baseline}
  default: {base: default}
reference: baseline
