"""DAPG's trained experts for the Adroit hand, converted from their authors' files and served as a policy."""
