# Frozen encoders run once for all trials, so a laptop can search this.
recipe: default
trials: 4
halving: {grace_epochs: 2, reduction: 2}
search:
  contrastive_weight: {log_uniform: [0.01, 1.0]}
  temperature: {log_uniform: [0.03, 0.5]}
  learning_rate: {log_uniform: [3.0e-4, 1.0e-2]}
  text_encoder: [sentence-transformers/all-MiniLM-L6-v2, sentence-transformers/all-MiniLM-L12-v2]
  image_encoder: [resnet18.a1_in1k, resnet50.a1_in1k]
