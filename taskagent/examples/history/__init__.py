"""A few weeks of example tasks for the demo. They really run. The people and the model are scripts."""
