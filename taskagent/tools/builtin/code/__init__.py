"""What the tools that review and change source code are made of."""
