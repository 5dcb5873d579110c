"""Retrieval inference with RIVRL: encoding texts and spans, proposing spans, and localising moments."""
