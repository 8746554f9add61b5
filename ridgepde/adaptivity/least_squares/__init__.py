"""Estimating and refining for least squares."""
