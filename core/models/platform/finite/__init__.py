"""Our theory of platform choice for a finite population. `rewards.py` defines it."""
