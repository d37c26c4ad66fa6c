"""The tables of a recipe. docs/recipes.md describes every key."""
