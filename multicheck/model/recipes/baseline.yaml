# The comparison model of the paper's section 5.2.
architecture: baseline
text_encoder: microsoft/deberta-large
image_encoder: swinv2_base_window8_256.ms_in1k
max_tokens: 128
latent_size: 256
attention_heads: 12
dropout: 0.1
contrastive_weight: 0.3
learning_rate: 5.0e-5
batch_size: 32
epochs: 20
