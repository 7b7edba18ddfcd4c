"""Decision analysis: from costs and effects to a choice."""
