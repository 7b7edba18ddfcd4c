"""The code behind `hta.network`."""
