"""Saved models: what wrote one, and what can load it. None of it is unmarshalled or run."""

from envgen.project.models.files import is_model, read_model
from envgen.project.models.saved import SavedModel

__all__ = ["SavedModel", "is_model", "read_model"]
