"""Select: which sensors to keep, and the virtual sensors that replace the others."""
