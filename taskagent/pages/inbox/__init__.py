"""Deciding: the queue of pending actions, and the card that shows one."""
