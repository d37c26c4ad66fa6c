"""What every numba kernel is written with."""
