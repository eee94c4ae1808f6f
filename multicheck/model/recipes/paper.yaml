# The published model: section 4 and table 2 of the paper, with RoBERTa and ResNet50.
architecture: paper
text_encoder: FacebookAI/roberta-large
image_encoder: resnet50.a1_in1k
max_tokens: 128
contrastive_weight: 0.1
temperature: 0.1
learning_rate: 1.0e-5
batch_size: 32
epochs: 20
stop_patience: 5
ocr:
  engine: easyocr
