"""The code behind `hta.sections`."""
