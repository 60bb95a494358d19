"""Example plugins and definitions. `jobfabric demo` runs them."""
