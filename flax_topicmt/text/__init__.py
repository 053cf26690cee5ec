"""Tokenisers and vocabularies: text to ids and back."""
