"""Li, Molhoek and Zhou (2023), "Inferring Intentions to Speak Using Accelerometer Data In-the-Wild"."""
