"""The code behind `hta.voi`."""
