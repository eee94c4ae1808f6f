# Reads the whole document, works untrained, and trains in minutes. docs/default-model.md describes each setting.
architecture: default
reader: cross-encoder/nli-deberta-v3-xsmall
selector: sentence-transformers/all-MiniLM-L6-v2
text_encoder: sentence-transformers/all-MiniLM-L6-v2
image_encoder: resnet18.a1_in1k
image_threshold: 0.83
freeze_encoders: true
latent_size: 64
learning_rate: 2.0e-3
epochs: 12
best_by: loss  # on a few hundred rows, F1 is too noisy to choose an epoch by
stop_patience: 3
error_rate: 0.2
ocr:
  engine: rapidocr
