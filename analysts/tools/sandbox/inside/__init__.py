"""What runs inside bubblewrap, where nothing else of routedesk can be imported."""
