"""The experiments of Wynn and Wang on speaker confidence, one factor at a time."""
