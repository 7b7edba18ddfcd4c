"""Value of information, sensitivity, robustness and calibration."""
