"""How the members of a team talk: a bus, their tools for it, and what happens when they disagree or all wait."""
