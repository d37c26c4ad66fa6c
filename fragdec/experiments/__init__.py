"""The recipe runner. `runner.py` has the whole flow."""
