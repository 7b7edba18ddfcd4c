"""What the survival and trial models share: arms, covariates, array functions and cross-validation."""
