"""Whether clusters run what git says, asked from a checkout or by the agent."""
