"""What all the packages share, and the Python client."""
