"""A compiler's repository, its submodules, and checkouts of them."""
