"""Judges one job on two builds."""
