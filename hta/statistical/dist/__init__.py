"""The code behind `hta.dist`."""
