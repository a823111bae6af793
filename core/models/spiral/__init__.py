"""The spiral of silence (Castillo and Cozzo, arXiv:2510.14098, §2 and §5)."""
