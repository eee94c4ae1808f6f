"""Recipes, the architectures that they name, and the bundle that stores a model."""
