"""The largest inputs that are accepted. Each is well above real use; past it, input is refused at once."""

IMAGE_BYTES = 50_000_000
IMAGE_PIXELS = 120_000_000
TEXT_CHARACTERS = 5_000_000
SOURCE_BYTES = 50_000_000
BODY_BYTES = 150_000_000
BATCH_PAIRS = 256
