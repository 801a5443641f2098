"""Other makers' devices, as the simulator plays them."""
