"""The On-Talk and Off-Talk paper's experiments: speech rate, and detection from audio and biosignals."""
