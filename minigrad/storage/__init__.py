"""Weights and checkpoints on disk, as safetensors files: numbers and text, never code."""

from minigrad.storage.saving import load, save

__all__ = ["load", "save"]
