"""The code behind `hta.sensitivity`."""
