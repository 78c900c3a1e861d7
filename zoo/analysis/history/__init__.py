"""Follows jobs along a line of builds."""
