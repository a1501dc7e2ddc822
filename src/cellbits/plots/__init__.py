"""One function a figure. Each takes results and computes nothing."""
