"""Embedding models: where their files are, and running them."""

from longhold.adapters.models.hub import DEFAULT_MODEL, fetch_model
from longhold.adapters.models.onnx import OnnxModel

__all__ = ["DEFAULT_MODEL", "OnnxModel", "fetch_model"]
