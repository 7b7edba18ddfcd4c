"""The code behind `hta.validation`."""
