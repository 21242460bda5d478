"""What can be asked of vsray. `specs` defines each request, and `execution` carries one out."""
