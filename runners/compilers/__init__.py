"""Which compilers exist: their adapters, with the entries of the config laid over them."""
