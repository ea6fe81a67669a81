"""The parts of scripts/scale."""
