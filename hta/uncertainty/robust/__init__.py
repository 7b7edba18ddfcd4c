"""The code behind `hta.robust`."""
