"""Scores, and the error rates of ISO/IEC 30107-3."""
