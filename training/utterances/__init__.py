"""What every utterance task shares: labelled utterances, folds, calibration, measures and recipes."""
