"""The checks behind `turncue doctor`. They publish nothing and write nothing."""
