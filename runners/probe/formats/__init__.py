"""Reads models and case files, for references and adapters alike."""
