"""A capture's frames, and what is made of them."""
