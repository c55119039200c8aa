"""Figures, pages, files and terminal output."""
