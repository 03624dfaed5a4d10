"""Plumbing that knows nothing of robots: errors, files, hashes, nested arrays, images and plugins."""
