"""What bench/embedding.py is made of."""
