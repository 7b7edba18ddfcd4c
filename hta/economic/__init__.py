"""Economic models: from draws of the parameters to costs and effects."""
