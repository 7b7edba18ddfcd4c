"""The code behind `hta.comparison`."""
