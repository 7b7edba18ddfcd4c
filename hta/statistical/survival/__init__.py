"""The code behind `hta.survival`."""
