"""From samples to ratemaps and cepstra."""
