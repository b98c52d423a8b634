"""A case at work: its jobs, their flows and delegations, and the driver that runs them."""
