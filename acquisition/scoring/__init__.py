"""The installed models, and their decisions."""
