"""Pretrained models in the layout of Hugging Face: their modules, and real inputs for them."""
