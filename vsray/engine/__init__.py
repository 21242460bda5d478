"""The only package that imports Ray, and only once a study needs it."""
