"""The code behind `hta.trial`."""
