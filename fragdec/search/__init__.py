"""The maximum over words and segregations. The search sees a graph and scores, never audio."""
