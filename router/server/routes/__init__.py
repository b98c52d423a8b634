"""The 44 routes. Each parses its request, calls the library and renders what comes back."""
