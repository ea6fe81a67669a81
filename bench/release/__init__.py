"""What bench/against_release.py is made of."""
