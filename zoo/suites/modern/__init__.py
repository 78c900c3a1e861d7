"""The `modern` suite: small networks of today, as real exporters and quantizers write them."""
