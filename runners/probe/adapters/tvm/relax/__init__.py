"""TVM builds that have Relax."""
