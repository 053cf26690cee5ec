"""Topic-aware LSTM translation with per-sentence fine-tuning and voting."""
