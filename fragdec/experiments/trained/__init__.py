"""The files that systems need. Each is the bundled one, or is trained when first asked for and then cached."""
