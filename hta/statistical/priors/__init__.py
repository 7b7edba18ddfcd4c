"""The code behind `hta.priors`."""
