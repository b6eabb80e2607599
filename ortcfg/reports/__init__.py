"""Sentences, tables and pages, made from results."""
