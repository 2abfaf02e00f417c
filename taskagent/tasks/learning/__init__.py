"""Turns journals into memory."""
