"""The qnn suite: the same multi-block quantized networks, through four ways into a compiler."""
