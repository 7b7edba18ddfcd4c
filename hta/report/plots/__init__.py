"""The code behind `hta.plots`."""
