# The published model on backbones that a laptop can train.
base: paper
text_encoder: sentence-transformers/all-MiniLM-L6-v2
image_encoder: resnet18.a1_in1k
learning_rate: 1.0e-4
epochs: 4
ocr:
  engine: rapidocr
