"""The suites that are made of one dense layer, right or wrong: `conformance` and `malformed`."""
