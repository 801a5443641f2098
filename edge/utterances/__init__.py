"""The second kind of model: scored once for each utterance."""
