"""The ids that every vocabulary reserves. No text spells them."""

PAD = 0
UNKNOWN = 1
END = 2  # It also starts the decoder.
RESERVED = 3
