"""Embedding models: where their files are, what those declare, and running them here or at an endpoint."""

from longhold.adapters.models.choosing import fetch_model
from longhold.adapters.models.hub import DEFAULT_MODEL
from longhold.adapters.models.onnx import OnnxModel

__all__ = ["DEFAULT_MODEL", "OnnxModel", "fetch_model"]
