"""GMM-HMM word models, their file, and grammars. Nothing is fitted here."""
