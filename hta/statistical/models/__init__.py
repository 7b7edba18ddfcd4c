"""The code behind `hta.models`."""
