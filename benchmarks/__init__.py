"""Measurements that need the real backbone, the data folder, or both."""
