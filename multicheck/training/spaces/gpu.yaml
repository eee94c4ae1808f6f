# Around the paper's settings, over the paper's backbones. The first trial is the paper's own recipe.
recipe: paper
trials: 24
halving: {grace_epochs: 2, reduction: 3}
search:
  contrastive_weight: {log_uniform: [0.01, 1.0]}
  temperature: {log_uniform: [0.03, 0.5]}
  learning_rate: {log_uniform: [3.0e-6, 5.0e-5]}
  text_encoder: [FacebookAI/roberta-large, microsoft/deberta-large, sentence-transformers/all-mpnet-base-v2]
  image_encoder: [resnet50.a1_in1k, vit_base_patch16_224]
