"""The code behind `hta.curves`."""
