"""The code behind `hta.calibration`."""
