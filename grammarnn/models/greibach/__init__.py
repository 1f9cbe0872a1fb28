"""The Greibach model: rules `B -> a B1 ... BL` under two levels of stick-breaking."""
