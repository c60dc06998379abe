"""How actions are carried out. Kept apart from their declarations, which must load quickly."""
