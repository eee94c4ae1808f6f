# The shape of the paper's study on one pair of small, frozen backbones. For two CPU cores.
title: The small MultiCheck study
seeds: [42, 57, 196, 906]
cpus: 1
recipe: paper-small
backbones:
  MiniLM + ResNet18: {freeze_encoders: true, learning_rate: 1.0e-3, epochs: 20}
variants:
  with contrastive head: {}
  without contrastive head: {contrastive_weight: 0}
  concatenation: {fusion: concatenation}
others:
  baseline:
    base: baseline
    text_encoder: sentence-transformers/all-MiniLM-L6-v2
    image_encoder: resnet18.a1_in1k
    freeze_encoders: true
    learning_rate: 3.0e-4  # at 1e-3 it diverges
  default: {base: default}
reference: baseline
