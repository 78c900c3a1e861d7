"""The one record of a regression: how it is made, placed, named and put into words."""
