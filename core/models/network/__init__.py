"""Rewiring by triadic closure and homophily (Castillo and Cozzo, arXiv:2510.14098, §3)."""

REWIRING = ("c", "s11", "s12", "s21", "s22")  # the parameters of the rule
